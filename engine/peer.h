// What an endpoint knows of another. These are records; the classes that act on them decide.

#ifndef HOLDFAST_ENGINE_PEER_H_
#define HOLDFAST_ENGINE_PEER_H_

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "base/list.h"
#include "base/timer_queue.h"
#include "engine/access_state.h"
#include "engine/arrival.h"
#include "engine/credit.h"
#include "engine/outbound.h"
#include "holdfast/address.h"
#include "holdfast/message.h"
#include "holdfast/status.h"
#include "matching/sequencing.h"
#include "reliability/handshake.h"
#include "reliability/liveness.h"
#include "reliability/operation_window.h"
#include "reliability/session.h"

namespace holdfast {

// The state that exists from a peer's first use until it closes or is lost.
struct Link {
  Link(Sends& sends, Duration peer_timeout) : liveness(peer_timeout), outbound(sends) {}

  uint64_t oldest_access() const { return accesses ? accesses->oldest() : UINT64_MAX; }
  // Whether anything that was posted still needs the peer.
  bool busy() const { return outbound.busy() || oldest_access() != UINT64_MAX; }

  // When to look again at what an injected fault, or a full completion queue, holds back.
  Time HeldUntil(Time now) const {
    if (services && !services->blocked.empty()) return now + std::chrono::milliseconds(1);
    const AccessOperation* next = accesses ? accesses->unstarted.front() : nullptr;
    return std::min(outbound.deadline(now),
                    next != nullptr && next->not_before > now ? next->not_before : kNever);
  }

  // Exactly one of these two is set.
  std::unique_ptr<Dialer> dialer;
  std::optional<Session> session;

  std::optional<SessionIds> ids;
  uint64_t accepted_nonce = 0;  // If the peer dialed: to know a repeat of its confirm.
  Liveness liveness;
  Outbound outbound;
  OutOfOrderQueue<Arrival> early{kOperationWindow};
  CreditAccount credit;
  // Each is made on first use.
  std::unique_ptr<OutgoingAccesses> accesses;
  std::unique_ptr<IncomingAccesses> services;

  Time last_flush;               // When a post last sent at once,
  uint64_t last_flush_poll = 0;  // and how many polls there had been.
  bool hurried = false;          // A lone message is about to leave.
  Time farewell_ends = kNever;   // Set when we send our close.
  bool peer_is_closing = false;  // Set when we receive the peer's.
  bool enquiring = false;        // It counts as awaited until it is next heard.
  bool to_self = false;
  bool silence_logged = false;
  Time queue_full_since = kNever;  // Time() once that has been logged.
  Time held_back_since = kNever;   // Time() once that has been logged.
};

// A peer is unused (no link, fate ok), linked, or ended (no link, and a fate). It never goes back.
struct Peer : Timer, ListNode<struct Due>, ListNode<struct Held> {
  Session* session() const { return link && link->session ? &*link->session : nullptr; }

  PeerId id{};
  Address address;
  uint64_t serial = 0;  // Rises with each peer created.
  std::unique_ptr<Link> link;
  Status fate;
  std::vector<LinkStatistics> last_links;  // Those of its session, once that has ended.
  PeerId merged_into{};  // An alias that turned out to name a known peer stands for that peer.
  uint32_t posted_receives = 0;  // Unmatched ones that name this peer.
  uint32_t backlog = 0;          // Its messages that are here.
  bool added = false;            // By the program, as opposed to having dialed us.
  bool watched = false;
};

}  // namespace holdfast

#endif  // HOLDFAST_ENGINE_PEER_H_
