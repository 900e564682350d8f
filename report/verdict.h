#ifndef HOLDFAST_REPORT_VERDICT_H_
#define HOLDFAST_REPORT_VERDICT_H_

#include <string>
#include <vector>

#include "nlohmann/json.hpp"
#include "report/suspects.h"

namespace holdfast::report {

using Json = nlohmann::ordered_json;

// Such as "Have eth1 on node7 looked at: loss." There must be a suspect.
std::string VerdictOn(const std::vector<Suspect>& suspects);
std::string Headline(const Suspect& suspect);

struct Section {
  const char* key;  // In JSON.
  const char* heading;
  std::vector<std::string> lines;
};

// What every verdict has, whether it is of a job, of many, or of a check.
struct Findings {
  std::string title;
  std::string verdict;
  std::vector<Suspect> suspects;
  std::vector<Section> sections;
};

std::string AsText(const Findings& findings);
Json AsJson(const Findings& findings);
// On one line, and in ASCII.
std::string Dump(const Json& json);
// A line for each host whose own interface is suspected, with no other part as likely.
std::string AsHostList(const Findings& findings);

}  // namespace holdfast::report

#endif  // HOLDFAST_REPORT_VERDICT_H_
