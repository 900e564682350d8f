#include <filesystem>
#include <set>

#include "absl/strings/str_cat.h"
#include "base/counter_fields.h"
#include "diagnostics/files.h"
#include "sim/campaign/generate.h"
#include "sim/campaign/play.h"
#include "sim/campaign/shrink.h"
#include "sim/campaign/trial.h"
#include "tests/support/support.h"
#include "wire/checksum.h"

namespace holdfast::sim {

namespace {

std::string Verdict(const Outcome& outcome) {
  return outcome.breach ? outcome.breach->promise + ": " + outcome.breach->detail : "kept";
}
Scenario Written(const std::string& lines) {
  return Must(Scenario::Parse("holdfast-scenario 1\n" + lines));
}

TEST(Campaign, EveryPromiseHoldsAndEveryFaultHappens) {
  Totals totals;
  for (uint64_t seed = 1; seed <= 500; ++seed) {
    const Outcome outcome = Play(Generate(seed));
    ASSERT_EQ(Verdict(outcome), "kept") << "holdfast sim --seed " << seed;
    totals.Add(outcome.totals);
  }
  EXPECT_GT(totals.delivered, 50'000U);
  // Tampering is there to break the promise of content.
  for (const auto& [name, member] : kInjectedFields)
    EXPECT_EQ(totals.counters.injected.*member > 5, member != &Counters::Injected::tampered)
        << name;
  for (const auto& [name, member] : kCounterFields)
    EXPECT_EQ(totals.counters.*member == 0, member == &Counters::malformed) << name;
}

TEST(Campaign, ASeedReplaysFromItsFileAndInAnotherProcess) {
  std::set<uint64_t> digests;
  for (uint64_t seed = 1; seed <= 20; ++seed) {
    const Scenario scenario = Generate(seed);
    const Scenario read = Must(Scenario::Parse(scenario.Format()));
    ASSERT_EQ(read, scenario);
    const uint64_t digest = Play(scenario).totals.digest;
    EXPECT_EQ(Must(Trial::Start([&] { return Play(read); })).Wait().totals.digest, digest);
    EXPECT_TRUE(digests.insert(digest).second);
  }
}

// They also hold the file format still.
TEST(Campaign, ScenariosThatOnceFailedPass) {
  size_t played = 0;
  for (const auto& entry : std::filesystem::directory_iterator("tests/sim/scenarios")) {
    const Scenario scenario =
        Must(Scenario::Parse(Must(ReadFile(entry.path(), Scenario::kMaxFileSize))));
    EXPECT_EQ(Verdict(Play(scenario)), "kept") << entry.path();
    ++played;
  }
  EXPECT_GT(played, 0U);
}

// As if the checksum had missed the damage.
void DamageLargeDatagrams(World& world) {
  world.network().SetFilter([](Network::Datagram& datagram) {
    if (datagram.bytes.size() < 1000) return true;
    datagram.bytes[500] ^= std::byte{1};
    wire::Seal(datagram.bytes);
    return true;
  });
}

TEST(Oracle, SeesAWrongByteAndALostPeer) {
  EXPECT_EQ(Verdict(Play(Written("send peer=1 size=1000"), DamageLargeDatagrams)),
            "content: message 1 (1000 bytes from host 0 to host 1) arrived changed");
  EXPECT_EQ(Play(Written("fault drop\nsend peer=1 level=acknowledged")).breach.value().promise,
            "false alarm");
  EXPECT_EQ(Play(Written("fault drop\nsend peer=1")).breach.value().promise, "progress");
}

// The scenario knows nothing of this loss, so the resends look like the endpoint's own waste.
TEST(Oracle, SeesWastedBytes) {
  const auto pass_one_in_five = [](World& world) {
    world.network().SetFilter([count = 0](Network::Datagram& datagram) mutable {
      return datagram.bytes.size() < 300 || ++count % 5 == 0;
    });
  };
  const std::string send = "send peer=1 size=1000000";
  EXPECT_EQ(Play(Written(send), pass_one_in_five).breach.value().promise, "proportion");
  EXPECT_EQ(Verdict(Play(Written(send))), "kept");
  EXPECT_EQ(Verdict(Play(Written("fault loss=80% kind=bulk\n" + send))), "kept");
}

// The scenario knows nothing of the slower link.
TEST(Oracle, SeesALinkThatIsNotFilled) {
  const auto slow_down = [](World& world) {
    world.network().SetFilter([&world](Network::Datagram& datagram) {
      if (datagram.ecn == Ecn::kCapable) world.network().SetRate(datagram.to, 40'000'000);
      return true;
    });
  };
  const Scenario scenario = Written(
      "setup megabits=100 latency=2ms measure=1\nsend peer=1 size=300000\nreroute at=100ms "
      "delay=1ms");
  EXPECT_EQ(Play(scenario, slow_down).breach.value().promise, "throughput");
  EXPECT_EQ(Verdict(Play(scenario)), "kept");
}

TEST(Campaign, WorkStaysInProportionWhicheverKindIsDropped) {
  for (const char* kind : {"message", "bulk", "control", "access", "reply"}) {
    for (const char* setup : {"rails=1", "rails=2", "rails=3", "rails=2 shared_memory=1"}) {
      const Outcome outcome = Play(Written(absl::StrCat(
          "setup ", setup, "\nfault drop kind=", kind, " for=2s\n",
          "send peer=1 size=28\nsend peer=1 size=70000\nreceive host=1 count=2 size=70000\n",
          "put peer=1 size=100\nget peer=1 size=3000\nadd peer=1")));
      EXPECT_EQ(Verdict(outcome), "kept") << kind << " " << setup;
      EXPECT_GT(outcome.totals.counters.injected.dropped, 20U) << kind << " " << setup;
      EXPECT_LT(outcome.totals.counters.resent, 2000U) << kind << " " << setup;
    }
  }
}

TEST(Shrinker, LeavesOnlyWhatTheFailureNeeds) {
  const auto fails = [](const Scenario& scenario) {
    const std::optional<Breach> breach = Play(scenario, DamageLargeDatagrams).breach;
    return breach && breach->promise == "content";
  };
  uint64_t seed = 1;
  // With several rails, the check that a healed one returns sends large messages by itself.
  while (Generate(seed).steps.size() < 20 || Generate(seed).faults.empty() ||
         Generate(seed).setup.rails > 1 || !fails(Generate(seed)))
    ++seed;
  const Scenario small = Shrink(Generate(seed), fails);
  EXPECT_TRUE(fails(small));
  EXPECT_EQ(small.steps.size(), 1U) << small.Format();
  EXPECT_TRUE(small.faults.empty());
}

TEST(Trial, ACrashIsAnOutcome) {
  const auto crash = [] {
    Check(false, "pigs fly");
    return Outcome();
  };
  const Breach breach = Must(Trial::Start(crash)).Wait().breach.value();
  EXPECT_EQ(breach.promise, "crash");
  EXPECT_NE(breach.detail.find("pigs fly"), std::string::npos);
}

TEST(ScenarioFile, NamesItsMistakes) {
  for (const auto& [text, part] : std::vector<std::pair<std::string, std::string>>{
           {"", "not a scenario"},
           {"holdfast-scenario 2", "newer holdfast"},
           {"holdfast-scenario 1\nsned", "line 2, column 1: bad line 'sned'"},
           {"holdfast-scenario 1\nsend peer=2", "below 2"},
           {"holdfast-scenario 1\nsend", "a peer"},
           {"holdfast-scenario 1\nsend peer=1 at=5", "line 2, column 16: bad at '5'"},
           {"holdfast-scenario 1\nsetup hosts", "NAME=VALUE"},
           {"holdfast-scenario 1\nimpair loss=5", "one of the 0 spines"},
           {"holdfast-scenario 1\nsetup spines=2\nimpair loss=5", "expected wait=TIME"},
           {"holdfast-scenario 1\nsetup spine_megabits=25", "needs spines=N"},
           {"holdfast-scenario 1\nfault loss=5", "line 2, column 7: bad fault"},
           {"holdfast-scenario 1\nsend peer=1 size=60000000 count=100", "bytes in all"}}) {
    EXPECT_TRUE(Is(Scenario::Parse(text).status(), StatusCode::kInvalidArgument, part)) << text;
  }
}

}  // namespace

}  // namespace holdfast::sim
