// What an endpoint knows of each path to each peer. It is always counted.

#ifndef HOLDFAST_LINKS_H_
#define HOLDFAST_LINKS_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "holdfast/message.h"
#include "holdfast/time.h"

namespace holdfast {

// What one rail to one peer has met. They count packets, unless their names say otherwise.
struct LinkCounters {
  // Outgoing.
  uint64_t sent = 0;  // Acks and probes included.
  uint64_t sent_bytes = 0;
  uint64_t delivered = 0;  // Were acked. Acks themselves never are.
  uint64_t lost = 0;
  uint64_t resent = 0;
  uint64_t needlessly_resent = 0;  // Were judged lost, and then acked.
  // The same two, of round trips in which the path had no queue: congestion cannot explain these.
  uint64_t calm_delivered = 0;
  uint64_t calm_lost = 0;

  // Incoming. Every packet has a number, so this side knows how many did not come, acks included.
  uint64_t received = 0;
  uint64_t received_bytes = 0;
  uint64_t missing = 0;   // The rejected among them.
  uint64_t gaps = 0;      // Runs of them.
  uint64_t singles = 0;   // Runs of one. A packet that comes late is taken out of these three.
  uint64_t rejected = 0;  // Failed the checksum.
  uint64_t duplicates = 0;
  uint64_t reordered = 0;
  uint64_t outages = 0;         // Long silences in which a run went missing,
  uint64_t outage_us = 0;       // their length,
  uint64_t outage_missing = 0;  // and those packets.

  // The rail as a whole.
  uint64_t stalled_us = 0;  // With probes unanswered, for the link or the peer.
  uint64_t left = 0;        // Times that it was found down while another rail worked.
  uint64_t returned = 0;
  uint64_t mtu_changes = 0;

  // Of the missing, those that have been so for less than a second, and may yet come.
  uint64_t awaited = 0;
  // Of the reordered, those that came later than that.
  uint64_t overdue = 0;
  // Outgoing packets that tried a larger size, and trains of samples that tried a port in vain. A
  // sound link may lose them.
  uint64_t trials = 0;
};

enum class LinkState : uint8_t { kUntried, kInUse, kStalled, kDown, kResting };

// One pair of ports of a rail, which switches hash onto one of their routes.
struct PathStatistics {
  // Each end's own port is its outlet 0.
  uint8_t outlet = 0;
  uint8_t peer_outlet = 0;
  double share = 0;  // Of the rail's data, at present.
  Duration round_trip{};
  uint64_t delivered = 0;
  uint64_t lost = 0;
};

// What samples have shown of the path from one outlet to the peer's own port. Only an endpoint that
// keeps a statistics file sends any.
struct PathSamples {
  uint8_t outlet = 0;
  uint64_t sampled = 0;
  uint64_t gaps = 0;  // Runs of them that were lost.
  // The addresses of its routers, from the second on. They are traced only where there is loss.
  std::vector<std::string> hops{};
  // The same two counts, since the first of those became known.
  uint64_t traced_sampled = 0;
  uint64_t traced_gaps = 0;
};

struct LinkStatistics {
  PeerId peer{};
  // Indexes into the locators of the two addresses.
  uint8_t interface = 0;
  uint8_t peer_interface = 0;
  LinkState state = LinkState::kUntried;
  Duration round_trip{};  // Smoothed, and without the time spent waiting in either host.
  size_t datagram_size = 0;
  Time first_heard = kNever;
  Time stalled_since = kNever;
  // Of packets that went missing or were rejected, and of the rail's being left.
  Time first_trouble = kNever;
  Time last_trouble = kNever;
  LinkCounters counters;
  // Those that have been tried, since congestion or loss first gave cause to try any.
  std::vector<PathStatistics> paths{};
  bool routed = false;                 // The peer is beyond a router.
  std::vector<PathSamples> samples{};  // Only if it is.
};

// One for each of an endpoint's locators.
struct InterfaceStatistics {
  std::string name;
  // Arrivals that our own socket buffer had no room for. The kernel does not say whose they were.
  uint64_t overflows = 0;
  // Datagrams that fault rules dropped or damaged here.
  uint64_t injected_in = 0;
  uint64_t injected_out = 0;
  // Sends that our own kernel refused. Like an overflow, one may stand for a burst of datagrams.
  uint64_t refusals = 0;
  std::string subnet{};  // Such as "10.1.0.0/16", if that is known.
};

}  // namespace holdfast

#endif  // HOLDFAST_LINKS_H_
