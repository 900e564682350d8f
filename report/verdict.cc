#include "report/verdict.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "report/words.h"

namespace holdfast::report {

namespace {

constexpr size_t kMaxLines = 12;  // Of one section, as text.

std::string CausesOf(const Suspect& suspect) {
  return absl::StrJoin(suspect.causes, " and ", [](std::string* out, const std::string& cause) {
    out->append(cause == "mtu" ? "a wrong MTU" : cause == "speed" ? "low speed" : cause);
  });
}

const char* SideOf(const Suspect& suspect) {
  if (suspect.part.kind == Part::Kind::kNetwork) return " between most hosts";
  if (suspect.side == Side::kUplink) return " between it and other switches";
  if (suspect.part.kind != Part::Kind::kInterface) return "";
  return suspect.side == Side::kIn    ? " of what comes in"
         : suspect.side == Side::kOut ? " of what goes out"
                                      : " in both directions";
}

Json Identify(const Part& part) {
  constexpr std::array kKinds{"interface", "router", "rack", "fabric", "network"};
  return {{"host", part.host},
          {"interface", part.interface},
          {"address", part.address},
          {"kind", kKinds[static_cast<size_t>(part.kind)]},
          {"name", part.name}};
}

}  // namespace

std::string VerdictOn(const std::vector<Suspect>& suspects) {
  const Suspect& first = suspects.front();
  const auto rest = std::count_if(suspects.begin() + 1, suspects.end(), [&](const Suspect& other) {
    return other.part != first.or_else;
  });
  return absl::StrCat("Have ", NameOf(first.part),
                      first.or_else ? " or " + NameOf(*first.or_else) : "",
                      " looked at: ", CausesOf(first),
                      first.part.kind != Part::Kind::kInterface ? SideOf(first) : "", ".",
                      rest == 0   ? ""
                      : rest == 1 ? " There is 1 more suspect."
                                  : absl::StrCat(" There are ", rest, " more suspects."));
}

std::string Headline(const Suspect& suspect) {
  const bool both_ends = suspect.or_else && suspect.or_else->kind == Part::Kind::kInterface &&
                         suspect.part.kind == Part::Kind::kInterface;
  return absl::StrCat(
      NameOf(suspect.part), ": ", CausesOf(suspect), SideOf(suspect),
      suspect.first == 0 ? ""
      : suspect.last == 0
          ? ", since " + Clock(suspect.first)
          : absl::StrCat(", from ", Clock(suspect.first), " to ", Clock(suspect.last)),
      ".",
      suspect.or_else
          ? absl::StrCat(" The data cannot tell it from ", both_ends ? "the other end, " : "",
                         NameOf(*suspect.or_else), both_ends ? ", or from what lies between." : ".")
          : "");
}

std::string AsText(const Findings& findings) {
  std::string text = absl::StrCat(findings.title, "\n\n", findings.verdict, "\n");
  size_t place = 0;
  for (const Suspect& suspect : findings.suspects) {
    absl::StrAppend(&text, "\n", ++place, ". ", Headline(suspect), "\n");
    for (const std::string& line : suspect.evidence) absl::StrAppend(&text, "   ", line, "\n");
  }
  for (const auto& [key, heading, lines] : findings.sections) {
    if (!lines.empty()) absl::StrAppend(&text, "\n", heading, ":\n");
    for (size_t i = 0; i < std::min(lines.size(), kMaxLines); ++i)
      absl::StrAppend(&text, "   ", lines[i], "\n");
    if (lines.size() > kMaxLines)
      absl::StrAppend(&text, "   And ", lines.size() - kMaxLines, " more, which --json lists.\n");
  }
  return text;
}

Json AsJson(const Findings& findings) {
  constexpr std::array kDirections{"in", "out", "both", "uplink"};
  Json json{{"suspects", Json::array()}, {"verdict", findings.verdict}};
  for (const Suspect& suspect : findings.suspects) {
    Json& entry = json["suspects"].emplace_back(Identify(suspect.part));
    entry.update({{"direction", kDirections[static_cast<size_t>(suspect.side)]},
                  {"causes", suspect.causes},
                  {"first", suspect.first},
                  {"last", suspect.last},
                  {"weight", std::llround(std::min(suspect.weight, 1e18))},
                  {"evidence", suspect.evidence}});
    if (suspect.or_else) entry["or_else"] = Identify(*suspect.or_else);
    if (suspect.part.kind == Part::Kind::kNetwork && !json.contains("suspect_network"))
      json["suspect_network"] = suspect.part.interface;
  }
  for (const Section& section : findings.sections) json[section.key] = section.lines;
  return json;
}

std::string Dump(const Json& json) {
  return json.dump(-1, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace) + "\n";
}

std::string AsHostList(const Findings& findings) {
  std::set<std::string> seen;
  std::string text;
  for (const Suspect& suspect : findings.suspects) {
    const std::string& host = suspect.part.host;
    if (!host.empty() && !suspect.or_else && seen.insert(host).second)
      absl::StrAppend(&text, Printable(host), "\n");
  }
  return text;
}

}  // namespace holdfast::report
