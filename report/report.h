#ifndef HOLDFAST_REPORT_REPORT_H_
#define HOLDFAST_REPORT_REPORT_H_

#include <optional>
#include <string>
#include <vector>

#include "report/job.h"
#include "report/network.h"
#include "report/suspects.h"

namespace holdfast::report {

// All that there is to say of one job. Every form of output is made from this. It refers to the
// job.
struct Report {
  struct Section {
    const char* key;  // In JSON.
    const char* heading;
    std::vector<std::string> lines;
  };

  // `which` indexes the folder's jobs.
  Report(const Folder& folder, size_t which);

  // Such as "eth1 on node7".
  std::string NameOf(size_t nic) const;
  std::string Verdict() const;
  std::string Headline(const Suspect& suspect) const;

  const Job& job;
  Network network;
  std::vector<Suspect> suspects;
  std::optional<std::string> suspect_network;
  bool stuck;
  std::vector<Section> sections;
};

std::string AsText(const Report& report);
std::string AsJson(const Report& report);
std::string AsPrometheus(const Report& report);
std::string AsHtml(const Report& report);

}  // namespace holdfast::report

#endif  // HOLDFAST_REPORT_REPORT_H_
