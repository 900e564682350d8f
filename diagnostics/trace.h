#ifndef HOLDFAST_DIAGNOSTICS_TRACE_H_
#define HOLDFAST_DIAGNOSTICS_TRACE_H_

#include <cstdint>
#include <deque>
#include <string>
#include <vector>

#include "holdfast/address.h"
#include "holdfast/status.h"
#include "holdfast/time.h"

namespace holdfast {

// One endpoint's last kMaxEntries datagrams and log lines, for Perfetto.
class Trace {
 public:
  static constexpr size_t kMaxEntries = 50'000;

  // `epoch` is the wall-clock time of Time().
  Trace(Address self, std::vector<std::string> interfaces, Duration epoch)
      : self_(std::move(self)), interfaces_(std::move(interfaces)), epoch_(epoch) {}

  void SetInterfaces(std::vector<std::string> interfaces) { interfaces_ = std::move(interfaces); }
  void OnDatagram(const std::string& description, size_t size, const Locator& peer,
                  uint8_t interface, bool outgoing, Time now);
  void OnLine(std::string line, Time now) { Add({now, 0, std::move(line)}); }

  Status Write(const std::string& folder) const;

 private:
  struct Entry {
    Time time;
    int track;  // The log's is 0. Each interface then has one for each direction.
    std::string text;
  };

  void Add(Entry entry);

  Address self_;
  std::vector<std::string> interfaces_;
  Duration epoch_;
  std::deque<Entry> entries_;
  uint64_t dropped_ = 0;
};

}  // namespace holdfast

#endif  // HOLDFAST_DIAGNOSTICS_TRACE_H_
