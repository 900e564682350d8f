// Two engines hold a connection, while one is also sent datagrams with valid checksums and
// arbitrary fields. It may end the connection. It must not crash, touch a buffer that it has given
// back, or lose an operation.

#include <array>
#include <list>
#include <vector>

#include "base/check.h"
#include "base/random.h"
#include "engine/engine.h"
#include "fuzzer/FuzzedDataProvider.h"
#include "wire/frames.h"
#include "wire/packet.h"
#include "wire/reset.h"

namespace holdfast {

namespace {

using Buffer = std::vector<std::byte>;

constexpr size_t kDatagram = 1472;
constexpr size_t kMaxOperations = 32;

Locator LocatorOf(uint8_t host, uint8_t rail) {
  const std::array<uint8_t, 6> bytes{10, rail, 0, host, 0, 7};
  return *Locator::From(Locator::Kind::kIpv4, std::as_bytes(std::span(bytes)));
}

EngineSettings SettingsOf(uint8_t host, const Regions& regions) {
  EngineSettings settings{
      .identity = {.random = Random(host)},
      .peer_timeout = std::chrono::seconds(10),
      .limits = {.unexpected_bytes = Limits::kMinBytes, .unexpected_messages = 8, .peers = 4},
      .target = {&regions}};
  for (uint8_t rail = 0; rail < 2; ++rail) {
    settings.identity.interfaces.push_back({{.locator = LocatorOf(host, rail),
                                             .max_datagram = kDatagram,
                                             .receive_buffer = 1 << 20,
                                             .outlets = 2,
                                             .prefix_bits = 16}});
  }
  return settings;
}

class Conversation final : CompletionSink {
 public:
  explicit Conversation(FuzzedDataProvider& input) : input_(input) {}

  void Run() {
    ToggleRegion();
    for (const size_t side : {0, 1})
      peers_[side] = *engines_[side].AddPeer(engines_[1 - side].address());
    // Either side may dial, and the forgeries may begin at any stage of the handshake.
    const size_t dialer = UpTo(1);
    static_cast<void>(engines_[dialer].Send(peers_[dialer], {}, {}, {}, now_));
    for (uint64_t rounds = 7 - UpTo(7); rounds > 0; --rounds) Exchange();

    while (input_.remaining_bytes() > 0) {
      (this->*input_.PickValueInArray({&Conversation::ForgePacket, &Conversation::ForgePacket,
                                       &Conversation::ForgeReset, &Conversation::Call,
                                       &Conversation::Exchange, &Conversation::Wait,
                                       &Conversation::ToggleRegion}))();
    }
    for (Engine& engine : engines_) {
      engine.StartClosing();
      static_cast<void>(engine.FinishClosing());
    }
    Check(buffers_.empty(), "every operation has completed by the end of a close");
  }

 private:
  uint64_t UpTo(uint64_t most) { return input_.ConsumeIntegralInRange<uint64_t>(0, most); }
  // Mostly small, since only those get past the first checks.
  uint64_t Number() {
    const uint64_t small = UpTo(255);
    return small < 250   ? small % 32
           : small < 254 ? UpTo(200'000)
                         : input_.ConsumeIntegral<uint64_t>();
  }

  // A buffer is freed as it completes, so that the sanitizer sees any later use.
  void Deliver(Completion&& completion) override {
    Check(buffers_.remove_if(
              [&](const Buffer& buffer) { return &buffer == completion.user_data; }) == 1,
          "an operation completes once");
  }
  size_t unread() const override { return 0; }

  void Call() {
    if (buffers_.size() == kMaxOperations) return;
    const size_t side = UpTo(1);
    Buffer& buffer =
        buffers_.emplace_back(input_.PickValueInArray<size_t>({0, 20, 100, 3000, 70'000}));
    const Notify notify{this, &buffer};
    // It completes within the call.
    if (UpTo(7) == 6 &&
        engines_[side].SendInline(peers_[side], buffer, {}, notify, [this] { return now_; }))
      return;
    const Result<OperationId> id =
        UpTo(2) == 2 ? PostRma(side, buffer, notify)
        : input_.ConsumeBool()
            ? engines_[side].Send(peers_[side], buffer,
                                  {.tag = UpTo(1), .level = static_cast<CompletionLevel>(UpTo(2))},
                                  notify, now_)
            : engines_[side].Receive({.tag = UpTo(1)}, ReceiveBuffers(buffer), notify);
    if (!id.ok()) {
      buffers_.pop_back();
    } else if (UpTo(7) == 7) {
      Exchange();
      engines_[side].Detach(*id);
      buffers_.remove_if([&](const Buffer& other) { return &other == notify.user_data; });
    }
  }

  Result<OperationId> PostRma(size_t side, Buffer& buffer, Notify notify) {
    const Remote remote{peers_[side], RegionKey{UpTo(7) / 7}, Number()};
    const Result<RmaRequest> request =
        input_.ConsumeBool() ? RmaRequest::Put(remote, buffer, {})
        : input_.ConsumeBool()
            ? RmaRequest::Get(remote, buffer)
            : RmaRequest::Apply(
                  remote, {.type = AtomicType::kInt32, .operands = buffer, .results = buffer});
    return request.ok() ? engines_[side].PostRma(*request, notify, now_) : request.status();
  }

  // Its memory is freed too, so that the sanitizer sees any later use.
  void ToggleRegion() {
    memory_ = Buffer(memory_.empty() ? 80'000 : 0);
    if (regions_.Add({}, {reinterpret_cast<uintptr_t>(memory_.data()), memory_.size(), true, true}))
      return;
    regions_.Remove({});
    for (Engine& engine : engines_) engine.Revoke({});
  }

  void Wait() {
    now_ += Duration(int64_t{1} << UpTo(33));
    Flush(0, /*deliver=*/false);
  }

  void Exchange() {
    now_ += std::chrono::microseconds(50);
    for (const size_t side : {1, 0}) Flush(side, /*deliver=*/true);
  }

  void Flush(size_t side, bool deliver) {
    Engine& engine = engines_[side];
    engine.Poll(now_);
    engine.Flush(now_);
    engine.log().Take();
    for (uint8_t interface = 0; interface < 2; ++interface) {
      for (const Burst& burst : engine.outboxes()[interface].bursts()) {
        if (side == 1) Overhear(burst[burst.count() - 1]);
        const Burst arriving{LocatorOf(static_cast<uint8_t>(side + 1), interface), burst.bytes,
                             burst.stride};
        if (deliver) engines_[1 - side].OnTransportEvent(interface, {arriving}, now_);
      }
      engine.outboxes()[interface].Consume(SIZE_MAX);
    }
  }

  // Forgeries start from what the honest side last sent.
  void Overhear(wire::Bytes datagram) {
    if (const auto packet = wire::ParsePacket(wire::Verified::From(datagram).value()))
      header_ = packet->header;
  }

  void Inject(wire::Bytes datagram) {
    const auto interface = static_cast<uint8_t>(UpTo(1));
    engines_[0].OnTransportEvent(
        interface,
        {{UpTo(7) == 7 ? Locator() : LocatorOf(2, interface), datagram, datagram.size()}}, now_);
  }

  void ForgeReset() {
    Inject(wire::Reset{wire::RailId::FromByte(static_cast<uint8_t>(UpTo(255))),
                       wire::Reverse(header_.connection), static_cast<wire::Reason>(UpTo(15)),
                       Number()}
               .ToBytes());
  }

  void ForgePacket() {
    Buffer bytes(4 * kDatagram);
    wire::PacketWriter packet(bytes);
    for (uint64_t frames = 1 + UpTo(2); frames > 0; --frames) ForgeFrame(packet.frames());
    header_.number += static_cast<uint32_t>(1 + Number());
    wire::PacketHeader header = header_;
    header.prompt = input_.ConsumeBool();
    header.alternate_port = UpTo(7) == 7;
    header.sprayed = UpTo(7) == 7;
    if (UpTo(7) == 7) header.rail = wire::RailId::FromByte(static_cast<uint8_t>(UpTo(255)));
    Inject(std::span(bytes).first(packet.Finish(header)));
  }

  void ForgeFrame(wire::Writer& frames) {
    const OperationNumber operation = OperationNumber() + Number();
    const uint64_t offset = Number();
    const Range<uint64_t> range{offset % 65'536, offset % 65'536 + Number() % kDatagram};
    switch (UpTo(8)) {
      case 0: {
        const PacketNumber first = PacketNumber() + Number() % 100'000;
        const std::array<Range<PacketNumber>, 1> acked{{{first, first + 1 + Number() % 100'000}}};
        const wire::Feedback feedback{Number(), Number(), Number(), Number()};
        return wire::WriteAck(frames, acked, Duration(Number() >> 1), feedback);
      }
      case 1:
        return wire::WriteControl(frames, operation,
                                  {static_cast<wire::Control::Type>(1 + UpTo(9)),
                                   OperationNumber() + Number(), Number()});
      case 2:
        wire::WriteData(frames, input_.ConsumeBool() ? wire::AnswerTo(operation) : operation,
                        {offset, offset + range.size()});
        return static_cast<void>(frames.Extend(range.size()));
      case 3:
        return frames.PutBytes(
            std::as_bytes(std::span<const uint8_t>(input_.ConsumeBytes<uint8_t>(UpTo(64)))));
      case 8:
        return wire::WriteOutlet(frames, {static_cast<uint8_t>(Number())});
      case 6:
        return ForgeNotice(frames);
      case 7:
        return wire::WriteKeepAlive(frames, {std::chrono::milliseconds(Number() >> 32)});
      default:
        return ForgeMessage(frames, operation, range);
    }
  }

  void ForgeNotice(wire::Writer& frames) {
    wire::NoticeFrame notice{static_cast<uint32_t>(Number()), static_cast<uint32_t>(Number())};
    notice.locators.resize(UpTo(Address::kMaxLocators));
    for (Locator& locator : notice.locators) {
      const auto host = static_cast<uint8_t>(UpTo(3));
      if (host != 0) locator = LocatorOf(host, static_cast<uint8_t>(UpTo(2)));
    }
    wire::WriteNotice(frames, notice);
  }

  void ForgeMessage(wire::Writer& frames, OperationNumber operation, Range<uint64_t> range) {
    wire::MessageHeader header{.tag = UpTo(1),
                               .size = Number(),
                               .context = static_cast<Context>(UpTo(1)),
                               .sequence = (MessageNumber() + Number()).wire(),
                               .wants_match = input_.ConsumeBool(),
                               .rendezvous = input_.ConsumeBool()};
    if (input_.ConsumeBool()) {
      header.rma = {Number(),
                    header.size,
                    static_cast<wire::Rma::Verb>(1 + UpTo(4)),
                    static_cast<AtomicOp>(UpTo(12)),
                    static_cast<AtomicType>(UpTo(9)),
                    static_cast<wire::Verdict>(UpTo(8))};
      if (header.rma.verb == wire::Rma::Verb::kReply)
        header.tag = (OperationNumber() + Number()).value();
      else
        header.size = header.rma.payload_size();
    }
    if (header.rendezvous || (header.size < kDatagram && input_.ConsumeBool())) {
      wire::WriteWholeMessage(frames, operation, header);
      frames.Extend(header.rendezvous ? 0 : header.size);
    } else {
      wire::WriteMessageFragment(frames, operation, header, range);
      frames.Extend(range.size());
    }
  }

  FuzzedDataProvider& input_;
  Time now_{std::chrono::hours(1)};
  std::list<Buffer> buffers_;
  Regions regions_;
  Buffer memory_;  // Empty while it is not registered.
  std::array<Engine, 2> engines_{Engine(SettingsOf(1, regions_)), Engine(SettingsOf(2, regions_))};
  std::array<PeerId, 2> peers_{};
  wire::PacketHeader header_;
};

void Converse(FuzzedDataProvider& input) { Conversation(input).Run(); }

}  // namespace

}  // namespace holdfast

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  FuzzedDataProvider input(data, size);
  holdfast::Converse(input);
  return 0;
}
