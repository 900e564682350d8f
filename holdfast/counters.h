#ifndef HOLDFAST_COUNTERS_H_
#define HOLDFAST_COUNTERS_H_

#include <cstdint>

namespace holdfast {

// What one endpoint has met since it opened. They count datagrams, unless they say otherwise.
struct Counters {
  uint64_t sent = 0;     // Of every kind, repeats included.
  uint64_t lost = 0;     // Sent, and judged lost.
  uint64_t resent = 0;   // Carried something that had been sent before.
  uint64_t probes = 0;   // Sent to ask a quiet peer for an acknowledgement.
  uint64_t refused = 0;  // Reports, from the kernel or the network, that a send failed.

  uint64_t received = 0;    // Of every kind, the four below included.
  uint64_t rejected = 0;    // Failed the checksum or cipher: damaged, cut short, or not ours.
  uint64_t malformed = 0;   // Passed the checksum, but made no sense.
  uint64_t stray = 0;       // For another job, incarnation or connection.
  uint64_t duplicates = 0;  // Carried something that had arrived before.

  // What the fault rules did: to datagrams, and in the last five to the process.
  struct Injected {
    uint64_t dropped = 0;
    uint64_t duplicated = 0;
    uint64_t reordered = 0;
    uint64_t delayed = 0;
    uint64_t corrupted = 0;
    uint64_t swapped = 0;
    uint64_t truncated = 0;
    uint64_t held = 0;    // Messages.
    uint64_t failed = 0;  // Peers.
    uint64_t paused = 0;
    uint64_t killed = 0;
    uint64_t tampered = 0;  // Messages.
  } injected;

  uint64_t messages_sent = 0;          // Reached their peer.
  uint64_t messages_received = 0;      // Completed a receive.
  uint64_t messages_out_of_order = 0;  // Arrived ahead of their turn, and waited for it.
  uint64_t messages_unexpected = 0;    // Found no receive posted when their turn came.
  uint64_t accesses_made = 0;          // One-sided operations that succeeded,
  uint64_t accesses_served = 0;        // and those of peers.

  // Datagrams, among those received, that lacked proof of where they came from: a dial without the
  // token or the secret, a forged reset, or an unencrypted packet of an encrypted connection.
  uint64_t denied = 0;

  // Were lost on their way here, and made good from parity or a copy before any resend came.
  uint64_t rebuilt = 0;
};

}  // namespace holdfast

#endif  // HOLDFAST_COUNTERS_H_
