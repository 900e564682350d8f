// How evidence is weighed, on networks whose counts are drawn and not simulated.

#include <random>

#include "absl/strings/str_cat.h"
#include "gmock/gmock.h"
#include "report/axis.h"
#include "report/history.h"
#include "report/host_list.h"
#include "tests/support/support.h"

namespace holdfast::report {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

using LossRate = std::function<double(size_t from, size_t to)>;

// Every host sends `packets` to every other up to `reach` places before it, and single ones are
// lost.
Folder Draw(uint64_t seed, size_t hosts, uint64_t packets, const LossRate& loss,
            bool routed = false, size_t reach = SIZE_MAX) {
  std::mt19937_64 random(seed);
  const auto identity = [](size_t host) {
    return Statistics::Identity{host + 1, absl::StrCat("n", host)};
  };
  const auto address = [](size_t host) { return absl::StrCat("10.0.0.", host + 1, ":7000"); };
  const auto opened = static_cast<Milliseconds>(seed + 1) * 60'000;
  std::vector<Statistics> files;
  for (size_t to = 0; to < hosts; ++to) {
    Statistics& file = files.emplace_back(Statistics{.job_id = absl::StrCat(seed),
                                                     .self = identity(to),
                                                     .opened = opened,
                                                     .written = opened + 1000,
                                                     .save_interval_ms = 2000,
                                                     .closed = true});
    file.interfaces.push_back({{"eth0"}, address(to)});
    for (size_t from = 0; from < hosts; ++from) {
      if (from == to || (from + hosts - to) % hosts > reach) continue;
      const uint64_t lost = std::binomial_distribution(packets, loss(from, to))(random);
      file.links.push_back({.peer = identity(from),
                            .peer_address = address(from),
                            .counters = {.sent = packets,
                                         .received = packets - lost,
                                         .missing = lost,
                                         .gaps = lost,
                                         .singles = lost},
                            .routed = routed});
    }
  }
  return {{Job({std::move(files)})}};
}

std::vector<std::string> Suspected(const Network& network, const Topology& topology = {}) {
  std::vector<std::string> names;
  for (const Suspect& suspect : FindSuspects(network, topology))
    names.push_back(NameOf(suspect.part));
  return names;
}
std::vector<std::string> Suspected(const Folder& folder, const Topology& topology = {}) {
  return Suspected(Network(folder.jobs[0]), topology);
}

TEST(Weighing, LossEverywhereIsNeverOneHosts) {
  for (uint64_t seed = 0; seed < 12; ++seed) {
    const uint64_t packets = uint64_t{20} << seed;
    EXPECT_THAT(Suspected(Draw(seed, 32, packets, [](size_t, size_t) { return 0.01; })),
                ElementsAre("the switch behind eth0"))
        << seed;
    EXPECT_THAT(Suspected(Draw(seed, 32, packets, [](size_t, size_t) { return kUsualLoss; })),
                IsEmpty())
        << seed;
  }
}

TEST(Weighing, FindsTwoFaultsAtOnce) {
  for (uint64_t seed = 0; seed < 10; ++seed) {
    for (const size_t hosts : {4, 16}) {
      const auto two = [](size_t from, size_t to) {
        return (to == 1 ? 0.03 : 0) + (from == 2 ? 0.01 : 0);
      };
      EXPECT_THAT(Suspected(Draw(seed, hosts, 5000, two)), ElementsAre("eth0 on n1", "eth0 on n2"))
          << seed;
      const auto amid = [](size_t, size_t to) { return to == 3 ? 0.06 : 0.01; };
      EXPECT_THAT(Suspected(Draw(seed, hosts, 5000, amid)),
                  testing::UnorderedElementsAre("eth0 on n3", "the switch behind eth0"))
          << seed;
    }
  }
}

TEST(Weighing, FlowsThatAreHashedOntoABadSpineBlameNoHost) {
  for (uint64_t seed = 0; seed < 20; ++seed) {
    const auto hashed = [&](size_t from, size_t to) {
      return Mix(Mix(seed, from), to) % 4 == 0 ? 0.01 : 0;
    };
    EXPECT_THAT(Suspected(Draw(seed, 24, 20'000, hashed, /*routed=*/true)),
                ElementsAre(HasSubstr("the switch")))
        << seed;
  }
}

// With few peers each, some hosts have all their paths on the bad spine by chance.
TEST(Weighing, TellsABadInterfaceFromBadLuckAmongManyHosts) {
  for (uint64_t seed = 0; seed < 3; ++seed) {
    const auto both = [&](size_t from, size_t to) {
      return (Mix(Mix(seed, from), to) % 3 == 0 ? 0.01 : 0) + (to == 7 ? 0.004 : 0);
    };
    EXPECT_THAT(Suspected(Draw(seed, 250, 20'000, both, /*routed=*/true, /*reach=*/4)),
                ElementsAre("the switches between the subnets of eth0", "eth0 on n7"))
        << seed;
  }
}

TEST(Weighing, ALongJobShowsABadSpineThoughItsLossOrDamageIsSlight) {
  const auto hashed = [](size_t from, size_t to) { return Mix(from, to) % 4 == 0; };
  for (const auto& [rate, damage] : {std::pair(2e-2, false), {1e-3, false}, {1e-5, true}}) {
    const LossRate loss = [&, rate = rate](size_t from, size_t to) {
      return hashed(from, to) ? rate : 0;
    };
    const Folder folder = Draw(1, 128, 10'000'000, loss, /*routed=*/true, /*reach=*/2);
    Network network(folder.jobs[0]);
    for (Path& path : network.paths) {
      if (damage) path.damaged = std::exchange(path.losses, 0);
    }
    EXPECT_THAT(Suspected(network), ElementsAre("the switches between the subnets of eth0"))
        << rate;
  }
}

TEST(Weighing, TellsABadRackFromABadSpine) {
  Topology topology;
  for (int rack = 0; rack < 8; ++rack)
    ASSERT_TRUE(Ok(topology.Read(
        absl::StrCat("SwitchName=s", rack, " Nodes=n[", 4 * rack, "-", 4 * rack + 3, "]"))));
  const auto both = [](size_t from, size_t to) {
    return (Mix(from, to) % 8 == 0 ? 0.05 : 0) + ((from / 4 == 2) != (to / 4 == 2) ? 0.005 : 0);
  };
  EXPECT_THAT(Suspected(Draw(1, 32, 100'000, both, /*routed=*/true), topology),
              ElementsAre("the switches between the subnets of eth0", "the eth0 switch of s2"));
}

TEST(Weighing, OneSenderThatLostOnlyUnderLoadDoesNotClearALink) {
  const auto suspected = [](size_t senders) {
    const Folder folder = Draw(1, 4, 30'000, [](size_t, size_t to) { return to == 3 ? 0.005 : 0; });
    std::vector<Statistics> files(folder.jobs[0].endpoints().begin(),
                                  folder.jobs[0].endpoints().end());
    for (size_t host = 0; host < senders; ++host) {
      LinkCounters& to_last = files[host].links.back().counters;
      to_last.sent_bytes = 1400 * to_last.sent;
      to_last.calm_delivered = 5000;
    }
    return Suspected(Folder{{Job({std::move(files)})}});
  };
  EXPECT_THAT(suspected(1), ElementsAre("eth0 on n3"));
  EXPECT_THAT(suspected(2), IsEmpty());
}

TEST(Weighing, HearsDevicesAgainstEachOther) {
  const Folder folder = Draw(1, 6, 5000, [](size_t, size_t) { return 0; });
  const auto suspected = [&](const char* count, uint64_t rise, size_t devices) {
    Network network(folder.jobs[0]);
    for (size_t index = 0; index < devices; ++index) network.nics[index].device[count] = rise;
    const Findings findings{.suspects = FindSuspects(network, {})};
    return findings.suspects.empty() ? "" : VerdictOn(findings.suspects);
  };
  EXPECT_EQ(suspected("rx_crc_errors", 1, 1), "");
  EXPECT_EQ(suspected("carrier_changes", 2, 1), "Have eth0 on n0 looked at: outage.");
  EXPECT_EQ(suspected("carrier_changes", 2, 6),
            "Have the switch behind eth0 looked at: outage between most hosts.");
}

TEST(Weighing, NamesARackFromSlurmsTopology) {
  Topology topology;
  ASSERT_TRUE(
      Ok(topology.Read("\xef\xbb\xbf# Slurm's\r\nSwitchName=s0 Nodes=n[0-2],n3 LinkSpeed=100\r\n"
                       "switchname=s1 \\\n nodes=n[4,5-7]\nSwitchName=s2 "
                       "Nodes=n[8-11]\nSwitchName=top Switches=s[0-2]")));
  const auto uplink = [](size_t from, size_t to) {
    return (from / 4 == 1) != (to / 4 == 1) ? 0.01 : 0;
  };
  EXPECT_THAT(Suspected(Draw(1, 12, 5000, uplink), topology), ElementsAre("the eth0 switch of s1"));
  EXPECT_EQ(topology.RackOf("n3.example.org"), "s0");
}

TEST(Topology, NamesItsMistakes) {
  for (const auto& [text, part] : std::vector<std::pair<std::string, std::string>>{
           {"\nspine2 10.0.0.1", "line 2, column 1: expected an address"},
           {"10.0.0.0/33 x", "expected an address"},
           {"10.0.0.1", "expected a name"},
           {"Nodes=n1", "SwitchName"},
           {"SwitchName=s Nodes=n[3-1]", "range"},
           {"SwitchName=s Nodes=n[1-4000000000]", "at most 100000"},
           {"SwitchName=s Nodes=n[1-999]x[1-999]", "at most 100000"},
           {"SwitchName=s Nodes=n[1", "bracket"}})
    EXPECT_TRUE(Is(Topology().Read(text), StatusCode::kInvalidArgument, part)) << text;
  EXPECT_THAT(Must(ExpandHosts("a[08-10]b[1,3] c,,a08b1")),
              ElementsAre("a08b1", "a08b3", "a09b1", "a09b3", "a10b1", "a10b3", "c"));
}

History::Conclusion OverJobs(const std::vector<double>& rates, uint64_t packets) {
  static const Topology kNone;
  History history(kNone);
  for (size_t job = rates.size(); job-- > 0;)
    history.Add(Draw(job, 4, packets, [&](size_t, size_t to) { return to == 2 ? rates[job] : 0; }));
  return history.Conclude();
}

TEST(History, SaysWhenAFaultBeganAndWhereItIsGoing) {
  using enum History::Trend;
  for (const auto& [rates, trend] : std::vector<std::pair<std::vector<double>, History::Trend>>{
           {{0, 0, 0.002, 0.004, 0.01, 0.03}, kWorse},
           {{0, 0, 0.01, 0.01, 0.01, 0.01}, kSteady},
           {{0, 0, 0.03, 0.02, 0.005, 0.003}, kBetter},
           {{0, 0, 0.01, 0, 0, 0}, kGone},
           {{0, 0, 0.01}, kOneJob}}) {
    const History::Conclusion conclusion = OverJobs(rates, 5000);
    ASSERT_EQ(conclusion.verdict, "Have eth0 on n2 looked at: loss.");
    EXPECT_EQ(std::pair(conclusion.courses[0].began, conclusion.courses[0].trend),
              std::pair(Milliseconds{180'000}, trend));
  }
}

TEST(History, FindsWhatNoOneJobCanShow) {
  EXPECT_THAT(OverJobs({0.005}, 40).suspects, IsEmpty());
  EXPECT_EQ(AsHostList(OverJobs(std::vector(60, 0.005), 40)), "n2\n");
}

std::vector<std::string> Labels(const Axis& axis) {
  std::vector<std::string> labels;
  for (const Tick& tick : axis) labels.push_back(tick.label);
  return labels;
}

TEST(Axis, HasRoundTicksWithUnits) {
  EXPECT_THAT(Labels(ValueAxis(733, " MB/s")),
              ElementsAre("0 MB/s", "200 MB/s", "400 MB/s", "600 MB/s", "800 MB/s"));
  EXPECT_THAT(Labels(ValueAxis(0.13, "%")), ElementsAre("0%", "0.05%", "0.10%", "0.15%"));
  EXPECT_THAT(Labels(TimeAxis(17 * 60'000)), ElementsAre("0 min", "5 min", "10 min", "15 min"));
}

}  // namespace
}  // namespace holdfast::report
