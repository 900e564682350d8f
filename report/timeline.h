#ifndef HOLDFAST_REPORT_TIMELINE_H_
#define HOLDFAST_REPORT_TIMELINE_H_

#include <cstddef>
#include <vector>

#include "report/report.h"

namespace holdfast::report {

// What came in at some interfaces, in equal steps from a job's opening to its last file.
struct Timeline {
  static constexpr size_t kSteps = 60;

  Timeline(const Job& job, const std::vector<const Nic*>& nics);

  std::vector<double> megabytes_per_second = std::vector<double>(kSteps);
  std::vector<double> percent_missing = std::vector<double>(kSteps);
};

}  // namespace holdfast::report

#endif  // HOLDFAST_REPORT_TIMELINE_H_
