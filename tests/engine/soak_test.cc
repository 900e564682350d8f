// Several endpoints exchange a seeded mix of messages under a seeded mix of faults.

#include <deque>
#include <set>

#include "absl/strings/str_cat.h"
#include "tests/support/simulated.h"

namespace holdfast {
namespace {

constexpr size_t kNodes = 3;
constexpr Context kContexts = 3;
constexpr std::byte kReleased{0xee};

class Soak {
 public:
  explicit Soak(uint64_t seed)
      : random_(seed),
        world_(seed, {.latency = Duration(1000 << random_.Below(12)),
                      .reports_sources = random_.Chance(0.5)}) {
    std::string faults;
    for (const auto& [name, most] : {std::pair{"loss", 31},
                                     {"duplicate", 20},
                                     {"reorder", 30},
                                     {"corrupt", 10},
                                     {"truncate", 5}}) {
      if (random_.Chance(0.7)) absl::StrAppend(&faults, name, "=", random_.Below(most), "% ");
    }
    if (random_.Chance(0.3)) absl::StrAppend(&faults, "jitter=", random_.Below(3000), "us");
    const size_t room = size_t{1} << (17 + random_.Below(6));
    for (size_t i = 0; i < kNodes; ++i) {
      nodes_.emplace_back(world_,
                          EndpointOptions{.limits = {.send_bytes = room, .unexpected_bytes = room},
                                          .faults = faults,
                                          .fault_seed = random_.Next()});
    }
  }

  // Returns the digest of the run, and adds its counters to `total`.
  uint64_t Run(Counters& total) {
    for (int step = 0; step < 250; ++step) {
      const Channel channel{random_.Below(kNodes), random_.Below(kNodes),
                            static_cast<Context>(random_.Below(kContexts))};
      for (uint64_t burst = random_.Below(3); burst > 0; --burst) Send(channel);
      for (uint64_t burst = random_.Below(3); burst > 0; --burst) Receive(channel);
      if (random_.Chance(0.3)) world_.RunFor(Duration(random_.Below(500'000)));
      Reap();
    }
    for (auto& [channel, counts] : counts_) {
      while (counts.sends < counts.receives) Send(channel);
      while (counts.receives < counts.sends) Receive(channel);
    }
    EXPECT_TRUE(world_.RunUntil([&] { return Reap() == 0; }, 1min))
        << outstanding_ << " never completed";
    for (Node& node : nodes_) {
      EXPECT_FALSE(Must(node->Probe({.ignore = kIgnoreWholeTag}))) << "a message came twice";
      Add(node->counters(), total);
    }
    world_.RunFor(5s);
    for (Node& node : nodes_) EXPECT_TRUE(Ok(node->Close()));
    for (const Operation& done : operations_) {
      EXPECT_TRUE(done.buffer == Buffer(done.buffer.size(), kReleased))
          << "written after completion";
    }
    return world_.network().digest();
  }

 private:
  struct Channel {
    size_t from;
    size_t to;
    Context context;
    friend auto operator<=>(const Channel&, const Channel&) = default;
  };
  struct Counts {
    uint64_t sends = 0;
    uint64_t receives = 0;
  };
  struct Operation {
    uint64_t name;
    Buffer buffer;
  };

  // The nth receive on a channel must get the nth send, whose name decides its size and bytes.
  static uint64_t NameOf(const Channel& channel, uint64_t nth) {
    return Mix(Mix(channel.from, channel.to), Mix(channel.context, nth));
  }
  static Buffer MessageNamed(uint64_t name) {
    return Pattern(Mix(name) % (200'000 >> name % 16), name);
  }

  void Send(const Channel& channel) {
    const uint64_t name = NameOf(channel, counts_[channel].sends++);
    Operation& send = operations_.emplace_back(Operation{name, MessageNamed(name)});
    Node& from = nodes_[channel.from];
    const SendOptions options{channel.context, name, std::nullopt,
                              static_cast<CompletionLevel>(random_.Below(3))};
    Must(from->PostSend(from.Add(nodes_[channel.to]), send.buffer, options, &send));
    ++outstanding_;
  }

  void Receive(const Channel& channel) {
    const uint64_t name = NameOf(channel, counts_[channel].receives++);
    Operation& receive =
        operations_.emplace_back(Operation{name, Buffer(MessageNamed(name).size())});
    Node& to = nodes_[channel.to];
    const Selector selector = random_.Chance(0.5) ? Selector{kAnyPeer, channel.context, name}
                                                  : Selector{to.Add(nodes_[channel.from]),
                                                             channel.context, 0, kIgnoreWholeTag};
    Must(to->PostReceive(receive.buffer, selector, &receive));
    ++outstanding_;
  }

  size_t Reap() {
    for (Node& node : nodes_) {
      for (Completion completion; node.queue.Read({&completion, 1}) == 1; --outstanding_) {
        Operation& operation = *static_cast<Operation*>(completion.user_data);
        EXPECT_TRUE(Ok(completion.status));
        EXPECT_EQ(completion.message.tag, operation.name) << "matched out of order";
        EXPECT_TRUE(operation.buffer == MessageNamed(operation.name));
        std::fill(operation.buffer.begin(), operation.buffer.end(), kReleased);
      }
    }
    return outstanding_;
  }

  static void Add(const Counters& counters, Counters& total) {
    total.resent += counters.resent;
    total.rejected += counters.rejected;
    total.duplicates += counters.duplicates;
    total.malformed += counters.malformed;
    total.messages_out_of_order += counters.messages_out_of_order;
    total.messages_unexpected += counters.messages_unexpected;
  }

  Random random_;
  sim::World world_;
  std::deque<Operation> operations_;
  std::deque<Node> nodes_;
  std::map<Channel, Counts> counts_;
  size_t outstanding_ = 0;
};

// --gtest_random_seed=N runs the Nth batch of seeds instead of the first.
TEST(Soak, EveryMessageArrivesIntactOnceAndInOrder) {
  constexpr uint64_t kSeeds = 100;
  const uint64_t first = kSeeds * GTEST_FLAG_GET(random_seed);
  Counters total;
  for (uint64_t seed = first; seed < first + kSeeds && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    Soak(seed).Run(total);
  }
  EXPECT_EQ(total.malformed, 0U);
  for (const uint64_t happened : {total.resent, total.rejected, total.duplicates,
                                  total.messages_out_of_order, total.messages_unexpected}) {
    EXPECT_GT(happened, 1000U);
  }
}

TEST(Soak, ASeedReplaysPacketForPacket) {
  Counters ignored;
  std::set<uint64_t> digests;
  for (uint64_t seed = 0; seed < 5; ++seed) {
    const uint64_t digest = Soak(seed).Run(ignored);
    EXPECT_EQ(Soak(seed).Run(ignored), digest);
    EXPECT_TRUE(digests.insert(digest).second);
  }
}

}  // namespace
}  // namespace holdfast
