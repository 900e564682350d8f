// Checks of simulated hosts, in virtual time.

#include <deque>

#include "absl/strings/str_cat.h"
#include "base/subnet.h"
#include "check/judge.h"
#include "check/prober.h"
#include "gmock/gmock.h"
#include "sim/network.h"
#include "tests/support/support.h"
#include "transports/ip.h"

namespace holdfast::check {
namespace {

using sim::Network;
using testing::ElementsAre;
using testing::IsEmpty;
using testing::UnorderedElementsAre;

class Cluster {
 public:
  explicit Cluster(size_t hosts, const sim::NetworkOptions& options = {}) : network(options) {
    for (size_t host = 0; host < hosts; ++host) {
      const std::string address = absl::StrCat("10.0.0.", host + 1, ":7000");
      locators.push_back(Must(SocketAddress::Resolve(address)).ToLocator());
      transports_.push_back(Must(network.Open(locators.back(), [] {})));
      ports.push_back(
          {absl::StrCat("n", host), "eth0", address,
           options.spines > 0 ? absl::StrCat("leaf", host / options.hosts_per_leaf) : "all", 1472});
    }
  }

  std::vector<std::string> Suspects() {
    const Plan plan(ports);
    std::vector<std::vector<Flow>> flows(ports.size());
    for (size_t pair = 0; pair < plan.pairs.size(); ++pair) {
      flows[plan.pairs[pair].from].push_back(plan.FlowOf(pair, /*sending=*/true));
      flows[plan.pairs[pair].to].push_back(plan.FlowOf(pair, /*sending=*/false));
    }
    std::deque<Prober> probers;
    for (size_t host = 0; host < ports.size(); ++host)
      probers.emplace_back(std::vector{transports_[host]}, flows[host], 7, now_);
    for (Time next = now_; next != kNever;) {
      const Time now = now_ = std::max(now_, next);
      network.DeliverDue(now);
      next = kNever;
      const bool all_sent = std::ranges::all_of(probers, &Prober::has_sent_all);
      for (Prober& prober : probers) {
        if (all_sent) prober.OnAllHaveSent(now);
        next = std::min(next, prober.Poll(now));
      }
      next = std::min(next, network.next_arrival());
    }
    std::vector<Measurement> measurements;
    for (const Prober& prober : probers) {
      for (const Measurement& one : prober.Results(std::array<uint64_t, 1>{}))
        measurements.push_back(one);
    }
    std::vector<std::string> lines;
    for (const report::Suspect& suspect : Judge(plan, {}, measurements, {}).suspects)
      lines.push_back(Headline(suspect));
    return lines;
  }

  bool Touches(const Network::Datagram& datagram, size_t host) const {
    return SameHostAddress(datagram.from, locators[host]) ||
           SameHostAddress(datagram.to, locators[host]);
  }

  Network network;
  std::vector<Locator> locators;
  std::vector<Port> ports;

 private:
  Time now_;
  std::vector<std::shared_ptr<Transport>> transports_;
};

TEST(Check, PassesSoundLinks) { EXPECT_THAT(Cluster(3).Suspects(), IsEmpty()); }

TEST(Check, NamesEachKindOfFault) {
  Cluster cluster(12);
  Random random(1);
  cluster.network.SetRate(cluster.locators[8], 50'000'000);
  cluster.network.SetFilter([&](Network::Datagram& datagram) {
    if (datagram.from == cluster.locators[4] && random.Chance(0.003))
      datagram.bytes[300] ^= std::byte{1};
    return !(datagram.to == cluster.locators[0] && random.Chance(0.01)) &&
           !(cluster.Touches(datagram, 2) && datagram.bytes.size() > 1400) &&
           !cluster.Touches(datagram, 10);
  });
  EXPECT_THAT(cluster.Suspects(),
              UnorderedElementsAre("eth0 on n0: loss of what comes in.",
                                   "eth0 on n2: a wrong MTU in both directions.",
                                   "eth0 on n4: corruption of what goes out.",
                                   "eth0 on n8: low speed of what comes in.",
                                   "eth0 on n10: outage in both directions."));
}

TEST(Check, BlamesNoHostForABadSpine) {
  Cluster cluster(6, {.spines = 2, .hosts_per_leaf = 3});
  cluster.network.fabric().Impair(1, {.loss = 0.02});
  EXPECT_THAT(cluster.Suspects(), ElementsAre("the switches between the subnets of eth0: loss."));
  cluster.network.fabric().Impair(1, {.loss = 1});
  EXPECT_THAT(cluster.Suspects(), ElementsAre("the switches between the subnets of eth0: outage."));
}

TEST(Plan, KeepsRailsApartWhateverTheirNames) {
  const Plan plan({{"a", "eth0", "", "x"},
                   {"a", "eth1", "", "y"},
                   {"b", "eth1", "", "x"},
                   {"b", "eth0", "", "y"},
                   {"b", "usb0", "", "z"}});
  EXPECT_THAT(plan.rails, ElementsAre(ElementsAre(0, 2), ElementsAre(1, 3)));
  EXPECT_EQ(plan.pairs.size(), 4);
}

}  // namespace
}  // namespace holdfast::check
