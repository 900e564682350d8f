// What a test shares with the mock libfabric provider "strict". The provider exports one Controls,
// under the name kControlsSymbol.

#ifndef HOLDFAST_TESTS_TRANSPORTS_STRICT_CONTROLS_H_
#define HOLDFAST_TESTS_TRANSPORTS_STRICT_CONTROLS_H_

#include <cstddef>
#include <cstdint>

#include "base/random.h"

namespace holdfast::strict {

inline constexpr const char* kControlsSymbol = "strict_controls";
inline constexpr size_t kPrefix = 40;
inline constexpr size_t kAddressSize = 32;
inline constexpr size_t kMtu = 4096;  // The prefix is not counted.

struct Controls {
  // Set these before opening an endpoint.
  Random random{1};
  // As efa. If false, as verbs: fi_info::mode and the receive side list FI_MSG_PREFIX, the send
  // side lists no mode, and a send buffer goes out from its first byte.
  bool prefix_on_sends = true;
  int devices = 1;  // Their domains are strict0-dgram and so on.
  size_t send_queue_size = 256;
  // The chances that a post is refused with -FI_EAGAIN, though there is room.
  double busy_sends = 0;
  double busy_receives = 0;
  double failing = 0;  // The chance that a send or a receive completes with an error.

  const char* violation = nullptr;  // The first rule that the caller broke.
  int open_objects = 0;
  uint64_t refused_sends = 0;
  uint64_t refused_receives = 0;
  uint64_t failed_sends = 0;
  uint64_t failed_receives = 0;
  size_t most_sends_outstanding = 0;
  size_t largest_datagram = 0;
};

}  // namespace holdfast::strict

#endif  // HOLDFAST_TESTS_TRANSPORTS_STRICT_CONTROLS_H_
