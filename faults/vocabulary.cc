#include "faults/vocabulary.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/text.h"
#include "wire/datagram_kinds.h"

namespace holdfast {

namespace {

constexpr Duration kLongest = std::chrono::hours(24 * 365);
constexpr double kLeastRate = 1e3;
constexpr double kGreatestRate = 1e13;

// A bare number is refused, since 0.5 might mean either half or half a percent.
template <auto kMember>
bool SetProbability(const std::string& value, FaultRule& rule) {
  absl::string_view text = value;
  const bool marked = absl::ConsumeSuffix(&text, "%");
  double percent = 0;
  if (!absl::SimpleAtod(text, &percent) || !(percent >= 0 && percent <= 100)) return false;
  rule.*kMember = percent / 100;
  return marked || percent == 0;
}

bool ReadTime(const std::string& value, Duration least, Duration& time) {
  time = ParseDuration(value).value_or(kForever);
  return time >= least && time <= kLongest;
}

template <Duration FaultRule::*kMember, int kLeast>
bool SetTime(const std::string& value, FaultRule& rule) {
  return ReadTime(value, Duration(kLeast), rule.*kMember);
}

// "10ms", or "10ms-50ms".
bool SetHold(const std::string& value, FaultRule& rule) {
  if (ReadTime(value, Duration(1), rule.hold)) return ReadTime(value, rule.hold, rule.longest_hold);
  const std::pair<std::string, std::string> ends =
      absl::StrSplit(absl::StrReplaceAll(value, {{"..", "-"}}), absl::MaxSplits('-', 1));
  if (!ReadTime(ends.first, {}, rule.hold)) return false;
  rule.hold = std::max(rule.hold, Duration(1));
  return ReadTime(ends.second, rule.hold, rule.longest_hold);
}

template <bool FaultRule::*kMember>
bool TurnOn(const std::string& /*value*/, FaultRule& rule) {
  return rule.*kMember = true;
}

bool SetRate(const std::string& value, FaultRule& rule) {
  absl::string_view text = value;
  absl::ConsumeSuffix(&text, "/s");
  // "mbps" is refused: it is bits to most people, and bytes to tc.
  if (!absl::ConsumeSuffix(&text, "bit")) return false;
  const double scale = absl::ConsumeSuffix(&text, "k")   ? 1e3
                       : absl::ConsumeSuffix(&text, "m") ? 1e6
                       : absl::ConsumeSuffix(&text, "g") ? 1e9
                                                         : 1;
  double number = 0;
  if (!absl::SimpleAtod(text, &number) ||
      !(number * scale >= kLeastRate && number * scale <= kGreatestRate))
    return false;
  rule.bits_per_second = static_cast<uint64_t>(std::llround(number * scale));
  return true;
}

bool SetLargest(const std::string& value, FaultRule& rule) {
  absl::string_view text = value;
  if (!absl::ConsumeSuffix(&text, "bytes")) absl::ConsumeSuffix(&text, "b");
  return absl::SimpleAtoi(text, &rule.largest);
}

// "3", "3-5", "3..5", or "3-" for all from 3.
std::optional<Span> ReadSpan(const std::string& value) {
  const std::vector<std::string> ends =
      absl::StrSplit(absl::StrReplaceAll(value, {{"..", "-"}}), absl::MaxSplits('-', 1));
  Span span{.last = UINT64_MAX};
  const bool read = absl::SimpleAtoi(ends.front(), &span.first) &&
                    (ends.back().empty() || absl::SimpleAtoi(ends.back(), &span.last));
  return read && span.first <= span.last ? std::optional(span) : std::nullopt;
}

template <Selection FaultRule::*kMember>
bool AddNumbers(const std::string& value, FaultRule& rule) {
  const std::optional<Span> span = ReadSpan(value);
  if (span) (rule.*kMember).numbers.push_back(*span);
  return span.has_value();
}

template <Selection FaultRule::*kMember>
bool AddPattern(const std::string& value, FaultRule& rule) {
  (rule.*kMember).patterns.push_back(value);
  return std::all_of(value.begin(), value.end(), [](char letter) {
    return absl::ascii_isalnum(letter) ||
           std::string_view("-_.:*?").find(letter) != std::string_view::npos;
  });
}

template <Selection FaultRule::*kMember>
bool AddEither(const std::string& value, FaultRule& rule) {
  const bool numeric = value.find_first_not_of("0123456789-") == std::string::npos;
  return AddNumbers<kMember>(value, rule) || (!numeric && AddPattern<kMember>(value, rule));
}

// Also "random" or "random:1-7", which stand alone.
bool AddRanks(const std::string& value, FaultRule& rule) {
  absl::string_view rest = value;
  if (rule.random_rank) return false;
  if (!absl::ConsumePrefix(&rest, "random")) return AddNumbers<&FaultRule::ranks>(value, rule);
  rule.random_rank = true;
  return rule.ranks.empty() &&
         (rest.empty() || (absl::ConsumePrefix(&rest, ":") &&
                           AddNumbers<&FaultRule::ranks>(std::string(rest), rule)));
}

bool AddTags(const std::string& value, FaultRule& rule) {
  if (value == "collective") return AddPattern<&FaultRule::tags>(value, rule);
  return AddNumbers<&FaultRule::tags>(value, rule) && rule.tags.numbers.back().first <= INT32_MAX;
}

// As a span, in which a number may end in k, m or g for a power of 1024.
bool SetSizes(const std::string& value, FaultRule& rule) {
  std::vector<std::string> ends =
      absl::StrSplit(absl::StrReplaceAll(value, {{"..", "-"}}), absl::MaxSplits('-', 1));
  for (std::string& end : ends) {
    absl::string_view text = end;
    for (const char* unit : {"bytes", "ib", "b"}) absl::ConsumeSuffix(&text, unit);
    const int shift = absl::ConsumeSuffix(&text, "k")   ? 10
                      : absl::ConsumeSuffix(&text, "m") ? 20
                      : absl::ConsumeSuffix(&text, "g") ? 30
                                                        : 0;
    if (uint64_t number = 0; absl::SimpleAtoi(text, &number) && number <= UINT64_MAX >> shift)
      end = std::to_string(number << shift);
  }
  rule.sizes = ReadSpan(absl::StrJoin(ends, "-"));
  return rule.sizes.has_value();
}

bool SetPath(const std::string& value, FaultRule& rule) {
  const std::vector<std::string> parts = absl::StrSplit(value, '/');
  return parts.size() == 2 && absl::SimpleAtoi(parts[0], &rule.path) &&
         absl::SimpleAtoi(parts[1], &rule.paths) && rule.path >= 1 && rule.path <= rule.paths;
}

bool SetDirection(const std::string& value, FaultRule& rule) {
  rule.out = value == "out" || value == "both";
  rule.in = value == "in" || value == "both";
  return rule.out || rule.in;
}

bool AddKind(const std::string& value, FaultRule& rule) {
  for (const KindName& kind : kKindNames) {
    if (value != kind.name) continue;
    rule.kinds |= kind.kinds;
    return true;
  }
  return false;
}

bool SetNth(const std::string& value, FaultRule& rule) {
  rule.schedule.nth = ReadSpan(value);
  return rule.schedule.nth && rule.schedule.nth->first > 0;
}

bool SetRepeat(const std::string& value, FaultRule& rule) {
  if (uint64_t count = 0; absl::SimpleAtoi(value, &count))
    return (rule.schedule.stride = count) > 0;
  return ReadTime(value, std::chrono::microseconds(1), rule.schedule.period);
}

using Role = Term::Role;
constexpr const char* kPercentage = "a percentage from 0% to 100%, such as 5%";
constexpr const char* kTime = "a time with its unit, such as 10ms, of at most a year";
constexpr const char* kLasting = "a time above zero with its unit, such as 10ms, of at most a year";
constexpr const char* kOrdinal = "a count from 1, such as 5, or a range such as 5-9";

constexpr std::array kTerms{
    Term{"loss", Role::kDatagramFault, kPercentage, false, SetProbability<&FaultRule::loss>},
    Term{"duplicate", Role::kDatagramFault, kPercentage, false,
         SetProbability<&FaultRule::duplicate>},
    Term{"reorder", Role::kDatagramFault, kPercentage, false, SetProbability<&FaultRule::reorder>},
    Term{"corrupt", Role::kDatagramFault, kPercentage, false, SetProbability<&FaultRule::corrupt>},
    Term{"swap", Role::kDatagramFault, kPercentage, false, SetProbability<&FaultRule::swap>},
    Term{"truncate", Role::kDatagramFault, kPercentage, false,
         SetProbability<&FaultRule::truncate>},
    Term{"delay", Role::kDatagramFault, kTime, false, SetTime<&FaultRule::delay, 0>},
    Term{"jitter", Role::kDatagramFault, kTime, false, SetTime<&FaultRule::jitter, 0>},
    Term{"rate", Role::kDatagramFault, "bits a second, from 1kbit, such as 100mbit or 1gbit", false,
         SetRate},
    Term{"blackhole", Role::kDatagramFault,
         "the bytes of the largest datagram to pass, such as 1300", false, SetLargest},
    Term{"drop", Role::kDatagramFault, nullptr, false,
         [](const std::string&, FaultRule& rule) {
           rule.loss = 1;
           return true;
         }},
    Term{"partition", Role::kDatagramFault, nullptr, false,
         [](const std::string&, FaultRule& rule) {
           rule.loss = 1;
           return true;
         }},

    Term{"kill", Role::kProcessFault, nullptr, false, TurnOn<&FaultRule::kill>},
    Term{"pause", Role::kProcessFault, kLasting, false, SetTime<&FaultRule::pause, 1>},
    Term{"fail", Role::kProcessFault, nullptr, false, TurnOn<&FaultRule::fail>},
    Term{"hold", Role::kProcessFault,
         "a time above zero with its unit, such as 10ms, or a range such as 1ms-50ms, of at most a "
         "year",
         false, SetHold},
    Term{"tamper", Role::kProcessFault, kPercentage, false, SetProbability<&FaultRule::tamper>},

    Term{"rank", Role::kCondition, "ranks, such as 3 or 0,4-7; or random, or random:1-7", true,
         AddRanks},
    Term{"host", Role::kCondition, "host names, such as node7,gpu*; only * and ? are wildcards",
         true, AddPattern<&FaultRule::hosts>},
    Term{"peer", Role::kCondition, "ranks, host names or IP addresses; only * and ? are wildcards",
         true, AddEither<&FaultRule::peers>},
    Term{"at", Role::kCondition, kTime, false,
         [](const std::string& value, FaultRule& rule) {
           return ReadTime(value, {}, rule.schedule.at);
         }},
    Term{"for", Role::kCondition, kLasting, false,
         [](const std::string& value, FaultRule& rule) {
           return ReadTime(value, Duration(1), rule.schedule.lasts);
         }},
    Term{"every", Role::kCondition, "a time with its unit, such as 2s, or a count from 1", false,
         SetRepeat},
    Term{"burst", Role::kDatagramCondition, "the mean number of datagrams lost in a row, such as 5",
         false,
         [](const std::string& value, FaultRule& rule) {
           return absl::SimpleAtoi(value, &rule.burst) && rule.burst > 0;
         }},
    Term{"rail", Role::kDatagramCondition,
         "interfaces, such as eth1 or ib*, or their numbers from 0", true,
         AddEither<&FaultRule::rails>},
    Term{"path", Role::kDatagramCondition, "one of several, counted from 1, such as 2/4", false,
         SetPath},
    Term{"direction", Role::kCondition, "out, in or both", false, SetDirection},
    Term{"kind", Role::kDatagramCondition,
         "data, message, bulk, access, reply, ack, probe, control, close, handshake, hello, "
         "challenge, confirm, "
         "welcome, refusal or reset",
         true, AddKind},
    Term{"packet", Role::kDatagramCondition, kOrdinal, false, SetNth},
    Term{"message", Role::kProcessCondition, kOrdinal, false, SetNth},
    Term{"tag", Role::kProcessCondition, "MPI tags, such as 7 or 1,10-20; or collective", true,
         AddTags},
    Term{"size", Role::kProcessCondition, "bytes, such as 8, 1k-64k, or 1m- for that or more",
         false, SetSizes},
    Term{"chance", Role::kProcessCondition, kPercentage, false, SetProbability<&FaultRule::chance>},
    Term{"once", Role::kProcessCondition, nullptr, false, TurnOn<&FaultRule::once>},
};

}  // namespace

std::span<const Term> Vocabulary() { return kTerms; }

}  // namespace holdfast
