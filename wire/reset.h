#ifndef HOLDFAST_WIRE_RESET_H_
#define HOLDFAST_WIRE_RESET_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "wire/checksum.h"
#include "wire/packet.h"
#include "wire/reason.h"

namespace holdfast::wire {

// What an endpoint signs the resets of one connection with. It tells its peer in the handshake.
using ResetKey = std::array<std::byte, 16>;

// Says that a connection is over. It is smaller than any packet that can provoke one.
struct Reset {
  static constexpr size_t kSize = 27;

  // Nothing if the datagram is not a reset.
  static std::optional<Reset> From(const Verified& datagram);
  std::array<std::byte, kSize> ToBytes() const;

  // The signature that it must have under this key.
  uint64_t SignatureUnder(const ResetKey& key) const;

  friend bool operator==(const Reset&, const Reset&) = default;

  RailId rail;                // Of the packet that it answers, if it answers one.
  ConnectionId connection{};  // The id that the reset's receiver sends with.
  Reason reason = Reason::kNone;
  uint64_t signature = 0;
};

}  // namespace holdfast::wire

#endif  // HOLDFAST_WIRE_RESET_H_
