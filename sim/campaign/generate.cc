#include "sim/campaign/generate.h"

#include <algorithm>
#include <array>
#include <bit>
#include <initializer_list>

#include "absl/strings/str_cat.h"
#include "base/check.h"
#include "base/random.h"
#include "base/text.h"
#include "faults/parser.h"
#include "holdfast/message.h"
#include "holdfast/remote.h"
#include "sim/campaign/generate_fabric.h"
#include "sim/campaign/generate_site.h"
#include "wire/datagram_kinds.h"

namespace holdfast::sim {

namespace {

constexpr uint64_t kMicrosecond = 1000;
constexpr uint64_t kMillisecond = 1000 * kMicrosecond;
constexpr uint64_t kSecond = 1000 * kMillisecond;
// The least datagram size that a path must carry.
constexpr uint64_t kNarrowestPath = 512;

// Compilers evaluate arguments and operands in different orders, so no expression here draws twice,
// except within braces or across ?:, && and ||.
class Generator {
 public:
  explicit Generator(uint64_t seed) : random_(seed) { setup_.seed = seed; }

  Scenario Run() {
    ChooseSetup();
    // Most runs are short and crowded; some are long enough for the slow timers.
    span_ = Chance(15) ? Spread(kSecond, 10 * kSecond)
                       : std::min(setup_.latency * Spread(20, 4000), 2 * kSecond);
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
    AddSiteTroubles(random_, span_, setup_, steps_);
    AddFabric(random_, span_, setup_, steps_);
    std::stable_sort(steps_.begin(), steps_.end(),
                     [](const Step& a, const Step& b) { return a.at < b.at; });
    Result<FaultRules> rules = ParseFaults(faults_);
    Check(rules.ok(), rules.status().message().c_str());
    return {setup_, *std::move(rules), std::move(steps_)};
  }

 private:
  bool Chance(uint64_t percent) { return random_.Below(100) < percent; }
  uint64_t Between(uint64_t least, uint64_t most) {
    return least + random_.Below(most - least + 1);
  }
  // Each order of magnitude is about as likely as any other.
  uint64_t Spread(uint64_t least, uint64_t most) {
    const uint64_t bits = Between(std::bit_width(least), std::bit_width(most));
    return std::clamp(Between((uint64_t{1} << bits) / 2, (uint64_t{1} << bits) - 1), least, most);
  }
  uint64_t OneOf(std::initializer_list<uint64_t> values) {
    return values.begin()[random_.Below(values.size())];
  }
  uint64_t Host() { return random_.Below(setup_.hosts); }
  uint64_t OtherThan(uint64_t host) { return (host + Between(1, setup_.hosts - 1)) % setup_.hosts; }
  uint64_t Moment() { return random_.Below(span_) / kMicrosecond * kMicrosecond; }
  static std::string Text(uint64_t time) {
    return FormatDuration(Duration(std::max(time / kMicrosecond, uint64_t{1}) * kMicrosecond));
  }

  void ChooseSetup() {
    setup_.hosts = OneOf({2, 2, 3, 3, 4, 6});
    setup_.rails = OneOf({1, 1, 2, 2, 3});
    setup_.one_subnet = setup_.rails > 1 && Chance(20) ? 1 : 0;
    setup_.latency = Spread(1, 25'000) * kMicrosecond;
    setup_.megabits = OneOf({100, 1000, 10'000, 10'000, 100'000});
    if (Chance(25)) setup_.queue = Spread(32 << 10, 1 << 20);
    if (Chance(25)) setup_.datagram = OneOf({1200, 4000, 8972});
    if (Chance(25)) setup_.buffer = Spread(64 << 10, 1 << 20);
    setup_.hide_sources = Chance(15) ? 1 : 0;
    setup_.hide_refusals = Chance(25) ? 1 : 0;
    if (Chance(15)) setup_.busy = Spread(1, 40);
    if (Chance(5)) setup_.timeout = Spread(5, 3000) * kMillisecond;
    if (Chance(10)) setup_.operations = Spread(2, 64);
    if (Chance(40)) setup_.send_bytes = Spread(Limits::kMinBytes, 400'000);
    if (Chance(40)) setup_.unexpected_bytes = Spread(Limits::kMinBytes, 400'000);
    if (Chance(30)) setup_.unexpected_messages = Spread(1, 1000);
    if (Chance(4)) setup_.peers = Between(1, setup_.hosts);
    if (Chance(15)) setup_.shared_memory = Between(1, 2);
    setup_.secret = Chance(25) ? 1 : 0;
    if (Chance(35)) setup_.encrypt = OneOf({1, 1, 2});
  }

  // Workload

  uint64_t Size(uint64_t largest) {
    if (!Chance(15)) return Spread(1, largest);
    const uint64_t edge = OneOf({1, kMaxTinyMessage, 1024, setup_.datagram - 40, kMaxShortMessage});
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
                .context = random_.Below(contexts),
                .tag = random_.Below(tags),
                .size = Size(largest),
                .level = random_.Below(3)};
      send.peer = incast ? 0 : Chance(5) ? send.host : OtherThan(send.host);
      send.form = Chance(requests)
                      ? Step::kRequested
                      : OneOf({Step::kPosted, Step::kPosted, Step::kCopied, Step::kTried});
      send.bare = Chance(30) ? 1 : 0;
      if (Chance(20))
        send.count = Spread(2, std::clamp<uint64_t>(200'000 / (send.size + 1), 2, 60));
      Vary(send, aliases);
      steps_.push_back(send);
      if (Chance(received)) AddReceive(send, wildcards, aliases, requests);
    }
  }

  void Vary(Step& step, uint64_t aliases) {
    if (Chance(15)) step.parts = Spread(2, 12);
    if (step.peer != Step::kAnyone && Chance(aliases)) step.alias = Between(1, setup_.rails);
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
    if (Chance(wildcards)) receive.ignore = Chance(50) ? UINT32_MAX : random_.Below(16);
    if (send.bare == 0 && Chance(50)) receive.exact = 1;
    if (Chance(requests)) receive.form = Step::kRequested;
    if (Chance(15)) receive.verb = Chance(50) ? Verb::kClaim : Verb::kProbe;
    if (Chance(4)) {
      receive.verb = Verb::kReceiveMany;
      receive.size = Between(1, 3 * send.size * send.count + 1);
      receive.count = 1;
    }
    Vary(receive, aliases);
    steps_.push_back(receive);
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
        step.verb = std::array{Verb::kPut, Verb::kGet, Verb::kAdd}[random_.Below(3)];
        step.size = Chance(10) ? kMaxAtomicBytes + Between(0, 1) : Size(largest);
        step.form = OneOf({Step::kPosted, Step::kRequested, Step::kCopied});
        step.bare = Between(0, 1);
        if (Chance(flaws)) step.flaw = Between(Step::kWrongKey, Step::kForbidden);
        if (Chance(15))
          step.count =
              Spread(2, std::clamp<uint64_t>(200'000 / (step.size + 1), 2, Chance(10) ? 1500 : 80));
        steps_.push_back(step);
        if (Chance(25))
          steps_.push_back({.verb = Chance(60) ? Verb::kFence : Verb::kFlush,
                            .at = run.at,
                            .host = run.host,
                            .peer = run.peer,
                            .alias = run.alias});
      }
      if (Chance(15)) steps_.push_back({.verb = Verb::kFlush, .at = run.at, .host = run.host});
      if (Chance(revocations))
        steps_.push_back({.verb = Verb::kDeregister,
                          .at = run.at + setup_.latency * Spread(1, 16),
                          .host = run.peer,
                          .which = random_.Below(3)});
    }
  }

  // Enough to fill the operation window and to use up the credit for headers.
  void AddFlood() {
    Step flood{.at = Moment(),
               .host = Host(),
               .size = OneOf({0, 8, 64, 200}),
               .level = random_.Below(2),
               .count = Between(2000, 6000)};
    flood.peer = OtherThan(flood.host);
    steps_.push_back(flood);
  }

  void AddDisturbances() {
    struct Kind {
      Verb verb;
      uint64_t percent_of_runs;
      uint64_t most;
    };
    const size_t traffic = steps_.size();
    for (const auto& [verb, percent_of_runs, most] : {Kind{Verb::kCancel, 25, 12},
                                                      {Verb::kDrop, 20, 12},
                                                      {Verb::kRelease, 6, 2},
                                                      {Verb::kWatch, 8, 3},
                                                      {Verb::kRemove, 8, 3},
                                                      {Verb::kClose, 12, 2},
                                                      {Verb::kRestart, 12, 3}}) {
      for (uint64_t left = Chance(percent_of_runs) ? Spread(1, most) : 0; left > 0; --left) {
        // Soon after something has begun, when most is in flight.
        const Step near = steps_[random_.Below(traffic)];
        Step step{
            .verb = verb, .at = near.at + setup_.latency * (Spread(1, 32) - 1), .host = near.host};
        if (near.peer != Step::kAnyone && Chance(30)) step.host = near.peer;
        if (verb == Verb::kCancel || verb == Verb::kDrop) step.which = Spread(1, 8) - 1;
        if (verb == Verb::kRelease) step.context = near.context;
        if (verb == Verb::kWatch || verb == Verb::kRemove) step.peer = OtherThan(step.host);
        if (verb == Verb::kClose) step.wait = Spread(1, 5'000'000) * kMicrosecond;
        if (verb == Verb::kRestart && Chance(10)) step.foreign = 1;
        steps_.push_back(step);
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
    if (setup_.shared_memory != 0 && Chance(50)) {
      Say("rail", "shm");
    } else if (setup_.rails > 1 && Chance(50)) {
      Say("rail", random_.Below(setup_.rails));
    }
    if (Chance(30)) Say("rank", Host());
    if (Chance(15)) Say("peer", Host());
    if (Chance(20)) Say("direction", Chance(50) ? "in" : "both");
    if (Chance(narrow ? 100 : 10)) Say("kind", kKindNames[random_.Below(kKindNames.size())].name);
    const bool throughout = Chance(50);
    if (!throughout) Say("at", Text(Moment()));
    Say("for", Text(throughout ? span_ + span_ / 2 : Spread(span_ / 50 + 1, span_)));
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
    maybe([&] { Say("delay", Text(Spread(1, 100) * setup_.latency / 8)); });
    maybe([&] { Say("jitter", Text(Spread(1, 100) * setup_.latency / 8)); });
    maybe([&] { Say("rate", Spread(5, 1000), "mbit"); });
    maybe([&] { Say("blackhole", Spread(300, setup_.datagram)); });
    for (int i = 0; i < 2; ++i) maybe([&] { faults_ += " partition"; });
    // Copies that turn up long after their time.
    maybe([&] {
      Say("duplicate", 100, "%");
      Say("jitter", Text(std::min(span_, kSecond)));
      Say("every", Spread(2, 30));
    });
    if (!Chance(often)) return;
    faults_ += " drop";
    Say("packet", absl::StrCat("1-", Spread(1, 20)));
    EndWithScopeAndWindow(/*narrow=*/true);
  }

  void AddLastingFault() {
    if (setup_.shared_memory != 0 && Chance(50)) {
      faults_ += " partition rail=shm";
    } else if (setup_.rails > 1 && Chance(60)) {
      faults_ += Chance(70) ? " partition" : " corrupt=100%";
      const uint64_t rail = random_.Below(setup_.rails);
      Say("rail", rail);
      // An alias has only the one path.
      for (Step& step : steps_) {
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
    std::string kinds = kKinds[random_.Below(kKinds.size())];
    if (Chance(25)) absl::StrAppend(&kinds, ",", kKinds[random_.Below(kKinds.size())]);
    Say("kind", kinds);
    if (setup_.rails > 1 && Chance(20)) Say("rail", random_.Below(setup_.rails));
    if (Chance(30)) Say("rank", Host());
    if (Chance(20)) Say("direction", "in");
    if (Chance(50)) Say("at", Text(Moment()));
    Say("for", Text(span_ + Spread(20 * kMillisecond, 4 * kSecond)));
    EndRule();
  }

  // The path shrinks under data of many sizes, some of them close to its new limit.
  void AddBlackHoleUnderLoad() {
    const uint64_t hole = Spread(kNarrowestPath, setup_.datagram - 1);
    Step step{.at = Moment(), .host = Host()};
    step.peer = OtherThan(step.host);
    for (uint64_t left = Between(2, 6); left > 0; --left) {
      step.verb = Chance(75) ? Verb::kSend : Chance(50) ? Verb::kPut : Verb::kGet;
      step.size = Chance(30)   ? hole - Between(0, 80)
                  : Chance(50) ? Between(1, 1500)
                               : Size(100'000);
      step.count = Spread(1, std::clamp<uint64_t>(100'000 / (step.size + 1), 1, 60));
      steps_.push_back(step);
      step.at += setup_.latency * Between(0, 2);
    }
    Say("blackhole", hole);
    Say("at", Text(step.at + setup_.latency * (Spread(1, 16) - 1)));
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
      Say("pause", Text(Spread(span_ / 100 + 1, std::min(4 * span_, 10 * kSecond))));
      end_with_trigger();
    }
    if (Chance(5)) {  // The whole job is suspended, for longer than its timeout.
      Say("pause", Text(3 * setup_.timeout));
      Say("at", Text(Moment()));
      EndRule();
    }
    if (Chance(10)) {
      Say("hold", Text(Spread(1, std::min(span_, kSecond))));
      end_with_trigger();
    }
    for (const char* name : {" kill", " fail"}) {
      if (!Chance(7)) continue;
      faults_ += name;
      end_with_trigger();
    }
  }

  Random random_;
  Setup setup_;
  uint64_t span_ = 0;  // Of the workload.
  std::vector<Step> steps_;
  std::string faults_;
};

}  // namespace

Scenario Generate(uint64_t seed) { return Generator(seed).Run(); }

}  // namespace holdfast::sim
