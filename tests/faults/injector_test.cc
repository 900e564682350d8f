#include <algorithm>

#include "faults/parser.h"
#include "sim/network.h"
#include "tests/support/support.h"
#include "transports/injecting_transport.h"

namespace holdfast {

namespace {

constexpr size_t kCount = 10'000;

// Every datagram is from one peer, and of no kind.
class FromSelf final : public DatagramInspector {
 public:
  explicit FromSelf(Address self) : self_(std::move(self)) {}

  uint32_t Kinds(const Burst& /*burst*/, size_t /*index*/, bool /*outgoing*/) const override {
    return 0;
  }
  Address Peer(const Burst& /*burst*/, size_t /*index*/, bool /*outgoing*/) const override {
    return self_;
  }
  std::string Text(const Burst& /*burst*/, size_t /*index*/, bool /*outgoing*/) const override {
    return "";
  }

 private:
  Address self_;
};

// What comes out of an injector that is given kCount different datagrams, one every 10 us.
struct Passed {
  explicit Passed(const std::string& faults, uint64_t seed = 1, size_t size = 100,
                  Direction direction = Direction::kOut) {
    sim::Network network({.latency = {}, .bits_per_second = UINT64_MAX});
    const Address self{.locators = Must(Address::Resolve("10.0.0.1:1")).locators,
                       .host = "node1.example",
                       .rank = 1};
    const std::shared_ptr<Transport> port = Must(network.Open(
        self.locators[0], [] {}, "eth0"));
    const FaultRules rules = Must(ParseFaults(faults));
    tally = {.fired = std::vector<uint64_t>(rules.size())};
    const std::vector ports{port->properties()};
    FaultDice dice({rules, tally, self, ports, seed, Time()});
    const FromSelf inspector(self);
    InjectingTransport injector(port, dice, inspector, 0);

    for (Time now; sent.size() < kCount || injector.Deadline(now) != kNever; now += 10us) {
      if (sent.size() < kCount) {
        const Burst burst{self.locators[0], sent.emplace_back(Pattern(size, sent.size())), size};
        (direction == Direction::kOut ? injector : *port).Send({&burst, 1}, now);
      }
      injector.Send({}, now);
      for (int round = 0; round < 2; ++round) {
        network.DeliverDue(now);
        for (const TransportEvent& event : injector.Receive(now)) {
          for (size_t i = 0; i < event.burst.count(); ++i)
            got.emplace_back(event.burst[i].begin(), event.burst[i].end());
          last = now;
        }
      }
    }
  }

  // Counted from 1.
  std::vector<size_t> Missing() const {
    std::vector<size_t> missing;
    auto next = got.begin();
    for (size_t i = 0; i < sent.size(); ++i) {
      if (next != got.end() && *next == sent[i]) {
        ++next;
      } else {
        missing.push_back(i + 1);
      }
    }
    return missing;
  }

  std::vector<Buffer> sent;
  std::vector<Buffer> got;
  Time last;
  FaultTally tally;
};

TEST(Injector, InflictsEachFaultInEitherDirection) {
  for (const Direction direction : {Direction::kOut, Direction::kIn}) {
    const auto under = [&](const std::string& fault) {
      return Passed(fault + (direction == Direction::kIn ? " direction=in" : ""), 1, 100,
                    direction);
    };
    const Passed clean = under("loss=0");
    ASSERT_EQ(clean.got, clean.sent);
    const Passed lossy = under("loss=25%");
    EXPECT_NEAR(static_cast<double>(lossy.got.size()), 7500, 200);
    EXPECT_EQ(lossy.tally.injected.dropped, kCount - lossy.got.size());
    EXPECT_EQ(under("duplicate=100%").got.size(), 2 * kCount);
    EXPECT_EQ(under("delay=10ms").last, clean.last + 10ms);
    EXPECT_EQ(under("delay=10ms").got, clean.sent);
    EXPECT_TRUE(under("blackhole=99").got.empty());
    EXPECT_EQ(under("blackhole=100").got.size(), kCount);

    for (const char* shuffle : {"reorder=10%", "jitter=1ms"}) {
      std::vector<Buffer> got = under(shuffle).got;
      std::vector<Buffer> sent = clean.sent;
      EXPECT_NE(got, sent);
      std::sort(got.begin(), got.end());
      std::sort(sent.begin(), sent.end());
      EXPECT_EQ(got, sent);
    }
    for (const Buffer& cut : under("truncate=100%").got) ASSERT_LT(cut.size(), 100U);
    EXPECT_EQ(under("corrupt=100%").Missing().size(), kCount);
    const Passed swapped = under("swap=100%");
    EXPECT_NE(swapped.got.at(0), swapped.sent[0]);
    EXPECT_TRUE(
        std::is_permutation(swapped.got[0].begin(), swapped.got[0].end(), swapped.sent[0].begin()));
  }
}

TEST(Injector, ARateLimitQueuesAndThenDrops) {
  const Passed limited("rate=8mbit");  // A tenth of what is offered.
  EXPECT_NEAR(static_cast<double>(limited.got.size()), 2000, 5);
  EXPECT_NEAR(std::chrono::duration<double>(limited.last - Time()).count(), 0.2, 0.001);
}

TEST(Injector, LosesInBurstsOfTheLengthAndShareAsked) {
  const std::vector<size_t> missing = Passed("loss=20% burst=8").Missing();
  double runs = 1;
  for (size_t i = 1; i < missing.size(); ++i) runs += missing[i] != missing[i - 1] + 1 ? 1 : 0;
  EXPECT_NEAR(static_cast<double>(missing.size()), 2000, 400);
  EXPECT_NEAR(static_cast<double>(missing.size()) / runs, 8, 1.5);
}

TEST(Injector, DecisionsDependOnTheSeedAlone) {
  EXPECT_EQ(Passed("loss=20%", 1, 100).Missing(), Passed("loss=20%", 1, 1400).Missing());
  EXPECT_NE(Passed("loss=20%", 1).Missing(), Passed("loss=20%", 2).Missing());
}

TEST(Injector, HeedsEachCondition) {
  using Numbers = std::vector<size_t>;
  EXPECT_EQ(Passed("drop packet=3-4 every=5000").Missing(), (Numbers{3, 4, 5003, 5004}));
  EXPECT_EQ(Passed("drop at=1ms for=20us every=50ms").Missing(), (Numbers{101, 102, 5101, 5102}));
  EXPECT_EQ(Passed("drop at=1ms packet=2").Missing(), Numbers{102});
  for (const char* met : {"rank=0-1", "host=NODE1", "host=*.example", "peer=1", "peer=10.0.*",
                          "rail=eth*", "rail=0"}) {
    EXPECT_EQ(Passed(std::string("drop packet=1 ") + met).Missing(), Numbers{1}) << met;
  }
  for (const char* unmet : {"rank=2", "host=node", "rank=1 host=other", "peer=0", "peer=10.0.0.10",
                            "rail=1", "kind=ack"}) {
    EXPECT_EQ(Passed(std::string("drop ") + unmet).tally.fired[0], 0U) << unmet;
  }
}

}  // namespace

}  // namespace holdfast
