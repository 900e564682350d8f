#include "sim/campaign/scenario.h"

#include <algorithm>
#include <array>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/text.h"
#include "base/words.h"
#include "faults/parser.h"
#include "holdfast/buffers.h"
#include "holdfast/transport.h"

namespace holdfast::sim {

namespace {

constexpr const char* kFormatName = "holdfast-scenario";
constexpr const char* kVersion = "1";
constexpr uint64_t kHour = 3'600'000'000'000;
constexpr uint64_t kGigabyte = 1 << 30;
// These bound the time and the memory that one file can ask for.
constexpr uint64_t kMaxOperations = 200'000;
constexpr uint64_t kMaxBytes = kGigabyte;

constexpr std::array kVerbs{"send",   "receive", "receive-many", "claim",  "probe", "cancel",
                            "drop",   "release", "watch",        "remove", "close", "restart",
                            "put",    "get",     "add",          "fence",  "flush", "deregister",
                            "impair", "reroute", "reject",       "unplug", "plug"};
constexpr std::array kFlaws{"none", "key", "range", "rights"};

constexpr std::array kLevels{"buffered", "acknowledged", "matched"};
constexpr std::array kForms{"post", "request", "copy", "try"};

constexpr auto kSetupFields = std::to_array<Field<Setup>>({
    {"seed", &Setup::seed, 0, UINT64_MAX},
    {"hosts", &Setup::hosts, 1, 64},
    {"rails", &Setup::rails, 1, 4},
    {"one_subnet", &Setup::one_subnet, 0, 1},
    {"latency", &Setup::latency, 0, 1'000'000'000, true},
    {"megabits", &Setup::megabits, 1, 1'000'000},
    {"queue", &Setup::queue, 1 << 14, kGigabyte},
    {"datagram", &Setup::datagram, Transport::kMinDatagram, 9216},
    {"buffer", &Setup::buffer, 1 << 14, kGigabyte},
    {"hide_sources", &Setup::hide_sources, 0, 1},
    {"hide_refusals", &Setup::hide_refusals, 0, 1},
    {"shared_memory", &Setup::shared_memory, 0, 2},
    {"busy", &Setup::busy, 0, 90},
    {"timeout", &Setup::timeout, 1'000'000, kHour, true},
    {"operations", &Setup::operations, 1, Limits::kMaxCount},
    {"send_bytes", &Setup::send_bytes, Limits::kMinBytes, kGigabyte},
    {"unexpected_bytes", &Setup::unexpected_bytes, Limits::kMinBytes, kGigabyte},
    {"unexpected_messages", &Setup::unexpected_messages, 1, Limits::kMaxCount},
    {"peers", &Setup::peers, 1, Limits::kMaxCount},
    {"secret", &Setup::secret, 0, 1},
    {"encrypt", &Setup::encrypt, 0, 64},
    {"distrust_icmp", &Setup::distrust_icmp, 0, 1},
    {"forget", &Setup::forget, 0, kHour, true},
    {"nat", &Setup::nat, 0, 1},
    {"mark", &Setup::mark, 0, kGigabyte},
    {"policed_megabits", &Setup::policed_megabits, 0, 1'000'000},
    {"per_datagram", &Setup::per_datagram, 0, 1'000'000, true},
    {"spines", &Setup::spines, 0, 64},
    {"leaf_hosts", &Setup::leaf_hosts, 1, 64},
    {"spine_megabits", &Setup::spine_megabits, 0, 1'000'000},
    {"measure", &Setup::measure, 0, 1},
});

constexpr auto kStepFields = std::to_array<Field<Step>>({
    {"at", &Step::at, 0, kHour, true},
    {"host", &Step::host, 0, 63},
    {"peer", &Step::peer, 0, 63},
    {"alias", &Step::alias, 0, 4},
    {"context", &Step::context, 0, UINT32_MAX},
    {"tag", &Step::tag, 0, UINT32_MAX},
    {"ignore", &Step::ignore, 0, UINT32_MAX},
    {"exact", &Step::exact, 0, 1},
    {"size", &Step::size, 0, 64 << 20},
    {"parts", &Step::parts, 1, kMaxBufferParts},
    {"level", &Step::level, 0, 2, false, kLevels},
    {"form", &Step::form, 0, Step::kTried, false, kForms},
    {"bare", &Step::bare, 0, 1},
    {"count", &Step::count, 1, kMaxOperations},
    {"which", &Step::which, 0, kMaxOperations},
    {"wait", &Step::wait, 0, kHour, true},
    {"foreign", &Step::foreign, 0, 1},
    {"flaw", &Step::flaw, 0, Step::kForbidden, false, kFlaws},
    {"rail", &Step::rail, 0, 4},
    {"address", &Step::address, 0, 2},
    {"loss", &Step::loss, 0, 100},
    {"megabits", &Step::megabits, 0, 1'000'000},
    {"delay", &Step::delay, 0, 1'000'000'000, true},
});

template <typename Record>
std::string FormatValue(const Field<Record>& field, uint64_t value) {
  if (!field.words.empty()) return field.words[value];
  return field.is_time ? FormatDuration(Duration(value)) : absl::StrCat(value);
}

template <typename Record>
bool ReadValue(const Field<Record>& field, const std::string& text, uint64_t& value) {
  if (field.is_time) {
    value = ParseDuration(text).value_or(kForever).count();
  } else if (!field.words.empty()) {
    value = std::find(field.words.begin(), field.words.end(), absl::AsciiStrToLower(text)) -
            field.words.begin();
  } else if (!absl::SimpleAtoi(text, &value)) {
    return false;
  }
  return value >= field.least && value <= field.most;
}

template <typename Record>
std::string Expected(const Field<Record>& field) {
  if (!field.words.empty()) return absl::StrCat("one of ", absl::StrJoin(field.words, ", "));
  return absl::StrCat(field.is_time ? "a time with its unit, " : "", "from ",
                      FormatValue(field, field.least), " to ", FormatValue(field, field.most));
}

template <typename Record>
std::string FormatLine(const char* name, const Record& record,
                       std::span<const Field<Record>> fields) {
  std::string line = name;
  for (const Field<Record>& field : fields) {
    if (record.*field.member == Record().*field.member) continue;
    absl::StrAppend(&line, " ", field.name, "=", FormatValue(field, record.*field.member));
  }
  return line + "\n";
}

template <typename Record>
Status ReadFields(std::span<const Word> words, std::span<const Field<Record>> fields,
                  Record& record) {
  while (!words.empty()) {
    const std::string name = absl::AsciiStrToLower(words[0].text);
    const auto field = std::find_if(fields.begin(), fields.end(),
                                    [&](const auto& known) { return name == known.name; });
    if (field == fields.end() || words.size() < 2) {
      const auto name_of = [](std::string* out, const Field<Record>& known) {
        out->append(known.name);
      };
      return words[0].Mistake(absl::StrCat("bad word ", Excerpt(name),
                                           ": expected NAME=VALUE, with one of ",
                                           absl::StrJoin(fields, ", ", name_of)));
    }
    const Word& value = words[1];
    const bool unit_apart =
        field->is_time && words.size() > 2 && ParseDuration("1" + words[2].text);
    const std::string text = unit_apart ? value.text + words[2].text : value.text;
    if (!ReadValue(*field, text, record.*field->member)) {
      return value.Mistake(
          absl::StrCat("bad ", name, " ", Excerpt(text), ": expected ", Expected(*field)));
    }
    words = words.subspan(unit_apart ? 3 : 2);
  }
  return {};
}

Status ReadStep(const Statement& statement, Verb verb, Scenario& scenario) {
  Step& step = scenario.steps.emplace_back(Step{.verb = verb});
  if (Status status = ReadFields(std::span(statement).subspan(1), StepFields(), step); !status.ok())
    return status;
  const Setup& setup = scenario.setup;
  if (verb == Verb::kImpair && step.which >= setup.spines)
    return statement.front().Mistake(
        absl::StrCat("expected which=N for one of the ", setup.spines, " spines, counted from 0"));
  if (verb == Verb::kImpair && step.wait == 0)
    return statement.front().Mistake("expected wait=TIME, for how long the spine is impaired");
  const bool needs_peer = verb == Verb::kSend || verb == Verb::kWatch || verb == Verb::kRemove ||
                          (verb >= Verb::kPut && verb <= Verb::kFence);
  if (step.host < setup.hosts &&
      (step.peer < setup.hosts || (step.peer == Step::kAnyone && !needs_peer)) &&
      step.alias <= setup.rails)
    return {};
  return statement.front().Mistake(absl::StrCat("expected a host and a peer below ", setup.hosts,
                                                ", and an alias of at most ", setup.rails));
}

Status ReadStatement(const Statement& statement, Scenario& scenario) {
  const std::string name = absl::AsciiStrToLower(statement.front().text);
  const std::span<const Word> rest = std::span(statement).subspan(1);
  if (name == "setup" && scenario.steps.empty())
    return ReadFields(rest, SetupFields(), scenario.setup);
  if (name == "fault" && !rest.empty()) {
    Result<FaultRule> rule = ParseFaultRule(rest);
    if (rule.ok()) scenario.faults.push_back(*rule);
    return rule.status();
  }
  const auto* verb = std::find(kVerbs.begin(), kVerbs.end(), name);
  if (verb != kVerbs.end())
    return ReadStep(statement, static_cast<Verb>(verb - kVerbs.begin()), scenario);
  return statement.front().Mistake(absl::StrCat(
      "bad line ", Excerpt(name), ": expected setup before any step, fault and a rule, or one of ",
      absl::StrJoin(kVerbs, ", ")));
}

}  // namespace

std::span<const Field<Setup>> SetupFields() { return kSetupFields; }
std::span<const Field<Step>> StepFields() { return kStepFields; }

Result<Scenario> Scenario::Parse(std::string_view text) {
  const auto invalid = [](const std::string& why) { return Invalid(why); };
  const std::vector<Statement> statements = SplitStatements(text);
  if (statements.empty() || statements[0].size() != 2 ||
      absl::AsciiStrToLower(statements[0][0].text) != kFormatName) {
    return invalid(absl::StrCat("not a scenario: expected it to begin with '", kFormatName, " ",
                                kVersion, "'"));
  }
  if (const Word& version = statements[0][1]; version.text != kVersion) {
    return version.Mistake(
        absl::StrCat("format version ", Excerpt(version.text), " needs a newer holdfast"));
  }

  Scenario scenario;
  for (const Statement& statement : std::span(statements).subspan(1)) {
    if (Status status = ReadStatement(statement, scenario); !status.ok()) return status;
  }
  if (scenario.setup.spine_megabits != 0 && scenario.setup.spines == 0)
    return invalid("spine_megabits needs spines=N in the setup");
  std::stable_sort(scenario.steps.begin(), scenario.steps.end(),
                   [](const Step& a, const Step& b) { return a.at < b.at; });
  if (Status size = scenario.CheckSize(); !size.ok()) return size;
  return scenario;
}

Status Scenario::CheckSize() const {
  uint64_t operations = 0;
  uint64_t bytes = 0;
  for (const Step& step : steps) {
    operations += step.count;
    bytes += step.count * step.size;
  }
  const auto too_long = [](const FaultRule& rule) {
    const Schedule& schedule = rule.schedule;
    return std::max({schedule.at, schedule.lasts == kForever ? Duration() : schedule.lasts,
                     rule.pause, rule.hold, rule.delay, rule.jitter}) > Duration(kHour);
  };
  if (operations <= kMaxOperations && bytes <= kMaxBytes && faults.size() <= kMaxFaultRules &&
      FormatFaults(faults).size() <= kMaxFaultBytes &&
      std::none_of(faults.begin(), faults.end(), too_long)) {
    return {};
  }
  return Invalid(absl::StrCat("a scenario may have ", kMaxOperations, " operations, of ", kMaxBytes,
                              " bytes in all, and ", kMaxFaultRules,
                              " fault rules, with no time over an hour"));
}

std::string Scenario::Format() const {
  std::string text =
      absl::StrCat(kFormatName, " ", kVersion, "\n", FormatLine("setup", setup, SetupFields()));
  for (const FaultRule& rule : faults) absl::StrAppend(&text, "fault ", rule.text, "\n");
  for (const Step& step : steps)
    text += FormatLine(kVerbs[static_cast<size_t>(step.verb)], step, StepFields());
  return text;
}

Duration Scenario::calm() const {
  Duration calm(steps.empty() ? 0 : steps.back().at);
  for (const Step& step : steps) {
    if (step.verb == Verb::kReject || step.verb == Verb::kImpair)
      calm = std::max(calm, Duration(step.at + step.wait));
  }
  Duration lingering{};
  for (const FaultRule& rule : faults) {
    const Schedule& schedule = rule.schedule;
    calm = std::max(calm, schedule.at + (schedule.lasts == kForever ? Duration() : schedule.lasts));
    lingering += rule.pause + rule.hold + rule.delay + rule.jitter;
  }
  return calm + lingering;
}

Duration Scenario::latency() const {
  uint64_t added = 0;
  for (const Step& step : steps) added = std::max(added, step.delay);
  return Duration(setup.latency + added);
}

bool Scenario::is_untidy() const {
  return setup.forget != 0 ||
         std::ranges::any_of(steps, [](const Step& step) { return step.verb >= Verb::kReject; });
}

bool Scenario::has_lasting_faults() const {
  return std::any_of(faults.begin(), faults.end(), [](const FaultRule& rule) {
    return rule.schedule.period > Duration{} ||
           (!rule.on_process() && rule.schedule.lasts == kForever);
  });
}

}  // namespace holdfast::sim
