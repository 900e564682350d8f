#include "faults/fault_spec.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/text.h"

namespace holdfast {
namespace {

constexpr Duration kMaxDelay = std::chrono::hours(1);

// Sets one of the two members.
struct Setting {
  const char* name;
  double FaultSpec::*probability = nullptr;
  Duration FaultSpec::*duration = nullptr;
};

constexpr std::array<Setting, 7> kSettings{{
    {"loss", &FaultSpec::loss},
    {"duplicate", &FaultSpec::duplicate},
    {"reorder", &FaultSpec::reorder},
    {"corrupt", &FaultSpec::corrupt},
    {"truncate", &FaultSpec::truncate},
    {"delay", nullptr, &FaultSpec::delay},
    {"jitter", nullptr, &FaultSpec::jitter},
}};

Status Mistake(const std::string& where, const std::string& expected) {
  return {StatusCode::kInvalidArgument,
          absl::StrCat("bad fault ", Quoted(where), ": expected ", expected)};
}

// A bare number is refused, since 0.5 might mean either half or half a percent.
std::optional<double> ParseProbability(absl::string_view text) {
  double percent = 0;
  const bool marked = absl::ConsumeSuffix(&text, "%");
  if (!absl::SimpleAtod(text, &percent) || !(percent >= 0 && percent <= 100)) return std::nullopt;
  return marked || percent == 0 ? std::optional(percent / 100) : std::nullopt;
}

Status Apply(const std::string& name, const std::string& value, FaultSpec& spec) {
  const std::string whole = absl::StrCat(name, "=", value);
  const auto* setting = std::find_if(kSettings.begin(), kSettings.end(),
                                     [&](const Setting& known) { return name == known.name; });
  if (setting == kSettings.end()) {
    const auto name_of = [](std::string* out, const Setting& known) { out->append(known.name); };
    return Mistake(whole, "one of " + absl::StrJoin(kSettings, ", ", name_of));
  }
  if (setting->probability != nullptr) {
    const std::optional<double> probability = ParseProbability(value);
    if (!probability) return Mistake(whole, "a percentage from 0% to 100%, such as 5%");
    spec.*setting->probability = *probability;
  } else {
    const std::optional<Duration> duration = ParseDuration(value);
    if (!duration || *duration > kMaxDelay) return Mistake(whole, "a time up to 1h, such as 10ms");
    spec.*setting->duration = *duration;
  }
  return {};
}

}  // namespace

Result<FaultSpec> FaultSpec::Parse(std::string_view text) {
  const std::vector<std::string> words =
      absl::StrSplit(absl::StrReplaceAll(absl::AsciiStrToLower(std::string(text)), {{"=", " = "}}),
                     absl::ByAnyChar(" \t\r\n,;"), absl::SkipEmpty());
  const auto is_name = [&](size_t i) { return i + 1 < words.size() && words[i + 1] == "="; };
  FaultSpec spec;
  std::vector<std::string> given;
  for (size_t i = 0; i < words.size();) {
    const std::string& name = words[i];
    if (!is_name(i)) return Mistake(name, "NAME=VALUE, such as loss=5%");
    if (std::find(given.begin(), given.end(), name) != given.end()) {
      return Mistake(name, "each fault only once");
    }
    given.push_back(name);
    // A value runs up to the next name, so "10 ms" is one.
    std::string value;
    for (i += 2; i < words.size() && !is_name(i); ++i) {
      const bool unit = absl::ascii_isalpha(words[i][0]) || words[i][0] == '%';
      absl::StrAppend(&value, value.empty() || unit ? "" : ",", words[i]);
    }
    if (Status status = Apply(name, value, spec); !status.ok()) return status;
  }
  return spec;
}

}  // namespace holdfast
