// Two engines dial each other, while a third party replays, reflects and rewrites their datagrams.
//
// An outsider lacks the credential. It must get no connection, no second delivery of a message, and
// no answer that is larger than what it sent. An insider has the credential, and can also make
// confirms with any parameters. It must not crash an engine.

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "base/check.h"
#include "base/random.h"
#include "engine/engine.h"
#include "fuzzer/FuzzedDataProvider.h"

namespace holdfast {
namespace {

using Buffer = std::vector<std::byte>;
using Packet = wire::HandshakePacket;

constexpr size_t kMaxOverheard = 256;

Locator LocatorOf(size_t side, size_t rail) {
  const std::array<uint8_t, 6> bytes{
      10, static_cast<uint8_t>(rail), 0, static_cast<uint8_t>(side + 1), 0, 7};
  return *Locator::From(Locator::Kind::kIpv4, std::as_bytes(std::span(bytes)));
}

EngineSettings SettingsOf(size_t side, bool encrypt) {
  EngineSettings settings{.identity = {.random = Random(side), .encrypt = encrypt},
                          .peer_timeout = std::chrono::minutes(1),
                          .limits = {.peers = 4}};
  for (size_t rail = 0; rail < 2; ++rail) {
    settings.identity.interfaces.push_back({{.locator = LocatorOf(side, rail),
                                             .receive_buffer = 1 << 20,
                                             .outlets = 2,
                                             .prefix_bits = 16}});
  }
  return settings;
}

class Meeting final : CompletionSink {
 public:
  explicit Meeting(FuzzedDataProvider& input) : input_(input) {}

  void Run() {
    for (const size_t side : {0, 1}) {
      const PeerId peer = *engines_[side].AddPeer(engines_[1 - side].address());
      if (side == 0 || input_.ConsumeBool())
        static_cast<void>(engines_[side].Send(peer, {}, {}, {}, now_));
      for (int i = 0; i < 2; ++i)
        static_cast<void>(
            engines_[side].Receive(Selector{}, ReceiveBuffers(), {this, &received_[side]}));
    }
    Flush(0, /*deliver=*/false);
    while (input_.remaining_bytes() > 0) {
      now_ += Duration(int64_t{1} << UpTo(input_.ConsumeBool() ? 20 : 34));
      input_.ConsumeBool() ? Meddle() : Flush(UpTo(1), UpTo(3) > 0);
    }
    for (const size_t side : {0, 1}) {
      Check(insider_ || received_[side] <= 1, "an outsider gets no message delivered");
      for (const PeerId peer : engines_[side].survey().Peers()) {
        Check(insider_ || engines_[side].PeerAddress(peer)->incarnation ==
                              engines_[1 - side].address().incarnation,
              "an outsider gets no connection");
      }
      engines_[side].StartClosing();
      static_cast<void>(engines_[side].FinishClosing());
    }
  }

 private:
  uint64_t UpTo(uint64_t most) { return input_.ConsumeIntegralInRange<uint64_t>(0, most); }

  void Deliver(Completion&& completion) override {
    if (completion.status.ok()) ++*static_cast<int*>(completion.user_data);
  }
  size_t unread() const override { return 0; }

  // Returns the size of the largest datagram that was waiting.
  size_t Drain(size_t side, bool deliver) {
    size_t largest = 0;
    for (uint8_t rail = 0; rail < 2; ++rail) {
      Outbox& outbox = engines_[side].outboxes()[rail];
      for (; !outbox.empty(); outbox.Consume(1)) {
        const wire::Bytes bytes = outbox.bursts()[0][0];
        largest = std::max(largest, bytes.size());
        if (overheard_.size() < kMaxOverheard) overheard_.emplace_back(bytes.begin(), bytes.end());
        if (deliver)
          engines_[1 - side].OnTransportEvent(rail, {{LocatorOf(side, rail), bytes, bytes.size()}},
                                              now_);
      }
    }
    return largest;
  }

  void Flush(size_t side, bool deliver) {
    engines_[side].Poll(now_);
    engines_[side].Flush(now_);
    engines_[side].log().Take();
    Drain(side, deliver);
  }

  void Meddle() {
    const size_t side = UpTo(1);
    Drain(side, /*deliver=*/true);
    Buffer bytes = overheard_[overheard_.size() - 1 - UpTo(overheard_.size() - 1)];
    const std::optional<wire::Verified> verified = wire::Verified::From(bytes);
    const std::optional<Packet> packet = verified ? wire::ParseHandshake(*verified) : std::nullopt;
    if (packet && input_.ConsumeBool()) bytes = Rewrite(*packet, side);
    const auto rail = static_cast<uint8_t>(UpTo(1));
    const Locator from = UpTo(7) == 7 ? Locator() : LocatorOf(UpTo(2), rail);
    engines_[side].OnTransportEvent(rail, {{from, bytes, bytes.size()}}, now_);
    Check(Drain(side, input_.ConsumeBool()) <= bytes.size(),
          "no answer is larger than its request");
  }

  Buffer Rewrite(Packet packet, size_t side) {
    if (input_.ConsumeBool()) packet.type = static_cast<Packet::Type>(1 + UpTo(4));
    packet.reason = static_cast<wire::Reason>(UpTo(15));
    if (input_.ConsumeBool()) std::swap(packet.from, packet.to);
    if (UpTo(3) == 3)
      packet.*input_.PickValueInArray({&Packet::from, &Packet::to, &Packet::nonce, &Packet::cookie,
                                       &Packet::stamp, &Packet::job}) = UpTo(UINT64_MAX);
    if (UpTo(3) == 3) {
      packet.interface = static_cast<uint8_t>(UpTo(15));
      packet.rail = wire::RailId::FromByte(static_cast<uint8_t>(UpTo(255)));
      packet.welcome_size = static_cast<uint16_t>(UpTo(UINT16_MAX));
      packet.alternate_port = input_.ConsumeBool();
    }
    const bool is_request =
        packet.type == Packet::Type::kHello || packet.type == Packet::Type::kConfirm;
    Address::Token token = engines_[is_request ? side : 1 - side].address().token;
    if (!insider_) token[0] ^= std::byte{1};
    const Credential credential(token, {});
    if (packet.type == Packet::Type::kConfirm && input_.ConsumeBool()) {
      const crypto::KeyPair ephemeral(crypto::Sha256({crypto::BytesOf(UpTo(3))}));
      packet.noise = Handshaker::BeginNoise(credential, packet)
                         .WriteRequest(ephemeral, AnyParameters(1 - side));
    }
    Buffer bytes(2 * Packet::kMaxSize);
    bytes.resize(wire::WriteHandshake(packet, &credential.prover(), bytes, UpTo(Packet::kMaxSize)));
    return bytes;
  }

  Buffer AnyParameters(size_t of) {
    const auto number = [&] {
      return static_cast<uint32_t>(UpTo(input_.ConsumeBool() ? 2 : UINT32_MAX));
    };
    wire::Parameters parameters{{},
                                engines_[of].address().token,
                                {std::byte{1}},
                                input_.ConsumeBool(),
                                number(),
                                number(),
                                {1 + number(), 1 + number(), number(), number(), number()}};
    for (uint64_t count = 1 + UpTo(Address::kMaxLocators - 1); count > 0; --count)
      parameters.locators.push_back(UpTo(3) == 3 ? Locator() : LocatorOf(of, UpTo(2)));
    Buffer bytes = parameters.ToBytes();
    for (const uint8_t more : input_.ConsumeBytes<uint8_t>(UpTo(3) == 3 ? 16 : 0))
      bytes.push_back(std::byte{more});
    return bytes;
  }

  FuzzedDataProvider& input_;
  const bool insider_ = input_.ConsumeBool();
  Time now_{std::chrono::hours(1)};
  std::array<int, 2> received_{};
  std::array<Engine, 2> engines_{Engine(SettingsOf(0, input_.ConsumeBool())),
                                 Engine(SettingsOf(1, input_.ConsumeBool()))};
  std::vector<Buffer> overheard_;
};

void Fuzz(FuzzedDataProvider& input) { Meeting(input).Run(); }

}  // namespace
}  // namespace holdfast

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  FuzzedDataProvider input(data, size);
  holdfast::Fuzz(input);
  return 0;
}
