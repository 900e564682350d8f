// Many senders to one receiver, which says whose turn it is. In virtual time.

#include <deque>
#include <numeric>

#include "tests/support/simulated.h"

namespace holdfast {
namespace {

constexpr uint64_t kGigabit = 1'000'000'000;

// Each sender has one message for the receiver.
class Gather {
 public:
  explicit Gather(const sim::NetworkOptions& network) : world(1, network), sink(world) {}
  ~Gather() {
    for (size_t host = 0; host < world.hosts(); ++host) world.Kill(host);
  }

  const Node& Add(size_t size) {
    Node& node = nodes_.emplace_back(world);
    const std::span message = std::span(buffer_).first(size);
    sends_.push_back(node->StartSend(node.Add(sink), message));
    receives_.push_back(sink->StartReceive(message, {sink.Add(node)}));
    ends_.push_back(kForever);
    return node;
  }

  // Until `count` messages have arrived. Returns when each did, from the start.
  const std::vector<Duration>& RunUntil(size_t count) {
    while (static_cast<size_t>(std::ranges::count(ends_, kForever)) > ends_.size() - count &&
           world.elapsed() < 10s) {
      world.RunFor(200us);
      for (size_t index = 0; index < ends_.size(); ++index) {
        if (ends_[index] == kForever && receives_[index].WaitFor({}))
          ends_[index] = world.elapsed();
      }
    }
    return ends_;
  }

  sim::World world;
  Node sink;

 private:
  Buffer buffer_ = Buffer(4'000'000);
  std::deque<Node> nodes_;
  std::vector<Request> sends_;
  std::vector<Request> receives_;
  std::vector<Duration> ends_;
};

// With its framing.
Duration TimeFor(double bytes, uint64_t bits_per_second) {
  return Duration(static_cast<int64_t>(bytes * 8e9 / 0.946 / static_cast<double>(bits_per_second)));
}
double Ratio(Duration part, Duration whole) { return std::chrono::duration<double>(part) / whole; }

TEST(Incast, EqualMessagesArriveOneAfterAnotherAndTheLastNoLater) {
  Gather gather({.bits_per_second = 10 * kGigabit});
  for (int sender = 0; sender < 48; ++sender) gather.Add(2'000'000);
  const std::vector<Duration> ends = gather.RunUntil(48);
  const Duration least = TimeFor(48 * 2e6, 10 * kGigabit);
  EXPECT_LT(Ratio(std::ranges::max(ends), least), 1.05);
  // If all went together, this would be 1.
  EXPECT_LT(Ratio(std::reduce(ends.begin(), ends.end()) / 48, least), 0.75);
}

TEST(Incast, AShorterMessageGoesAheadOfACrowd) {
  Gather gather({.bits_per_second = 10 * kGigabit});
  for (int sender = 0; sender < 48; ++sender) gather.Add(4'000'000);
  gather.world.RunFor(5ms);
  gather.Add(500'000);
  // An equal share would take 49 times as long as the message alone.
  EXPECT_LT(Ratio(gather.RunUntil(1).back() - 5ms, TimeFor(5e5, 10 * kGigabit)), 25);
}

TEST(Incast, SendersThatHaveStoppedHoldNobodyUp) {
  Gather gather(
      {.bits_per_second = 10 * kGigabit, .receive_buffer = 200'000, .time_per_datagram = 4us});
  for (int sender = 0; sender < 40; ++sender) gather.Add(1'000'000);
  gather.world.RunFor(3ms);
  for (size_t host = 1; host <= 40; ++host) gather.world.Kill(host);
  for (int sender = 0; sender < 4; ++sender) gather.Add(4'000'000);
  const std::vector<Duration> ends = gather.RunUntil(4);
  const Duration least = 4 * 4'000'000 / 1433 * Duration(4us);
  EXPECT_LT(Ratio(std::ranges::max(std::span(ends).last(4)) - 3ms, least), 1.15);
}

TEST(Incast, SendersThatWaitUseWhatThoseAheadCannot) {
  for (const Duration latency : {Duration(10us), Duration(200us)}) {
    Gather gather(
        {.latency = latency, .bits_per_second = 10 * kGigabit, .spines = 1, .hosts_per_leaf = 64});
    for (int sender = 0; sender < 8; ++sender)
      gather.world.network().SetRate(gather.Add(500'000).locator(), kGigabit / 20);
    for (int sender = 0; sender < 16; ++sender) gather.Add(4'000'000);
    const Duration last = std::ranges::max(std::span(gather.RunUntil(24)).last(16));
    EXPECT_LT(Ratio(last - 30 * latency, TimeFor(16 * 4e6, 10 * kGigabit)), 1.1) << latency.count();
  }
}

}  // namespace
}  // namespace holdfast
