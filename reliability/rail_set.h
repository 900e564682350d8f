#ifndef HOLDFAST_RELIABILITY_RAIL_SET_H_
#define HOLDFAST_RELIABILITY_RAIL_SET_H_

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "absl/functional/function_ref.h"
#include "holdfast/transport.h"
#include "reliability/rail.h"
#include "reliability/standing.h"

namespace holdfast {

// Something that happened to a rail, and that its endpoint's owner should hear of.
struct RailEvent {
  enum class Kind : uint8_t { kLeft, kReturned, kResized };

  Kind kind;
  uint8_t port;
  const Locator& remote;
  size_t datagram_size;
};
using RailObserver = absl::FunctionRef<void(const RailEvent&)>;

// One session's rails, and which of them carry what. At least one is always in use.
//
// Sharing. The quickest rail leads, and takes all that its window allows; equals take turns. The
// others take what is left, as their own windows allow, so each carries what it delivers. A slower
// one is given only what the leader could not deliver sooner, and a lossier one only what the
// leader has no room for. What is still out on another rail when the leader has run dry is copied
// by the leader.
//
// While shared memory works, it carries everything, and the other rails rest.
//
// Failure. A rail is judged only by comparison: it has failed if it is silent while another
// answers. When all are silent the peer may merely be busy, so none is left, and every rail is
// tried.
class RailSet {
 public:
  // Both spans outlive the set.
  struct Ends {
    std::span<const Transport::Properties> ports;
    std::span<const Locator> remotes;
    size_t peer_datagram = 0;
    size_t peer_buffer = 0;
  };

  // `first` is the rail that the handshake has shown to work.
  RailSet(const Ends& ends, wire::RailId first, ResendBackoff& backoff, Counters& counters);

  // Makes the rail if it is new. Null if there is no such pair of ports.
  Rail* Find(wire::RailId id);
  Rail& leader() const { return *leader_; }
  // Whether the rail has ever carried a packet to the peer and its ack back.
  bool EverWorked(wire::RailId id) const;
  // The peer sent data on this rail. If it is as good as the leader it takes over, so that acks can
  // ride on replies.
  void Follow(Rail& rail);

  // Runs the timers and judges the rails. `backlog` is the SendQueue's.
  void OnTime(Time now, uint64_t backlog, RailObserver observer);
  // Calls `visit(rail, leave)` for every rail, the leader first. The rail may take work while the
  // backlog is above `leave`.
  template <typename Visit>
  void ForEachShare(Visit visit) const {
    visit(*leader_, 0);
    for (const auto& member : members_) {
      if (member.get() != leader_) visit(*member, BacklogToLeave(*member));
    }
  }
  // When the leader next has something to copy, if the backlog is empty.
  Time CopyTime() const;

  bool awaiting_acks() const;
  // With no peer filled in.
  std::vector<LinkStatistics> Statistics(Time now) const;
  // A damaged datagram came by `route`.
  void OnRejected(const Route& route, Time now);

  // Only small packets pass, on every rail in use.
  bool dark() const { return leader_->dark(); }

  // The peer's host says that nothing listens at `route`. Returns how many of the rails in use have
  // been told so since the peer was last heard.
  enum class Refused { kNone, kSome, kAll };
  Refused OnRefused(const Route& route);
  void OnHeard();

 private:
  struct Member : Rail {
    using Rail::Rail;

    bool flowing() const { return standing.in_use() && stalled_since() == kNever && !dark(); }

    Standing standing;
    Time alone_since = kNever;  // Since when it has been stalled while another flows.
    uint64_t turn_ends = 0;     // In bytes sent.
    unsigned checks = 0;
    bool spare = true;             // Taken into use only when no other rail flows.
    Time hastened_stall = kNever;  // The start of the last stall in which data arrived on it.
    bool refused = false;
  };

  Member& Add(wire::RailId id);
  void Judge(Member& member, Time last_proof, Time now, RailObserver observer);
  void Scout(Member& member, bool active, bool desperate, Time now, RailObserver observer);
  void ChooseLeader(Duration margin);
  void TakeTurns();
  // True if the leader is then the only rail in use.
  bool RestOthers();
  uint64_t BacklogToLeave(const Member& member) const;
  Duration CopyAfter() const;

  Ends ends_;
  ResendBackoff& backoff_;
  Counters& counters_;
  std::vector<std::unique_ptr<Member>> members_;
  Member* leader_;
  bool has_spares_ = false;  // That are not members yet.
  bool any_refused_ = false;
};

}  // namespace holdfast

#endif  // HOLDFAST_RELIABILITY_RAIL_SET_H_
