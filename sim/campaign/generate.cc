#include "sim/campaign/generate.h"

#include <algorithm>
#include <array>
#include <bit>
#include <initializer_list>

#include "absl/strings/str_cat.h"
#include "base/check.h"
#include "base/text.h"
#include "faults/parser.h"
#include "holdfast/message.h"
#include "holdfast/remote.h"
#include "sim/campaign/generate_fabric.h"
#include "sim/campaign/generate_site.h"
#include "wire/datagram_kinds.h"

namespace holdfast::sim {

namespace {

constexpr uint64_t kSecond = 1000 * kMillisecond;
// The least datagram size that a path must carry.
constexpr uint64_t kNarrowestPath = 512;

class Generator : private Draft {
 public:
  using Draft::Draft;

  Scenario Run() {
    ChooseSetup();
    // Most runs are short and crowded; some are long enough for the slow timers.
    span = Chance(15) ? Spread(kSecond, 10 * kSecond)
                      : std::min(setup.latency * Spread(20, 4000), 2 * kSecond);
    AddTraffic();
    if (Chance(6)) AddFlood();
    if (Chance(45)) AddRma();
    AddDisturbances();
    AddDatagramFaults();
    if (Chance(25)) AddLastingFault();
    AddProcessFaults();
    for (int i = 0; i < 2; ++i) {
      if (Chance(15)) AddDroppedKind();
    }
    if (Chance(20)) AddBlackHoleUnderLoad();
    AddSiteTroubles(*this);
    // Peers that share memory keep no flow alive, so such a firewall would leave them no path.
    if (shared_memory_dies_) setup.forget = setup.nat = 0;
    AddFabric(*this);
    std::stable_sort(steps.begin(), steps.end(),
                     [](const Step& a, const Step& b) { return a.at < b.at; });
    Result<FaultRules> rules = ParseFaults(faults_);
    Check(rules.ok(), rules.status().message().c_str());
    return {setup, *std::move(rules), std::move(steps)};
  }

 private:
  uint64_t Between(uint64_t least, uint64_t most) { return least + Below(most - least + 1); }
  // Each order of magnitude is about as likely as any other.
  uint64_t Spread(uint64_t least, uint64_t most) {
    const uint64_t bits = Between(std::bit_width(least), std::bit_width(most));
    return std::clamp(Between((uint64_t{1} << bits) / 2, (uint64_t{1} << bits) - 1), least, most);
  }
  uint64_t OneOf(std::initializer_list<uint64_t> values) {
    return values.begin()[Below(values.size())];
  }
  uint64_t Host() { return Below(setup.hosts); }
  uint64_t OtherThan(uint64_t host) { return (host + Between(1, setup.hosts - 1)) % setup.hosts; }
  static std::string Text(uint64_t time) {
    return FormatDuration(Duration(std::max(time / kMicrosecond, uint64_t{1}) * kMicrosecond));
  }

  void ChooseSetup() {
    setup.hosts = OneOf({2, 2, 3, 3, 4, 6});
    setup.rails = OneOf({1, 1, 2, 2, 3});
    setup.one_subnet = setup.rails > 1 && Chance(20) ? 1 : 0;
    setup.latency = Spread(1, 25'000) * kMicrosecond;
    setup.megabits = OneOf({100, 1000, 10'000, 10'000, 100'000});
    if (Chance(25)) setup.queue = Spread(32 << 10, 1 << 20);
    if (Chance(25)) setup.datagram = OneOf({1200, 4000, 8972});
    if (Chance(25)) setup.buffer = Spread(64 << 10, 1 << 20);
    setup.hide_sources = Chance(15) ? 1 : 0;
    setup.hide_refusals = Chance(25) ? 1 : 0;
    if (Chance(15)) setup.busy = Spread(1, 40);
    if (Chance(5)) setup.timeout = Spread(5, 3000) * kMillisecond;
    if (Chance(10)) setup.operations = Spread(2, 64);
    if (Chance(40)) setup.send_bytes = Spread(Limits::kMinBytes, 400'000);
    if (Chance(40)) setup.unexpected_bytes = Spread(Limits::kMinBytes, 400'000);
    if (Chance(30)) setup.unexpected_messages = Spread(1, 1000);
    if (Chance(4)) setup.peers = Between(1, setup.hosts);
    if (Chance(15)) setup.shared_memory = Between(1, 2);
    setup.secret = Chance(25) ? 1 : 0;
    if (Chance(35)) setup.encrypt = OneOf({1, 1, 2});
  }

  // Workload

  uint64_t Size(uint64_t largest) {
    if (!Chance(15)) return Spread(1, largest);
    const uint64_t edge = OneOf({1, kMaxTinyMessage, 1024, setup.datagram - 40, kMaxShortMessage});
    return edge + Between(0, 2) - 1;
  }

  void AddTraffic() {
    const uint64_t largest = OneOf({100, 3000, 70'000, 70'000, 400'000});
    const uint64_t contexts = OneOf({1, 1, 3, 10});
    const uint64_t tags = OneOf({1, 3, 16});
    const uint64_t received = OneOf({0, 50, 90, 100});
    const uint64_t wildcards = OneOf({0, 30, 90});
    const uint64_t aliases = Chance(15) ? 40 : 0;
    const uint64_t requests = Chance(50) ? 25 : 0;
    const bool incast = Chance(20);

    for (uint64_t left = Spread(2, 120); left > 0; --left) {
      Step send{.at = Moment(),
                .host = Host(),
                .context = Below(contexts),
                .tag = Below(tags),
                .size = Size(largest),
                .level = Below(3)};
      send.peer = incast ? 0 : Chance(5) ? send.host : OtherThan(send.host);
      send.form = Chance(requests)
                      ? Step::kRequested
                      : OneOf({Step::kPosted, Step::kPosted, Step::kCopied, Step::kTried});
      send.bare = Chance(30) ? 1 : 0;
      if (Chance(20))
        send.count = Spread(2, std::clamp<uint64_t>(200'000 / (send.size + 1), 2, 60));
      Vary(send, aliases);
      steps.push_back(send);
      if (Chance(received)) AddReceive(send, wildcards, aliases, requests);
    }
  }

  void Vary(Step& step, uint64_t aliases) {
    if (Chance(15)) step.parts = Spread(2, 12);
    if (step.peer != Step::kAnyone && Chance(aliases)) step.alias = Between(1, setup.rails);
  }

  void AddReceive(const Step& send, uint64_t wildcards, uint64_t aliases, uint64_t requests) {
    Step receive{.verb = Verb::kReceive,
                 .at = Chance(50) ? Moment() : send.at,
                 .host = send.peer,
                 .peer = Chance(wildcards) ? Step::kAnyone : send.host,
                 .context = send.context,
                 .tag = send.tag,
                 .size = Chance(15) ? Between(0, 2 * send.size) : send.size,
                 .count = send.count};
    if (Chance(wildcards)) receive.ignore = Chance(50) ? UINT32_MAX : Below(16);
    if (send.bare == 0 && Chance(50)) receive.exact = 1;
    if (Chance(requests)) receive.form = Step::kRequested;
    if (Chance(15)) receive.verb = Chance(50) ? Verb::kClaim : Verb::kProbe;
    if (Chance(4)) {
      receive.verb = Verb::kReceiveMany;
      receive.size = Between(1, 3 * send.size * send.count + 1);
      receive.count = 1;
    }
    Vary(receive, aliases);
    steps.push_back(receive);
  }

  void AddRma() {
    const uint64_t largest = OneOf({100, 6000, 70'000, 300'000});
    const uint64_t aliases = Chance(15) ? 40 : 0;
    const uint64_t flaws = OneOf({0, 0, 15});
    const uint64_t revocations = OneOf({0, 0, 30});
    for (uint64_t left = Spread(1, 20); left > 0; --left) {
      Step run{.at = Moment(), .host = Host()};
      run.peer = Chance(5) ? run.host : OtherThan(run.host);
      Vary(run, aliases);
      for (uint64_t length = Spread(1, 8); length > 0; --length) {
        Step step = run;
        step.verb = std::array{Verb::kPut, Verb::kGet, Verb::kAdd}[Below(3)];
        step.size = Chance(10) ? kMaxAtomicBytes + Between(0, 1) : Size(largest);
        step.form = OneOf({Step::kPosted, Step::kRequested, Step::kCopied});
        step.bare = Between(0, 1);
        if (Chance(flaws)) step.flaw = Between(Step::kWrongKey, Step::kForbidden);
        if (Chance(15))
          step.count =
              Spread(2, std::clamp<uint64_t>(200'000 / (step.size + 1), 2, Chance(10) ? 1500 : 80));
        steps.push_back(step);
        if (Chance(25))
          steps.push_back({.verb = Chance(60) ? Verb::kFence : Verb::kFlush,
                           .at = run.at,
                           .host = run.host,
                           .peer = run.peer,
                           .alias = run.alias});
      }
      if (Chance(15)) steps.push_back({.verb = Verb::kFlush, .at = run.at, .host = run.host});
      if (Chance(revocations))
        steps.push_back({.verb = Verb::kDeregister,
                         .at = run.at + setup.latency * Spread(1, 16),
                         .host = run.peer,
                         .which = Below(3)});
    }
  }

  // Enough to fill the operation window and to use up the credit for headers.
  void AddFlood() {
    Step flood{.at = Moment(),
               .host = Host(),
               .size = OneOf({0, 8, 64, 200}),
               .level = Below(2),
               .count = Between(2000, 6000)};
    flood.peer = OtherThan(flood.host);
    steps.push_back(flood);
  }

  void AddDisturbances() {
    struct Kind {
      Verb verb;
      uint64_t percent_of_runs;
      uint64_t most;
    };
    const size_t traffic = steps.size();
    for (const auto& [verb, percent_of_runs, most] : {Kind{Verb::kCancel, 25, 12},
                                                      {Verb::kDrop, 20, 12},
                                                      {Verb::kRelease, 6, 2},
                                                      {Verb::kWatch, 8, 3},
                                                      {Verb::kRemove, 8, 3},
                                                      {Verb::kClose, 12, 2},
                                                      {Verb::kRestart, 12, 3}}) {
      for (uint64_t left = Chance(percent_of_runs) ? Spread(1, most) : 0; left > 0; --left) {
        // Soon after something has begun, when most is in flight.
        const Step near = steps[Below(traffic)];
        Step step{
            .verb = verb, .at = near.at + setup.latency * (Spread(1, 32) - 1), .host = near.host};
        if (near.peer != Step::kAnyone && Chance(30)) step.host = near.peer;
        if (verb == Verb::kCancel || verb == Verb::kDrop) step.which = Spread(1, 8) - 1;
        if (verb == Verb::kRelease) step.context = near.context;
        if (verb == Verb::kWatch || verb == Verb::kRemove) step.peer = OtherThan(step.host);
        if (verb == Verb::kClose) step.wait = Spread(1, 5'000'000) * kMicrosecond;
        if (verb == Verb::kRestart && Chance(10)) step.foreign = 1;
        steps.push_back(step);
      }
    }
  }

  // Faults

  void Say(const char* name, const std::string& value) {
    absl::StrAppend(&faults_, " ", name, "=", value);
  }
  void Say(const char* name, uint64_t value, const char* unit = "") {
    Say(name, absl::StrCat(value, unit));
  }
  void EndRule() { faults_ += ";"; }

  void EndWithScopeAndWindow(bool narrow) {
    if (setup.shared_memory != 0 && Chance(50)) {
      Say("rail", "shm");
    } else if (setup.rails > 1 && Chance(50)) {
      Say("rail", Below(setup.rails));
    }
    if (Chance(30)) Say("rank", Host());
    if (Chance(15)) Say("peer", Host());
    if (Chance(20)) Say("direction", Chance(50) ? "in" : "both");
    if (Chance(narrow ? 100 : 10)) Say("kind", kKindNames[Below(kKindNames.size())].name);
    const bool throughout = Chance(50);
    if (!throughout) Say("at", Text(Moment()));
    Say("for", Text(throughout ? span + span / 2 : Spread(span / 50 + 1, span)));
    EndRule();
  }

  void AddDatagramFaults() {
    const uint64_t often = OneOf({0, 15, 40, 40, 70});
    const auto maybe = [&](auto say) {
      if (!Chance(often)) return;
      say();
      EndWithScopeAndWindow(/*narrow=*/false);
    };
    maybe([&] { Say("loss", Spread(1, 60), "%"); });
    maybe([&] {
      Say("loss", Spread(1, 40), "%");
      Say("burst", Spread(2, 30));
    });
    for (const char* name : {"duplicate", "reorder", "corrupt", "swap", "truncate"}) {
      maybe([&] { Say(name, Spread(1, 50), "%"); });
    }
    maybe([&] { Say("delay", Text(Spread(1, 100) * setup.latency / 8)); });
    maybe([&] { Say("jitter", Text(Spread(1, 100) * setup.latency / 8)); });
    maybe([&] { Say("rate", Spread(5, 1000), "mbit"); });
    maybe([&] { Say("blackhole", Spread(300, setup.datagram)); });
    for (int i = 0; i < 2; ++i) maybe([&] { faults_ += " partition"; });
    // Copies that turn up long after their time.
    maybe([&] {
      Say("duplicate", 100, "%");
      Say("jitter", Text(std::min(span, kSecond)));
      Say("every", Spread(2, 30));
    });
    if (!Chance(often)) return;
    faults_ += " drop";
    Say("packet", absl::StrCat("1-", Spread(1, 20)));
    EndWithScopeAndWindow(/*narrow=*/true);
  }

  void AddLastingFault() {
    if (setup.shared_memory != 0 && Chance(50)) {
      faults_ += " partition rail=shm";
      shared_memory_dies_ = true;
    } else if (setup.rails > 1 && Chance(60)) {
      faults_ += Chance(70) ? " partition" : " corrupt=100%";
      const uint64_t rail = Below(setup.rails);
      Say("rail", rail);
      // An alias has only the one path.
      for (Step& step : steps) {
        if (step.alias == rail + 1) step.alias = 0;
      }
      if (Chance(30)) Say("rank", Host());
    } else if (Chance(50)) {
      Say("blackhole", Between(600, 1400));
    } else {
      Say("loss", Spread(1, 30), "%");
    }
    if (Chance(70)) Say("at", Text(2 * Moment()));
    EndRule();
  }

  // Probes and acks pass, so the rails look sound while some kinds of data never arrive.
  void AddDroppedKind() {
    static constexpr std::array kKinds = {"message", "message", "bulk",  "control",
                                          "access",  "reply",   "close", "data"};
    faults_ += " drop";
    std::string kinds = kKinds[Below(kKinds.size())];
    if (Chance(25)) absl::StrAppend(&kinds, ",", kKinds[Below(kKinds.size())]);
    Say("kind", kinds);
    if (setup.rails > 1 && Chance(20)) Say("rail", Below(setup.rails));
    if (Chance(30)) Say("rank", Host());
    if (Chance(20)) Say("direction", "in");
    if (Chance(50)) Say("at", Text(Moment()));
    Say("for", Text(span + Spread(20 * kMillisecond, 4 * kSecond)));
    EndRule();
  }

  // The path shrinks under data of many sizes, some of them close to its new limit.
  void AddBlackHoleUnderLoad() {
    const uint64_t hole = Spread(kNarrowestPath, setup.datagram - 1);
    Step step{.at = Moment(), .host = Host()};
    step.peer = OtherThan(step.host);
    for (uint64_t left = Between(2, 6); left > 0; --left) {
      step.verb = Chance(75) ? Verb::kSend : Chance(50) ? Verb::kPut : Verb::kGet;
      step.size = Chance(30)   ? hole - Between(0, 80)
                  : Chance(50) ? Between(1, 1500)
                               : Size(100'000);
      step.count = Spread(1, std::clamp<uint64_t>(100'000 / (step.size + 1), 1, 60));
      steps.push_back(step);
      step.at += setup.latency * Between(0, 2);
    }
    Say("blackhole", hole);
    Say("at", Text(step.at + setup.latency * (Spread(1, 16) - 1)));
    if (Chance(25)) Say("for", Text(Spread(kMillisecond, 4 * kSecond)));
    EndRule();
  }

  void AddProcessFaults() {
    const auto end_with_trigger = [&] {
      Say("rank", Host());
      Chance(50) ? Say("at", Text(Moment())) : Say("message", Spread(1, 30));
      EndRule();
    };
    for (uint64_t left = Chance(20) ? Between(1, 2) : 0; left > 0; --left) {
      Say("pause", Text(Spread(span / 100 + 1, std::min(4 * span, 10 * kSecond))));
      end_with_trigger();
    }
    if (Chance(5)) {  // The whole job is suspended, for longer than its timeout.
      Say("pause", Text(3 * setup.timeout));
      Say("at", Text(Moment()));
      EndRule();
    }
    if (Chance(10)) {
      Say("hold", Text(Spread(1, std::min(span, kSecond))));
      end_with_trigger();
    }
    for (const char* name : {" kill", " fail"}) {
      if (!Chance(7)) continue;
      faults_ += name;
      end_with_trigger();
    }
  }

  std::string faults_;
  bool shared_memory_dies_ = false;
};

}  // namespace

Scenario Generate(uint64_t seed) { return Generator(seed).Run(); }

}  // namespace holdfast::sim
