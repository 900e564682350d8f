// Handshake packets are the datagrams that begin and end connections. Their layout is the same in
// every wire version, so that another version or another job can be told from damage, and named.

#ifndef HOLDFAST_WIRE_HANDSHAKE_PACKET_H_
#define HOLDFAST_WIRE_HANDSHAKE_PACKET_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "holdfast/address.h"
#include "wire/checksum.h"

namespace holdfast::wire {

inline constexpr uint8_t kVersion = 1;

struct HandshakePacket {
  static constexpr size_t kMaxHost = 64;
  static constexpr size_t kMaxSize =
      70 + Address::kMaxLocators * (2 + Locator::kMaxSize) + kMaxHost;

  enum class Type : uint8_t {
    kHello = 1,      // The dialer asks for a connection.
    kChallenge = 2,  // The listener answers with a cookie, and remembers nothing.
    kConfirm = 3,    // The dialer returns the cookie.
    kWelcome = 4,    // The listener has made the connection.
    kRefusal = 5,    // It will not, for `reason`.
    kReset = 6,      // The connection named in `nonce` is over, for `reason`.
  };

  // A later version may send a reason that is not listed.
  enum class Reason : uint8_t {
    kNone = 0,
    kOtherVersion = 1,
    kOtherJob = 2,
    kOtherIncarnation = 3,
    kFull = 4,
    kClosed = 5,
    kStaleCookie = 6,
    kUnknownConnection = 7,
    kAborted = 8,
    kProtocolError = 9,
  };

  friend bool operator==(const HandshakePacket&, const HandshakePacket&) = default;

  Type type = Type::kHello;
  Reason reason = Reason::kNone;
  uint8_t oldest_version = kVersion;
  uint8_t newest_version = kVersion;
  uint64_t job = 0;    // A hash of the job key.
  uint64_t from = 0;   // The sender's incarnation.
  uint64_t to = 0;     // The receiver's, or 0 if it is not known.
  uint64_t nonce = 0;  // The dialer's. In a reset, the connection id that the receiver sends with.
  uint64_t cookie =
      0;  // The listener's nonce. In a reset that answers a packet, that packet's rail.
  uint32_t receive_buffer = 0;
  uint16_t max_datagram = 0;
  uint8_t interface = 0;          // Which of `locators` it was sent from,
  bool alternate_port = false;    // and whether from an alternate source port.
  std::vector<Locator> locators;  // The sender's; at least one.
  std::string host;               // The sender's name, of at most kMaxHost bytes.
  std::optional<uint32_t> rank;   // The sender's.
};

// Writes the whole datagram, sealed, and returns its size.
size_t WriteHandshake(const HandshakePacket& handshake, std::span<std::byte> buffer);

// Nothing if the datagram is not a well-formed handshake packet.
std::optional<HandshakePacket> ParseHandshake(const Verified& datagram);

}  // namespace holdfast::wire

#endif  // HOLDFAST_WIRE_HANDSHAKE_PACKET_H_
