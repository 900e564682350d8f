// Several rails, their failures and their datagram sizes, in virtual time.

#include <array>
#include <deque>
#include <map>

#include "tests/support/simulated.h"
#include "transports/ip.h"

namespace holdfast {
namespace {

using Datagram = sim::Network::Datagram;
using Addresses = std::vector<std::string>;

constexpr uint64_t kRate = 200'000'000;
constexpr SendOptions kAcked{.level = CompletionLevel::kAcknowledged};

// Rail r is the subnet 10.r.0.0/16.
int RailOf(const Datagram& datagram) { return static_cast<int>(datagram.to.bytes()[1]); }
int HostOf(const Locator& locator) { return static_cast<int>(locator.bytes()[3]); }
uint16_t PortOf(const Locator& locator) { return SocketAddress::From(locator).port(); }

// A stream from `a` to `b` that checks every message.
class Link {
 public:
  struct Figures {
    double share_of_one_rail = 0;  // Payload delivered, over what kRate could carry.
    Duration longest_stall{};
    std::map<int, double> carried;  // Each rail's share of the large datagrams that passed.
  };

  explicit Link(const sim::NetworkOptions& network = {.bits_per_second = kRate},
                const Addresses& of_a = {"10.0.0.1", "10.1.0.1"},
                const Addresses& of_b = {"10.0.0.2", "10.1.0.2"},
                const EndpointOptions& options = {})
      : world(1, network),
        a(world.AddHost(of_a), options),
        b(world.AddHost(of_b), options),
        peer(Must(a->AddPeer(Must(Address::FromBytes(b->address().ToBytes()))))) {
    world.network().SetFilter([this](Datagram& datagram) {
      if (fault && !fault(datagram)) return false;
      if (datagram.bytes.size() > 400) ++carried_[RailOf(datagram)];
      largest = std::max(largest, datagram.bytes.size());
      return true;
    });
  }
  ~Link() { world.network().SetFilter(nullptr); }

  Figures Run(Duration duration, size_t size = 100'000, size_t window = 8) {
    carried_.clear();
    largest = 0;
    Figures figures;
    const Time began = world.now();
    size_t bytes = 0;
    for (Time last = began; world.now() - began < duration; last = world.now()) {
      while (under_way_.size() < window) {
        Message& next = under_way_.emplace_back(Message{Pattern(size, ++sent_), Buffer(size)});
        next.receive = b->StartReceive(next.got);
        next.send = a->StartSend(peer, next.sent, kAcked);
      }
      Message& oldest = under_way_.front();
      Check(oldest.receive->WaitFor(5min).value().status.ok() && oldest.got == oldest.sent &&
                oldest.send->Wait().status.ok(),
            "a message arrives intact");
      bytes += oldest.got.size();
      under_way_.pop_front();
      figures.longest_stall = std::max(figures.longest_stall, world.now() - last);
    }
    figures.share_of_one_rail = 8.0 * static_cast<double>(bytes) / kRate /
                                std::chrono::duration<double>(world.now() - began).count();
    double total = 0;
    for (const auto& [rail, count] : carried_) total += count;
    for (const auto& [rail, count] : carried_) figures.carried[rail] = count / total;
    return figures;
  }

  void Cut(int rail) {
    fault = [rail](const Datagram& datagram) { return RailOf(datagram) != rail; };
  }
  void CutAllFor(Duration outage) {
    fault = [this, heals = world.now() + outage](const Datagram&) { return world.now() >= heals; };
  }

  size_t Logged(const std::string& part) const {
    return std::count_if(world.log().begin(), world.log().end(), [&](const std::string& line) {
      return line.find(part) != std::string::npos;
    });
  }

  sim::World world;
  Node a;
  Node b;
  PeerId peer;
  sim::Network::Filter fault;
  size_t largest = 0;

 private:
  struct Message {
    Buffer sent;
    Buffer got;
    std::optional<Request> send;
    std::optional<Request> receive;
  };

  std::deque<Message> under_way_;
  std::map<int, double> carried_;
  uint64_t sent_ = 0;
};

Link OneRail(const sim::NetworkOptions& network = {.bits_per_second = kRate},
             const EndpointOptions& options = {}) {
  return Link(network, {"10.0.0.1"}, {"10.0.0.2"}, options);
}

TEST(Rails, EachCarriesWhatItDeliversAndAHealthyPairLogsNothing) {
  Link link;
  link.world.network().SetRate(link.b->address().locators[1], 2 * kRate);
  Link::Figures figures = link.Run(500ms);
  EXPECT_GT(figures.share_of_one_rail, 0.9 * 3 * 0.94);
  EXPECT_NEAR(figures.carried[1], 0.67, 0.05);
  EXPECT_TRUE(link.world.log().empty()) << link.world.log().front();
  link.Run(1ns, 0, 1);
  link.world.RunFor(1s);
  const uint64_t digest = link.world.network().digest();
  link.world.RunFor(1h);
  EXPECT_EQ(link.world.network().digest(), digest) << "idle rails cost no traffic";
}

TEST(Rails, EqualOnesShareEvenWhatOneCouldCarry) {
  Link link({.latency = 5us, .bits_per_second = 100'000'000'000});
  EXPECT_NEAR(link.Run(20ms, 30'000, 1).carried[0], 0.5, 0.1);
}

TEST(Rails, OneThatWasSlowForAWhileGetsItsShareBack) {
  Link link({.bits_per_second = 10 * kRate});
  const Locator slow = link.b->address().locators[1];
  link.world.network().SetRate(slow, kRate / 100);
  link.Run(100ms, 30'000, 1);
  link.world.network().SetRate(slow, 10 * kRate);
  link.Run(1s, 30'000, 1);
  EXPECT_NEAR(link.Run(50ms, 30'000, 1).carried[1], 0.5, 0.15);
}

TEST(Rails, ASlowOrLossyOneMakesNothingSlower) {
  for (const auto& [size, window] :
       {std::pair<size_t, size_t>{8, 1}, {30'000, 1}, {500'000, 1}, {100'000, 8}}) {
    const double alone = OneRail().Run(300ms, size, window).share_of_one_rail;
    for (const int bad : {0, 1}) {
      Link slow;
      for (Node* node : {&slow.a, &slow.b})
        slow.world.network().SetRate((*node)->address().locators[bad], kRate / 100);
      EXPECT_GT(slow.Run(size == 8 ? 300ms : 2s, size, window).share_of_one_rail, 0.95 * alone)
          << size << " " << bad;
      Link lossy;
      lossy.fault = [bad, random = Random(1)](Datagram& d) mutable {
        return RailOf(d) != bad || random.Chance(0.7);
      };
      EXPECT_GT(lossy.Run(300ms, size, window).share_of_one_rail, 0.95 * alone)
          << size << " " << bad;
    }
  }
}

TEST(Rails, OneThatFailsIsLeftAndReturnedToHoweverItFails) {
  for (const int rail : {0, 1}) {
    const std::map<std::string, sim::Network::Filter> faults = {
        {"cut", [=](Datagram& d) { return RailOf(d) != rail; }},
        {"cut forwards", [=](Datagram& d) { return RailOf(d) != rail || HostOf(d.to) == 1; }},
        {"cut backwards", [=](Datagram& d) { return RailOf(d) != rail || HostOf(d.to) == 2; }},
        {"damages all",
         [=](Datagram& d) { return RailOf(d) != rail || (d.bytes[9] ^= std::byte{1}, true); }},
        {"passes only probes",
         [=](Datagram& d) { return RailOf(d) != rail || d.bytes.size() < 300; }}};
    for (const auto& [name, fault] : faults) {
      SCOPED_TRACE(name + " " + std::to_string(rail));
      Link link;
      link.Run(100ms);
      link.fault = fault;
      const Link::Figures broken = link.Run(1s);
      EXPECT_LT(broken.longest_stall, 25ms);
      EXPECT_GT(broken.share_of_one_rail, 0.85);
      const std::string which =
          "host0 at 10.0.0.1:40000: the rail from rail" + std::to_string(rail) + " to peer host1";
      EXPECT_EQ(link.Logged(which), 1U);
      EXPECT_EQ(link.Logged("dropped a corrupt datagram on rail") > 0, name == "damages all");
      link.fault = nullptr;
      link.Run(1s);
      EXPECT_NEAR(link.Run(100ms).carried[rail], 0.5, 0.1);
      EXPECT_GE(link.Logged("is back in use"), 1U);
    }
  }
}

TEST(Rails, TheFirstMayBeDeadBeforeFirstContact) {
  Link link;
  link.Cut(0);
  EXPECT_LT(link.Run(2s).longest_stall, 50ms);
  link.fault = nullptr;
  link.Run(1200ms);
  EXPECT_NEAR(link.Run(100ms).carried[0], 0.5, 0.1);
}

TEST(Rails, AHealedOneIsUsedAtOnceIfItIsTheOnlyOneLeft) {
  Link link;
  link.Run(50ms);
  for (int round = 0; round < 6; ++round) {
    link.Cut(round % 2);
    EXPECT_LT(link.Run(300ms).longest_stall, 25ms) << round;
  }
}

TEST(Rails, AFlappingOneIsNotReturnedToAtEveryFlicker) {
  Link link;
  link.Run(50ms);
  link.fault = [&](Datagram& d) {
    return RailOf(d) == 0 || link.world.now().time_since_epoch() % 800ms < 400ms;
  };
  EXPECT_LT(link.Run(5s).longest_stall, 25ms);
  EXPECT_LE(link.Logged("host0 at 10.0.0.1:40000: the rail"), 4U);
}

TEST(Rails, InterfacesThatLeadNowhereDoNoHarm) {
  // 10.8 is routed to nothing, and on 10.9 a stranger has the peer's address and port.
  Link link({.bits_per_second = kRate}, {"10.7.0.1", "10.9.0.1", "10.0.0.1"},
            {"10.8.0.2", "10.9.0.2", "10.0.0.2"});
  const Node stranger(link.world.AddHost({"10.9.0.3"}));
  link.fault = [stranger = stranger.locator(),
                taken_for = link.b->address().locators[1]](Datagram& d) {
    if (RailOf(d) != 9) return d.from.bytes()[1] == d.to.bytes()[1];
    if (HostOf(d.from) == 2) return false;
    if (d.to == taken_for) d.to = stranger;
    if (d.from == stranger) d.from = taken_for;
    return true;
  };
  const Link::Figures figures = link.Run(2s);
  EXPECT_GT(figures.share_of_one_rail, 0.9);
  EXPECT_GT(stranger.endpoint.counters().stray, 0U);
  EXPECT_TRUE(link.world.log().empty()) << link.world.log().front();
}

TEST(Rails, InterfacesOnOneSubnetPairUpAndCrossOverIfTheyMust) {
  Link link({.bits_per_second = kRate}, {"10.0.0.1", "10.0.0.3"}, {"10.0.0.2", "10.0.0.4"});
  EXPECT_GT(link.Run(200ms).share_of_one_rail, 1.8);
  link.fault = [](Datagram& d) {
    return HostOf(d.from) + HostOf(d.to) == 5 && HostOf(d.from) % 3 != 1;
  };
  EXPECT_LT(link.Run(500ms).longest_stall, 100ms);
}

TEST(Outlets, AStalledFlowTriesOtherSourcePortsAndComesHomeLater) {
  for (const bool forwards : {true, false}) {
    Link link = OneRail();
    link.Run(50ms);
    link.fault = [=](Datagram& d) {
      return (HostOf(d.to) == 2) != forwards || std::max(PortOf(d.from), PortOf(d.to)) > 42000;
    };
    EXPECT_LT(link.Run(1s).longest_stall, 300ms);
    EXPECT_GT(link.Run(500ms).share_of_one_rail, 0.9);
    link.fault = nullptr;
    link.Run(1s);
    link.fault = [](Datagram& d) { return PortOf(d.from) == 40000 && PortOf(d.to) == 40000; };
    EXPECT_LT(link.Run(100ms).longest_stall, 10ms);
  }
}

TEST(Outlets, AcksLeaveASourcePortThatIsBlockedWhateverItsDestination) {
  for (const int host : {1, 2}) {
    Link link = OneRail();
    link.Run(50ms);
    link.fault = [=](Datagram& d) { return HostOf(d.from) != host || PortOf(d.from) != 40000; };
    EXPECT_LT(link.Run(2s, 1000).longest_stall, 300ms) << host;
    EXPECT_GT(link.Run(1s).share_of_one_rail, 0.8) << host;
  }
}

TEST(Outlets, FirstContactTriesThemToo) {
  Link link = OneRail();
  link.fault = [](Datagram& d) { return PortOf(d.from) != PortOf(d.to); };
  EXPECT_LT(link.Run(1s).longest_stall, 600ms);
}

TEST(PathMtu, JumboFramesAreFoundInSilence) {
  Link link = OneRail({.bits_per_second = kRate, .max_datagram = 9000});
  link.fault = [](Datagram& d) { return d.bytes.size() <= 7777; };
  link.Run(500ms);
  link.Run(100ms);
  EXPECT_EQ(link.largest, 7777U);
  EXPECT_TRUE(link.world.log().empty()) << link.world.log().front();
}

TEST(PathMtu, ShrinksIntoABlackHoleAndGrowsAgain) {
  for (const auto& [hole, size] :
       {std::pair<size_t, size_t>{1258, 100'000}, {1258, 200}, {548, 100'000}, {548, 1000}}) {
    SCOPED_TRACE(std::to_string(hole) + " " + std::to_string(size));
    Link link = OneRail();
    link.Run(50ms, size, 32);
    link.fault = [hole = hole](Datagram& d) { return d.bytes.size() <= hole; };
    EXPECT_LT(link.Run(500ms, size, 32).longest_stall, 100ms);
    link.Run(200ms);
    EXPECT_EQ(link.Logged("datagrams of up to " + std::to_string(hole)), 1U);
    link.fault = nullptr;
    link.world.RunFor(6s);
    link.Run(100ms);
    EXPECT_EQ(link.Logged("datagrams of up to 1472"), 1U);
  }
}

TEST(PathMtu, ARailThatIsNarrowerThanWasThoughtComesIntoUse) {
  for (const bool worked_before : {false, true}) {
    Link link;
    if (worked_before) {
      link.Run(50ms);
      link.Cut(1);
      link.Run(300ms);
    }
    link.fault = [](Datagram& d) { return RailOf(d) == 0 || d.bytes.size() <= 1000; };
    link.Run(1s);
    EXPECT_NEAR(link.Run(200ms).carried[1], 0.55, 0.15);
  }
}

TEST(PathMtu, ASearchDoesNotKeepABoundFromAFaultThatHasPassed) {
  for (const Duration lasts : {20ms, 50ms, 100ms, 200ms}) {
    Link link = OneRail();
    link.Run(50ms);
    link.fault = [&, heals = link.world.now() + lasts](Datagram& d) {
      return d.bytes.size() < 300 || link.world.now() > heals;
    };
    link.Run(lasts + 500ms);
    link.Run(50ms);
    EXPECT_EQ(link.largest, 1472U);
  }
}

TEST(PathMtu, RandomLossDoesNotShrinkIt) {
  Link link = OneRail({.bits_per_second = kRate}, WithFaults("loss=30%"));
  link.Run(2s, 1400, 1);
  link.Run(100ms);
  EXPECT_EQ(link.largest, 1472U);
  EXPECT_EQ(link.Logged("MTU"), 0U);
}

TEST(PathMtu, APathThatPassesOnlyProbesEndsAtTheTimeout) {
  Pair pair({.peer_timeout = 5s});
  pair.world.network().SetFilter([](Datagram& d) { return d.bytes.size() < 300; });
  const Buffer message(1000);
  EXPECT_TRUE(Is(pair.a->StartSend(pair.a_to_b, message, kAcked).WaitFor(10s).value().status,
                 StatusCode::kPeerLost, "only the smallest datagrams"));
}

TEST(PathMtu, LossesOfMixedSizesShrinkIt) {
  for (const size_t hole : {512, 639, 1000, 1100, 1300}) {
    SCOPED_TRACE(hole);
    Link link = OneRail({.latency = 1us, .bits_per_second = 100'000'000});
    link.Run(1ms, 8, 1);
    link.fault = [=](Datagram& d) { return d.bytes.size() <= hole; };
    const Buffer whole(1024);
    for (int i = 0; i < 41; ++i) Succeeds(link.a->Send(link.peer, whole, {.context = 1}));
    const Buffer message(25'000);
    Buffer got(message.size());
    const Request receive = link.b->StartReceive(got);
    ASSERT_TRUE(link.a->StartSend(link.peer, message, kAcked).WaitFor(200ms));
    EXPECT_LT(link.a->counters().resent, 500U);
  }
}

TEST(PathMtu, PacketsThatJustFitDoNotHideABlackHole) {
  Link link = OneRail();
  link.Run(50ms, 30'000, 1);
  link.fault = [](Datagram& d) { return d.bytes.size() <= 700; };
  const Buffer too_large(680);
  Request send = link.a->StartSend(link.peer, too_large, {.context = 1, .level = kAcked.level});
  link.Run(20ms, 640, 1);
  EXPECT_TRUE(send.WaitFor({}));
}

// Sends `count` messages while a rule drops them, or what they need, for a second.
void ExpectBackOff(const std::string& kind, size_t size, size_t count, size_t rails, bool shared) {
  SCOPED_TRACE(testing::Message() << count << " of " << size << " bytes without " << kind << " on "
                                  << rails << (shared ? " rails and shared memory" : " rails"));
  std::array<Addresses, 2> addresses;
  for (size_t rail = 0; rail < rails; ++rail) {
    for (const size_t host : {0, 1}) addresses[host].push_back(sim::World::AddressOf(host, rail));
  }
  Link link({.shared_memory = shared}, addresses[0], addresses[1],
            WithFaults("drop kind=" + kind + " for=1s"));
  const Buffer message = Pattern(size, 1);
  Buffer got(size);
  std::deque<Request> requests;
  for (size_t i = 0; i < count; ++i) {
    requests.push_back(link.b->StartReceive(got));
    requests.push_back(link.a->StartSend(link.peer, message, kAcked));
  }
  link.world.RunFor(990ms);
  const Counters a = link.a->counters();
  const Counters b = link.b->counters();
  EXPECT_GT(a.injected.dropped + b.injected.dropped, 20U);
  EXPECT_LT(a.resent + b.resent, 1000U);
  EXPECT_LT(a.sent + b.sent, 2000U);
  for (Request& request : requests) ASSERT_TRUE(Ok(request.Wait().status));
  EXPECT_EQ(got, message);
  EXPECT_LT(link.world.elapsed(), 1150ms);
}

TEST(Resends, BackOffWhileProbesPassAndResumeSoonAfter) {
  struct Load {
    const char* kind;
    size_t size;
    size_t count;
  };
  for (const Load& load : {Load{"message", 28, 1},
                           {"message", 28, 2000},
                           {"message", 30'000, 8},
                           {"bulk", 1'000'000, 1},
                           {"control", 100'000, 1}}) {
    for (const size_t rails : {1, 2, 3}) {
      for (const bool shared : {false, true})
        ExpectBackOff(load.kind, load.size, load.count, rails, shared);
    }
  }
}

TEST(Resends, OfOneKindNeitherSlowAnotherNorAreHastenedByIt) {
  const auto run = [](const std::string& faults) {
    Link link = OneRail({.latency = 100us}, WithFaults(faults));
    Buffer bulk(1'000'000);
    const Request send = link.a->StartSend(link.peer, bulk, {.context = 1});
    const Request receive = link.b->StartReceive(bulk, {.context = 1});
    const double share = link.Run(1s, 8, 1).share_of_one_rail;
    EXPECT_LT(link.a->counters().resent, 1000U);
    return share;
  };
  EXPECT_GT(run("drop kind=bulk"), 0.9 * run(""));
}

TEST(Outages, OfEveryRailAreOutlivedAndLogged) {
  for (const auto& [outage, resumes] : {std::pair<Duration, Duration>{2s, 130ms}, {3min, 500ms}}) {
    Link link;
    link.Run(50ms);
    link.CutAllFor(outage);
    EXPECT_LT(link.Run(outage + 1s).longest_stall, outage + resumes);
    EXPECT_EQ(link.Logged("peer host1 at 10.0.0.2:40000 has been silent for 8s"),
              outage > 8s ? 1U : 0U);
    EXPECT_NEAR(link.Run(100ms).carried[0], 0.5, 0.1);
  }
}

TEST(Outages, APausedPeerOrJobCostsNoRail) {
  Link link({.bits_per_second = kRate}, {"10.0.0.1", "10.1.0.1"}, {"10.0.0.2", "10.1.0.2"},
            {.peer_timeout = 1min});
  for (const auto& [hosts, pause] : {std::pair<size_t, Duration>{1, 30s}, {2, 1h}}) {
    link.Run(50ms);
    for (size_t host = 0; host < hosts; ++host) link.world.Pause(host, pause);
    link.world.RunFor(pause);

    EXPECT_GT(link.Run(200ms).share_of_one_rail, 1.7);
  }
  EXPECT_EQ(link.Logged("the rail"), 0U);
}

TEST(Outages, AKilledPeerIsReportedWhetherOrNotARailWasLeft) {
  for (const bool cut : {false, true}) {
    Link link;
    link.Run(50ms);
    if (cut) link.Cut(0);
    link.Run(200ms);
    for (const Locator& locator : link.b->address().locators) link.world.network().Unplug(locator);
    EXPECT_TRUE(Is(link.a->StartReceive({}, {link.peer}).WaitFor(2s).value().status,
                   StatusCode::kPeerLost, "is gone"));
  }
}

TEST(Outages, APeerThatNeverAnswersIsLoggedWithWhatWasTried) {
  Link link;
  link.CutAllFor(1h);
  EXPECT_TRUE(Ok(link.a->Watch(link.peer)));
  link.world.RunFor(10s);
  EXPECT_EQ(link.Logged(
                "peer host1 at 10.0.0.2:40000 has not answered in 8s; still trying UDP from rail0 "
                "10.0.0.1:40000 to 10.0.0.2:40000 (no answer), from rail1 10.1.0.1:40000 to "
                "10.1.0.2:40000 (no answer)"),
            1U);
}

TEST(Outages, AHostThatIsOffSlowsNoOther) {
  Link link = OneRail({.bits_per_second = kRate, .reports_closed_ports = false});
  EXPECT_TRUE(Ok(link.a->TrySend(
      Must(link.a->AddPeer({7, Must(Address::Resolve("10.0.0.9:1")).locators})), {})));
  EXPECT_GT(link.Run(500ms).share_of_one_rail, 0.92);
}

TEST(Limits, ALastingStallIsLoggedWithTheLimitsName) {
  for (const auto& [size, name] :
       {std::pair<size_t, std::string>{8, "unexpected_messages"}, {60'000, "unexpected_bytes"}}) {
    Link link = OneRail({}, {.limits = {.unexpected_bytes = 1 << 20, .unexpected_messages = 1000}});
    const Buffer message(size);
    for (size_t i = 0; i < (size == 8 ? 5000 : 50); ++i)
      ASSERT_TRUE(Ok(link.a->TrySend(link.peer, message)));
    link.world.RunFor(5s);
    EXPECT_TRUE(link.world.log().empty());
    link.world.RunFor(1min);
    EXPECT_EQ(link.Logged("at its limit " + name), 1U);
  }
}

}  // namespace
}  // namespace holdfast
