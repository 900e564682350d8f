// Encrypts packets on several rails, with gaps in their numbers, and delivers them in any order, as
// they are or changed. Each genuine one must decrypt to its frames, and no other to anything.

#include <algorithm>
#include <array>
#include <vector>

#include "base/check.h"
#include "fuzzer/FuzzedDataProvider.h"
#include "wire/packet.h"

namespace holdfast {
namespace {

using Buffer = std::vector<std::byte>;

constexpr size_t kMaxPackets = 64;
constexpr size_t kMaxFrames = 200;
// All the gaps together stay within the half of 32 bits that can be unwrapped.
constexpr uint32_t kMaxGap = uint32_t{1} << 24;

class Link {
 public:
  explicit Link(FuzzedDataProvider& input) : input_(input) {}

  void Run() {
    while (input_.remaining_bytes() > 0)
      sent_.empty() || (sent_.size() < kMaxPackets && input_.ConsumeBool()) ? Send() : Deliver();
  }

 private:
  struct Sent {
    Buffer frames;
    Buffer datagram;
  };

  size_t UpTo(size_t most) { return input_.ConsumeIntegralInRange<size_t>(0, most); }

  void Send() {
    const auto rail = static_cast<uint8_t>(UpTo(numbers_.size() - 1));
    numbers_[rail] = numbers_[rail] + 1 + (input_.ConsumeBool() ? UpTo(kMaxGap) : 0);
    Sent& sent = sent_.emplace_back(Sent{Buffer(UpTo(kMaxFrames), std::byte{rail}),
                                         Buffer(kMaxFrames + wire::kEncryptedPacketOverhead)});
    wire::PacketWriter packet(sent.datagram, &ciphers_.outgoing);
    packet.frames().PutBytes(sent.frames);
    sent.datagram.resize(packet.Finish({.rail = {rail, 0}, .number = numbers_[rail].wire()}));
  }

  void Deliver() {
    const Sent& sent = sent_[UpTo(sent_.size() - 1)];
    Buffer datagram = sent.datagram;
    for (size_t changes = UpTo(3); changes > 0; --changes)
      datagram[UpTo(datagram.size() - 1)] ^= static_cast<std::byte>(UpTo(255));
    // An attacker can mend the header's checksum, which has no key.
    wire::Writer(std::span(datagram).subspan(wire::PacketHeader::kSize))
        .Put(static_cast<uint16_t>(
            wire::Hash(std::span(datagram).first(wire::PacketHeader::kSize))));
    if (UpTo(7) == 7) datagram.resize(UpTo(2 * datagram.size()));

    const auto encrypted = wire::EncryptedPacket::From(datagram);
    const auto packet = encrypted ? encrypted->Decrypt(ciphers_.incoming, room_) : std::nullopt;
    Check(packet.has_value() == (datagram == sent.datagram), "just the genuine packets decrypt");
    Check(!packet || std::ranges::equal(packet->frames, sent.frames), "frames come out unchanged");
  }

  FuzzedDataProvider& input_;
  wire::PacketCiphers ciphers_{wire::PacketCipher({}), wire::PacketCipher({})};
  std::array<PacketNumber, 3> numbers_;
  std::vector<Sent> sent_;
  Buffer room_;
};

void Fuzz(FuzzedDataProvider& input) { Link(input).Run(); }

}  // namespace
}  // namespace holdfast

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  FuzzedDataProvider input(data, size);
  holdfast::Fuzz(input);
  return 0;
}
