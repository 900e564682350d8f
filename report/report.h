#ifndef HOLDFAST_REPORT_REPORT_H_
#define HOLDFAST_REPORT_REPORT_H_

#include <string>

#include "report/job.h"
#include "report/network.h"
#include "report/topology.h"
#include "report/verdict.h"

namespace holdfast::report {

// All that there is to say of one job. Every form of output is made from this. It refers to the
// job.
struct Report : Findings {
  // `which` indexes the folder's jobs.
  Report(const Folder& folder, size_t which, const Topology& topology = {});

  const Job& job;
  Network network;
  bool stuck;
};

Json AsJson(const Report& report);
std::string AsPrometheus(const Report& report);
std::string AsHtml(const Report& report);

}  // namespace holdfast::report

#endif  // HOLDFAST_REPORT_REPORT_H_
