// Packets are the datagrams of a connection: a header, frames, and the checksum.

#ifndef HOLDFAST_WIRE_PACKET_H_
#define HOLDFAST_WIRE_PACKET_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "seq/sequence_number.h"
#include "wire/bytes.h"
#include "wire/checksum.h"

namespace holdfast::wire {

// Names one direction of one connection.
enum class ConnectionId : uint64_t {};

// Names a rail by its ends: indexes into the sender's locators and the receiver's.
struct RailId {
  friend bool operator==(const RailId&, const RailId&) = default;

  static RailId FromByte(uint8_t byte) {
    return {static_cast<uint8_t>(byte >> 4), static_cast<uint8_t>(byte & 0xf)};
  }
  uint8_t ToByte() const { return static_cast<uint8_t>(from << 4 | to); }
  RailId Reversed() const { return {to, from}; }

  uint8_t from = 0;
  uint8_t to = 0;
};

struct PacketHeader {
  static constexpr size_t kSize = 14;

  friend bool operator==(const PacketHeader&, const PacketHeader&) = default;

  bool prompt = false;  // The sender is waiting for the ack: do not delay it.
  // It left from another source port than that of the sender's locator: send the ack there.
  bool alternate_port = false;
  RailId rail;
  ConnectionId connection{};
  PacketNumber::Wire number = 0;
};

inline constexpr size_t kPacketOverhead = PacketHeader::kSize + kChecksumSize;

struct Packet {
  PacketHeader header;
  Bytes frames;
};

// Nothing if the datagram is not a packet.
std::optional<Packet> ParsePacket(const Verified& datagram);

// Guesses from the first bytes of a datagram that need not be whole. They serve diagnosis alone.
bool LooksLikePacket(Bytes datagram);
ConnectionId ApparentConnection(Bytes datagram);

// Builds one packet in a buffer as large as the packet may be.
class PacketWriter {
 public:
  explicit PacketWriter(std::span<std::byte> buffer)
      : buffer_(buffer),
        frames_(buffer.subspan(PacketHeader::kSize, buffer.size() - kPacketOverhead)) {}

  Writer& frames() { return frames_; }

  // Adds the header, and the checksum or else zeros. Returns the size of the datagram.
  size_t Finish(const PacketHeader& header, bool seal = true);

 private:
  std::span<std::byte> buffer_;
  Writer frames_;
};

}  // namespace holdfast::wire

#endif  // HOLDFAST_WIRE_PACKET_H_
