#ifndef HOLDFAST_CLI_JOB_SUMMARY_H_
#define HOLDFAST_CLI_JOB_SUMMARY_H_

#include <set>
#include <string>
#include <vector>

#include "diagnostics/statistics.h"

namespace holdfast::cli {

// The sum of the statistics files of one job.
class JobSummary {
 public:
  // Files of other jobs are passed over.
  JobSummary(const std::string& folder, const std::string& job_key);

  // Fails, with the likely causes, unless the job used holdfast.
  Status CheckUsed(bool with_faults) const;
  std::vector<std::string> Lines() const;

 private:
  void Add(const Statistics& statistics);

  std::string folder_;
  size_t endpoints_ = 0;
  size_t unfinished_ = 0;
  size_t without_faults_ = 0;
  std::set<std::string> hosts_;
  Counters counters_;
  std::vector<Statistics::Rule> rules_;
  std::vector<std::string> unreadable_;
};

}  // namespace holdfast::cli

#endif  // HOLDFAST_CLI_JOB_SUMMARY_H_
