#ifndef HOLDFAST_ONESIDED_RMA_FAILURES_H_
#define HOLDFAST_ONESIDED_RMA_FAILURES_H_

#include <algorithm>
#include <cstdint>
#include <map>
#include <utility>

#include "holdfast/message.h"
#include "holdfast/status.h"

namespace holdfast {

// The failures of one-sided operations that await a flush: the first at each peer.
class RmaFailures {
 public:
  // It is `heard` if a completion tells the program of it too.
  void Add(PeerId peer, const Status& status, bool heard) {
    Merge(peer, {status, next_order_++, heard});
  }

  void MarkUnheard(PeerId peer) {
    if (const auto found = first_.find(peer); found != first_.end()) found->second.heard = false;
  }

  // So that removed peers cost no memory.
  void Anonymize(PeerId peer) {
    if (const auto entry = first_.extract(peer)) Merge(kAnyPeer, entry.mapped());
  }

  // Forgets those at the peer, or at all, and returns the first; or else ok.
  Status Take(PeerId peer) {
    const auto [begin, end] =
        peer == kAnyPeer ? std::pair(first_.begin(), first_.end()) : first_.equal_range(peer);
    if (begin == end) return {};
    Status status = std::min_element(begin, end, [](const auto& a, const auto& b) {
                      return a.second.order < b.second.order;
                    })->second.status;
    first_.erase(begin, end);
    return status;
  }

  Status Unheard() const {
    for (const auto& [peer, failure] : first_) {
      if (!failure.heard) return failure.status;
    }
    return {};
  }

 private:
  struct Failure {
    Status status;
    uint64_t order = 0;
    bool heard = false;
  };

  void Merge(PeerId peer, const Failure& failure) {
    Failure& kept = first_.emplace(peer, failure).first->second;
    kept.heard = kept.heard && failure.heard;
  }

  std::map<PeerId, Failure> first_;
  uint64_t next_order_ = 0;
};

}  // namespace holdfast

#endif  // HOLDFAST_ONESIDED_RMA_FAILURES_H_
