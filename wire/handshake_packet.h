// Handshake packets are the datagrams that begin connections. They start the same in every wire
// version, so that another version can be told from damage, and named.

#ifndef HOLDFAST_WIRE_HANDSHAKE_PACKET_H_
#define HOLDFAST_WIRE_HANDSHAKE_PACKET_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "crypto/primitives.h"
#include "holdfast/address.h"
#include "wire/checksum.h"
#include "wire/rail_id.h"
#include "wire/reason.h"

namespace holdfast::wire {

inline constexpr uint8_t kVersion = 2;

struct HandshakePacket {
  static constexpr size_t kMaxHost = 64;
  // A hello is padded to this, the size of the largest challenge.
  static constexpr size_t kHelloSize = 217;
  static constexpr size_t kMaxSize = 1024;

  enum class Type : uint8_t {
    kHello = 1,      // The dialer asks for a connection.
    kChallenge = 2,  // The listener answers with a cookie, and remembers nothing.
    kConfirm = 3,    // The dialer returns the cookie, with the first message of Noise.
    kWelcome = 4,    // The listener has made the connection, and sends the second.
    kRefusal = 5,    // It will not, for `reason`.
  };

  bool speaks_our_version() const {
    return oldest_version <= kVersion && kVersion <= newest_version;
  }
  // Whether it goes on after the fields that every version has.
  bool has_proof() const { return type != Type::kRefusal && speaks_our_version(); }

  friend bool operator==(const HandshakePacket&, const HandshakePacket&) = default;

  // The fields that every version has.
  Type type = Type::kHello;
  Reason reason = Reason::kNone;
  uint8_t oldest_version = kVersion;
  uint8_t newest_version = kVersion;
  uint64_t job = 0;              // A hash of the job key.
  uint64_t from = 0;             // The sender's incarnation.
  uint64_t to = 0;               // The receiver's, or 0 if it is not known.
  uint64_t nonce = 0;            // The dialer's. It names one attempt.
  uint64_t cookie = 0;           // The listener's.
  bool alternate_port = false;   // It was sent from another source port than that of
  Locator locator;               // the sender's interface.
  std::string host;              // The sender's name, of at most kMaxHost bytes.
  std::optional<uint32_t> rank;  // The sender's.

  // What went into the key of the proof, so that a refusal can say what is missing.
  bool with_token = false;
  bool with_secret = false;
  uint8_t interface = 0;      // The sender's, by its place among the sender's locators.
  RailId rail;                // That the dialer tried, by the locators it knows. Answers repeat it.
  uint64_t stamp = 0;         // When the attempt was first challenged, by the listener's clock.
  uint16_t welcome_size = 0;  // In a challenge: the size that the confirm must be padded to.
  std::vector<std::byte> noise;
  Locator local;  // In a challenge: the sender's queue, if it would use a lossless channel.
};

// Writes the whole datagram, padded to `least` bytes, and returns its size. The proof is made with
// `prover`, which is needed if has_proof().
size_t WriteHandshake(const HandshakePacket& handshake, const crypto::Hmac* prover,
                      std::span<std::byte> buffer, size_t least = 0);

// Nothing if the datagram is not a well-formed handshake packet. This does not check its proof.
std::optional<HandshakePacket> ParseHandshake(const Verified& datagram);
// Whether a handshake packet that has_proof() was written with this prover.
[[nodiscard]] bool IsProved(const Verified& datagram, const crypto::Hmac& prover);

// From the first bytes of a datagram that need not be whole. Nothing if it is no handshake packet.
std::optional<uint64_t> ApparentNonce(Bytes datagram);

}  // namespace holdfast::wire

#endif  // HOLDFAST_WIRE_HANDSHAKE_PACKET_H_
