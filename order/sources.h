#ifndef HOLDFAST_ORDER_SOURCES_H_
#define HOLDFAST_ORDER_SOURCES_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "base/hash_map.h"
#include "holdfast/endpoint.h"
#include "order/journal.h"

namespace holdfast::order {

// The peers that one process receives from: their ranks, how many of their messages it has taken,
// and which of those its choices make late.
class Sources {
 public:
  // The endpoint outlives this.
  Sources(const Endpoint& endpoint, const std::vector<Choice>& choices);

  // kUnmatched for a peer that has no rank.
  int32_t RankOf(PeerId peer);
  // Those that have been heard, as of at most a millisecond ago.
  const std::vector<PeerId>& Peers(Time now);

  Message Next(int32_t source) { return {source, taken_[source] + 1}; }
  Message Take(int32_t source) { return {source, ++taken_[source]}; }

  // Whether any message is still to be held back.
  bool any_late() const { return !late_.empty(); }
  // The source's next message is there, and wanted. True if it must wait.
  // `begun` is told when it first must.
  bool Holds(int32_t source, Time now, absl::FunctionRef<void(const Overtaking&)> begun);
  // Those that are waiting.
  std::vector<Overtaking> Held() const;

 private:
  struct Late {
    size_t choice = 0;
    Duration lasts{};
    std::optional<Time> ends;
  };

  const Endpoint& endpoint_;
  HashMap<PeerId, int32_t> ranks_;
  std::vector<PeerId> peers_;
  Time next_survey_;
  HashMap<int32_t, uint64_t> taken_;
  std::map<std::pair<int32_t, uint64_t>, Late> late_;  // By source and number.
};

}  // namespace holdfast::order

#endif  // HOLDFAST_ORDER_SOURCES_H_
