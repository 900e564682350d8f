#include "faults/parser.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/text.h"
#include "faults/vocabulary.h"

namespace holdfast {

namespace {

// A term as it was typed.
struct Setting {
  std::string text() const {
    return absl::StrCat(term->name, values.empty() ? "" : "=", absl::StrJoin(values, ","));
  }
  Status Expected(const std::string& what) const {
    return word->Mistake(absl::StrCat("bad fault ", Excerpt(text()), ": expected ", what));
  }

  const Term* term;
  const Word* word;
  std::vector<std::string> values;
};

const Term* FindTerm(const Word& word) {
  const std::string name = absl::AsciiStrToLower(word.text);
  for (const Term& term : Vocabulary()) {
    if (name == term.name) return &term;
  }
  return nullptr;
}

std::string NamesOf(bool faults) {
  std::vector<absl::string_view> names;
  for (const Term& term : Vocabulary()) {
    if (term.is_fault() == faults) names.emplace_back(term.name);
  }
  return absl::StrJoin(names, ", ");
}

// Takes the values that follow a term. The = is optional, as it is for tc netem, so a value runs
// until a word that can only be a term.
void TakeValues(std::span<const Word>& words, Setting& setting) {
  std::vector<std::string>& values = setting.values;
  for (; !words.empty() && !words.front().before_equals; words = words.subspan(1)) {
    const Word& word = words.front();
    const Term* term = FindTerm(word);
    const std::string text = absl::AsciiStrToLower(word.text);
    const bool is_term =
        term != nullptr && (term->expected == nullptr ||
                            (words.size() > 1 && absl::ascii_isdigit(words[1].text.front())));
    if (values.empty() || (word.after_comma && !is_term &&
                           (setting.term->list || absl::ascii_isdigit(text.front())))) {
      values.push_back(text);
    } else if (term == nullptr && !setting.term->list &&
               absl::ascii_isdigit(values.back().back()) && !absl::ascii_isdigit(text.front()) &&
               !word.after_comma) {
      values.back() += text;  // Its unit.
    } else {
      return;
    }
  }
}

Result<std::vector<Setting>> ReadSettings(std::span<const Word> words) {
  std::vector<Setting> settings;
  while (!words.empty()) {
    const Word& word = words.front();
    words = words.subspan(1);
    Setting setting{FindTerm(word), &word};
    if (!settings.empty() && settings.back().term->name == std::string_view("delay") &&
        ParseDuration(word.text)) {
      return word.Mistake("expected jitter=" + absl::CHexEscape(word.text) +
                          " for a delay's variation");
    }
    if (setting.term == nullptr) {
      return word.Mistake(absl::StrCat("unknown word ", Excerpt(word.text), ": expected a fault (",
                                       NamesOf(true), ") or a condition (", NamesOf(false), ")"));
    }
    if (setting.term->expected != nullptr || word.before_equals) TakeValues(words, setting);
    for (const Setting& earlier : settings) {
      if (earlier.term == setting.term)
        return setting.Expected("it only once in a rule; a ; begins another");
    }
    settings.push_back(setting);
  }
  return settings;
}

Status Apply(const Setting& setting, FaultRule& rule) {
  const Term& term = *setting.term;
  if (term.expected == nullptr) {
    return !setting.word->before_equals && term.apply("", rule) ? Status()
                                                                : setting.Expected("no value");
  }
  const auto accepts = [&](const std::string& value) { return term.apply(value, rule); };
  const bool ok = (setting.values.size() == 1 || (term.list && !setting.values.empty())) &&
                  std::all_of(setting.values.begin(), setting.values.end(), accepts);
  return ok ? Status() : setting.Expected(term.expected);
}

// Refuses the combinations that would do nothing, or not what they seem to say.
class Combination {
 public:
  Combination(const std::vector<Setting>& settings, const FaultRule& rule)
      : settings_(settings), rule_(rule) {}

  const Setting* Find(std::string_view name) const {
    const auto found =
        std::find_if(settings_.begin(), settings_.end(),
                     [&](const Setting& setting) { return name == setting.term->name; });
    return found == settings_.end() ? nullptr : &*found;
  }

  Status Check() {
    const auto fault = std::find_if(settings_.begin(), settings_.end(), [](const Setting& setting) {
      return setting.term->is_fault();
    });
    if (fault == settings_.end())
      return settings_.front().Expected("a fault in the same rule: " + NamesOf(true));
    for (const Setting& setting : settings_) {
      if (setting.term->neutral() || setting.term->on_process() == fault->term->on_process())
        continue;
      return setting.Expected(
          absl::StrCat("nothing about ", setting.term->on_process() ? "the process" : "datagrams",
                       " in a rule with ", fault->term->name, "; a ; begins another"));
    }

    const Schedule& schedule = rule_.schedule;
    const bool repeats_in_time = schedule.period > Duration{};
    const bool at_moments = rule_.on_process() && !rule_.on_messages();
    const bool strikes = rule_.kill || rule_.fail || rule_.pause > Duration{};
    const bool selects =
        schedule.nth || schedule.stride > 0 || rule_.chance || !rule_.tags.empty() || rule_.sizes;
    Require("hold", !strikes || selects, "a rule of its own");
    Require("tamper", !strikes && rule_.hold == Duration{}, "a rule of its own");
    Require("direction", rule_.hold == Duration{} || !rule_.in,
            "out: only a sender can hold a message");
    Require("direction", !rule_.tamper || !rule_.out, "in: the receiver tampers");
    Require("direction", !strikes || selects, "message, tag, size or chance with it");
    Require("burst", Find("loss") != nullptr, "loss in the same rule");
    Require("loss", Find("drop") == nullptr && Find("partition") == nullptr,
            "no loss beside drop or partition");
    if (at_moments) {
      Require(fault->term->name, Find("at") != nullptr || repeats_in_time,
              "at=TIME or message=N, or tag, size or chance, to say when");
      Require("for", false, "no duration for what happens at one moment; a pause is pause=TIME");
      Require("peer", !rule_.kill && rule_.pause == Duration{},
              "message=N with it; rank or host names the process itself");
      Require("every", schedule.period > rule_.pause, "a time longer than the pause");
    } else {
      Require("every", !repeats_in_time || schedule.lasts < schedule.period,
              "a shorter for=TIME with it");
      Require("every",
              schedule.stride == 0 || !schedule.nth ||
                  schedule.nth->last - schedule.nth->first < schedule.stride,
              "a count larger than the range that it repeats");
    }
    return first_problem_;
  }

 private:
  void Require(std::string_view name, bool holds, const char* expected) {
    const Setting* setting = Find(name);
    if (setting != nullptr && !holds && first_problem_.ok())
      first_problem_ = setting->Expected(expected);
  }

  const std::vector<Setting>& settings_;
  const FaultRule& rule_;
  Status first_problem_;
};

}  // namespace

Result<FaultRule> ParseFaultRule(std::span<const Word> words) {
  const Result<std::vector<Setting>> settings = ReadSettings(words);
  if (!settings.ok()) return settings.status();
  FaultRule rule;
  for (const Setting& setting : *settings) {
    if (Status status = Apply(setting, rule); !status.ok()) return status;
    absl::StrAppend(&rule.text, rule.text.empty() ? "" : " ", setting.text());
  }
  Combination combination(*settings, rule);
  if (Status status = combination.Check(); !status.ok()) return status;

  if (combination.Find("partition") != nullptr && combination.Find("direction") == nullptr)
    rule.in = true;
  if (rule.tamper) rule.out = !(rule.in = true);
  Schedule& schedule = rule.schedule;
  if (schedule.stride > 0 && !schedule.nth) schedule.nth = {schedule.stride, schedule.stride};
  // "pause=1s every=10s" first pauses after ten seconds.
  if (schedule.lasts == kForever && combination.Find("at") == nullptr)
    schedule.at = schedule.period;
  return rule;
}

Result<FaultRules> ParseFaults(std::string_view text) {
  if (text.size() > kMaxFaultBytes) {
    return Invalid(absl::StrCat("the faults are longer than ", kMaxFaultBytes, " bytes"));
  }
  FaultRules rules;
  for (const Statement& statement : SplitStatements(text)) {
    if (rules.size() == kMaxFaultRules)
      return statement.front().Mistake(absl::StrCat("expected at most ", kMaxFaultRules, " rules"));
    Result<FaultRule> rule = ParseFaultRule(statement);
    if (!rule.ok()) return rule.status();
    rules.push_back(*std::move(rule));
  }
  return rules;
}

std::string FormatFaults(const FaultRules& rules) {
  return absl::StrJoin(rules, "; ",
                       [](std::string* out, const FaultRule& rule) { out->append(rule.text); });
}

}  // namespace holdfast
