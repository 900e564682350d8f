#ifndef HOLDFAST_ORDER_SCRIPT_H_
#define HOLDFAST_ORDER_SCRIPT_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "order/order.h"

namespace holdfast::order {

// What one wildcard is meant to match.
struct Wish {
  Stream stream;
  uint64_t number = 0;
  Match match;  // With kCancelled for a source, nothing.
  Duration patience{};
  std::optional<size_t> choice;  // Its place, if one asks for this.
  bool recorded = false;
};

// Counts one process's wildcards, and says what its record and its choices ask of each. Where the
// program departs from the record it says so, once, and then only the choices hold.
class Script {
 public:
  using Say = std::function<void(const std::string& line)>;

  Script(const Process& process, Order order, Say say);

  const std::vector<Choice>& choices() const { return choices_; }
  bool empty() const { return choices_.empty() && !record_; }
  bool follows_record() const { return record_.has_value(); }

  // Of the stream's next wildcard.
  std::optional<Wish> Peek(const Stream& stream) const;
  // That wildcard has been posted, or is a probe that found a message.
  void Advance(const Stream& stream);
  // A recorded wish has not come true, though another message was there.
  void GiveUp(const Wish& wish);
  void Finalize();

 private:
  uint64_t UsedOf(const Stream& stream) const;
  const std::vector<Match>& RecordedOf(const Stream& stream) const;
  void Depart(const std::string& how);

  Process process_;
  Duration patience_;
  std::vector<Choice> choices_;
  std::map<std::pair<Stream, uint64_t>, size_t> firsts_;
  std::optional<Record> record_;
  std::map<Stream, uint64_t> used_;
  Say say_;
};

}  // namespace holdfast::order

#endif  // HOLDFAST_ORDER_SCRIPT_H_
