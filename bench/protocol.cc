// The parts that every datagram passes, each at its usual size and at ten times that.

#include <array>
#include <vector>

#include "base/random.h"
#include "benchmark/benchmark.h"
#include "engine/engine.h"
#include "reliability/sent_packets.h"
#include "seq/sequence_tracker.h"
#include "wire/checksum.h"

namespace holdfast {
namespace {

constexpr size_t kDatagram = 1472;

void Checksum(benchmark::State& state) {
  const std::vector<std::byte> bytes(state.range(0));
  while (state.KeepRunning()) benchmark::DoNotOptimize(wire::Hash(bytes));
  state.SetBytesProcessed(state.iterations() * state.range(0));
}
BENCHMARK(Checksum)->ArgName("bytes")->Arg(kDatagram)->Arg(10 * kDatagram);

// A round of packets, of which every twentieth comes only after all the others.
void Tracker(benchmark::State& state) {
  SequenceTracker tracker;
  const uint64_t packets = 20 * state.range(0);
  for (PacketNumber first; state.KeepRunningBatch(packets); first = first + packets) {
    for (const bool late : {false, true}) {
      for (uint64_t i = 0; i < packets; i += late ? 20 : 1) {
        if ((i % 20 == 0) == late && tracker.Classify(first + i) == SequenceTracker::Arrival::kNew)
          tracker.Record(first + i);
      }
    }
  }
}
BENCHMARK(Tracker)->ArgName("gaps")->Arg(20)->Arg(200);

struct Owner final : SentRangeOwner {
  void OnAcked(const SentRange& sent_range) override { benchmark::DoNotOptimize(sent_range); }
  void OnLost(const SentRange& sent_range) override { benchmark::DoNotOptimize(sent_range); }
};

// A window of packets is recorded, and then acked but for every twentieth. The time is a packet's.
void Acks(benchmark::State& state) {
  const uint64_t packets = state.range(0);
  std::vector<wire::AckFrame::Run> runs(packets / 20, {1, 19});
  runs.front().missing = 0;
  SentPackets sent;
  Owner owner;
  for (Time now; state.KeepRunningBatch(packets); now += std::chrono::microseconds(100)) {
    for (uint64_t i = 0; i < packets; ++i)
      sent.Add({SentRange::Kind::kBulk, {}, {i * 1433, (i + 1) * 1433}}, kDatagram, now);
    benchmark::DoNotOptimize(sent.OnAck({(sent.next_number() - 1).wire(), {}, runs}, now, owner));
    sent.DetectLosses(now, {}, owner);
  }
}
BENCHMARK(Acks)->ArgName("in_flight")->Arg(400)->Arg(4000);

// Two engines, with nothing between them but a function call.
class Engines final : CompletionSink {
 public:
  explicit Engines(bool encrypt)
      : engines_{Engine(SettingsOf(1, encrypt)), Engine(SettingsOf(2, encrypt))} {}

  // Ends the connection, and makes a new one.
  void Reconnect() {
    Check(engines_[0].RemovePeer(peer_).ok(), "the peer was known");
    peer_ = *engines_[0].AddPeer(engines_[1].address());
    Transfer({}, 1);
  }

  void Transfer(std::span<std::byte> buffer, size_t count) {
    for (size_t i = 0; i < count; ++i) {
      const bool posted =
          engines_[1].Receive(Selector{}, ReceiveBuffers(buffer), {this}).ok() &&
          engines_[0]
              .Send(peer_, buffer, {.level = CompletionLevel::kAcknowledged}, {this}, now_)
              .ok();
      Check(posted, "a benchmark stays within the limits");
    }
    for (completions_ = 0; completions_ < 2 * count; now_ += std::chrono::microseconds(5)) {
      for (const size_t side : {0, 1}) Carry(engines_[side], engines_[1 - side]);
    }
  }

 private:
  static EngineSettings SettingsOf(uint8_t host, bool encrypt) {
    const std::array<uint8_t, 6> address{10, 0, 0, host, 0, 7};
    return {
        .identity = {.random = Random(host),
                     .interfaces = {{{.locator = *Locator::From(Locator::Kind::kIpv4,
                                                                std::as_bytes(std::span(address))),
                                      .max_datagram = kDatagram,
                                      .receive_buffer = 4 << 20}}},
                     .encrypt = encrypt}};
  }

  void Carry(Engine& from, Engine& to) const {
    from.Poll(now_);
    from.Flush(now_);
    for (const Burst& burst : from.outboxes()[0].bursts())
      to.OnTransportEvent(0, {{{}, burst.bytes, burst.stride}}, now_);
    from.outboxes()[0].Consume(SIZE_MAX);
  }

  void Deliver(Completion&& /*completion*/) override { ++completions_; }
  size_t unread() const override { return 0; }

  std::array<Engine, 2> engines_;
  PeerId peer_ = *engines_[0].AddPeer(engines_[1].address());
  Time now_{std::chrono::hours(1)};
  size_t completions_ = 0;
};

// The time is one message's, at both ends.
void EngineWithoutIo(benchmark::State& state) {
  Engines engines(/*encrypt=*/state.range(2) != 0);
  std::vector<std::byte> buffer(state.range(0));
  while (state.KeepRunningBatch(state.range(1))) engines.Transfer(buffer, state.range(1));
  state.SetBytesProcessed(state.iterations() * state.range(0));
}
BENCHMARK(EngineWithoutIo)
    ->ArgNames({"bytes", "window", "encrypt"})
    ->ArgsProduct({{8}, {64, 640}, {0, 1}})
    ->ArgsProduct({{1 << 20, 10 << 20}, {1}, {0, 1}});

// The time is that of both ends, with the connection's first message and its reset.
void Handshake(benchmark::State& state) {
  Engines engines(/*encrypt=*/state.range(0) != 0);
  while (state.KeepRunning()) engines.Reconnect();
}
BENCHMARK(Handshake)->ArgName("encrypt")->Arg(0)->Arg(1)->Iterations(10'000);

}  // namespace
}  // namespace holdfast
