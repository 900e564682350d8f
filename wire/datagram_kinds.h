// The kinds of frame that a datagram holds, as fault rules name them.

#ifndef HOLDFAST_WIRE_DATAGRAM_KINDS_H_
#define HOLDFAST_WIRE_DATAGRAM_KINDS_H_

#include <array>
#include <cstdint>
#include <string_view>

#include "wire/bytes.h"
#include "wire/packet.h"

namespace holdfast {

enum DatagramKind : uint32_t {
  kHelloKind = 1 << 0,
  kChallengeKind = 1 << 1,
  kConfirmKind = 1 << 2,
  kWelcomeKind = 1 << 3,
  kRefusalKind = 1 << 4,
  kResetKind = 1 << 5,
  kAckKind = 1 << 6,
  kProbeKind = 1 << 7,
  kMessageKind = 1 << 8,
  kBulkKind = 1 << 9,
  kControlKind = 1 << 10,
  kCloseKind = 1 << 11,
  kRmaKind = 1 << 12,
  kReplyKind = 1 << 13,
};

struct KindName {
  const char* name;
  uint32_t kinds;
};

inline constexpr std::array<KindName, 16> kKindNames{{
    {"data", kMessageKind | kBulkKind | kRmaKind | kReplyKind},
    {"message", kMessageKind},
    {"bulk", kBulkKind},
    {"access", kRmaKind},
    {"reply", kReplyKind},
    {"ack", kAckKind},
    {"probe", kProbeKind},
    {"control", kControlKind},
    {"close", kCloseKind},
    {"handshake", kHelloKind | kChallengeKind | kConfirmKind | kWelcomeKind | kRefusalKind},
    {"hello", kHelloKind},
    {"challenge", kChallengeKind},
    {"confirm", kConfirmKind},
    {"welcome", kWelcomeKind},
    {"refusal", kRefusalKind},
    {"reset", kResetKind},
}};

// A bit for the handshake packet or the reset that it is, or for each frame that it holds. None if
// it is damaged or encrypted. `unsealed` is as in Burst.
uint32_t KindsOf(wire::Bytes datagram, bool unsealed = false);
uint32_t KindsOf(const wire::Packet& packet);

}  // namespace holdfast

#endif  // HOLDFAST_WIRE_DATAGRAM_KINDS_H_
