// Packets are the datagrams of a connection: a header, frames, and a checksum or a cipher's tag.

#ifndef HOLDFAST_WIRE_PACKET_H_
#define HOLDFAST_WIRE_PACKET_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "seq/sequence_number.h"
#include "wire/bytes.h"
#include "wire/checksum.h"
#include "wire/packet_cipher.h"
#include "wire/rail_id.h"

namespace holdfast::wire {

// Names one direction of one connection. It cannot be guessed, and so shows that a packet is from
// the peer or from one who sees the traffic. Keep it out of every log and file.
enum class ConnectionId : uint64_t {};

// The id of the other direction. They differ, so that a reflected packet is not taken for the
// peer's.
inline ConnectionId Reverse(ConnectionId id) { return ConnectionId{static_cast<uint64_t>(id) ^ 1}; }

struct PacketHeader {
  static constexpr size_t kSize = 14;

  friend bool operator==(const PacketHeader&, const PacketHeader&) = default;

  bool prompt = false;  // The sender is waiting for the ack: do not delay it.
  // It left from another source port than that of the sender's locator: send the ack there.
  bool alternate_port = false;
  RailId rail;
  ConnectionId connection{};
  PacketNumber::Wire number = 0;
  bool redundant = false;  // It is a copy or a parity, and is needed only if another was lost.
  // Its ports were chosen for the route that they take, and say nothing of where its sender is.
  bool sprayed = false;
};

inline constexpr size_t kPacketOverhead = PacketHeader::kSize + kChecksumSize;
// An encrypted packet's header is followed by a short checksum of its own. Without a key, that
// tells a packet of a forgotten connection from a damaged one, and from other traffic.
inline constexpr size_t kEncryptedHeaderSize = PacketHeader::kSize + sizeof(uint16_t);
inline constexpr size_t kEncryptedPacketOverhead = kEncryptedHeaderSize + crypto::Aead::kTagSize;

struct Packet {
  size_t size() const {
    return frames.size() + (encrypted ? kEncryptedPacketOverhead : kPacketOverhead);
  }

  PacketHeader header;
  Bytes frames;
  bool encrypted = false;  // As it travelled.
};

// Nothing if the datagram is not a packet.
std::optional<Packet> ParsePacket(const Verified& datagram);

// An encrypted packet, whose header is undamaged and may yet be forged.
struct EncryptedPacket {
  // Nothing if the datagram is no such thing.
  static std::optional<EncryptedPacket> From(Bytes datagram);
  // Nothing unless it is genuine. The frames are put in `room`, which grows to hold them.
  std::optional<Packet> Decrypt(PacketCipher& cipher, std::vector<std::byte>& room) const;

  PacketHeader header;
  Bytes datagram;
};

// Guesses from the first bytes of a datagram that need not be whole.
bool LooksLikePacket(Bytes datagram);
bool LooksRedundant(Bytes datagram);
bool LooksSprayed(Bytes datagram);
bool LooksLikeVersion1Packet(Bytes datagram);
ConnectionId ApparentConnection(Bytes datagram);

// Builds one packet in a buffer as large as the packet may be. With a cipher, it is encrypted.
class PacketWriter {
 public:
  explicit PacketWriter(std::span<std::byte> buffer, PacketCipher* cipher = nullptr)
      : buffer_(buffer),
        cipher_(cipher),
        frames_(cipher != nullptr
                    ? buffer.subspan(kEncryptedHeaderSize, buffer.size() - kEncryptedPacketOverhead)
                    : buffer.subspan(PacketHeader::kSize, buffer.size() - kPacketOverhead)) {}

  static size_t Overhead(const PacketCipher* cipher) {
    return cipher != nullptr ? kEncryptedPacketOverhead : kPacketOverhead;
  }

  Writer& frames() { return frames_; }

  // Adds the header and the trailer, and returns the size of the datagram. Without `checksum`, one
  // that is not encrypted ends with zeros.
  size_t Finish(const PacketHeader& header, bool checksum = true);

 private:
  std::span<std::byte> buffer_;
  PacketCipher* cipher_;
  Writer frames_;
};

}  // namespace holdfast::wire

#endif  // HOLDFAST_WIRE_PACKET_H_
