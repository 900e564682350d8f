#ifndef HOLDFAST_RUNTIME_REPORTER_H_
#define HOLDFAST_RUNTIME_REPORTER_H_

#include <string>
#include <vector>

#include "diagnostics/statistics.h"
#include "holdfast/options.h"

namespace holdfast {

// Tells an endpoint's owner what it has done: in its statistics file, and in its last log lines.
class Reporter {
 public:
  explicit Reporter(const EndpointOptions& options)
      : folder_(options.stats_dir), job_key_(options.job_key), summary_(options.summary) {}

  // Each returns the lines to log. A file that cannot be written stops nothing.
  std::vector<std::string> Save(Statistics statistics) const;
  std::vector<std::string> Conclude(Statistics statistics,
                                    const std::vector<std::string>& idle_rules) const;

 private:
  std::string folder_;
  std::string job_key_;
  bool summary_;
};

}  // namespace holdfast

#endif  // HOLDFAST_RUNTIME_REPORTER_H_
