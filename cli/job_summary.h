#ifndef HOLDFAST_CLI_JOB_SUMMARY_H_
#define HOLDFAST_CLI_JOB_SUMMARY_H_

#include <set>
#include <string>
#include <utility>
#include <vector>

#include "diagnostics/statistics.h"
#include "holdfast/options.h"

namespace holdfast::cli {

// The sum of the statistics files of one job.
class JobSummary {
 public:
  // Make it before the job starts, and Collect() afterwards. Files that were there already, and
  // those of other jobs, are passed over.
  explicit JobSummary(std::string folder);
  void Collect(const std::string& run_id);

  // Fails, with the likely causes, unless the job used holdfast, with the faults and the
  // protection that were asked for.
  Status CheckUsed(const EndpointOptions& asked) const;
  // Fails if a rule is aimed at something that the job never met, so that it tested nothing.
  Status CheckRules() const;
  bool used() const { return endpoints_ > 0; }
  // Whether some of it is missing.
  bool partial() const { return unfinished_ + MissingRanks() > 0; }
  std::vector<std::string> Lines() const;
  // docs/mpi.md has the fields.
  std::string Json(const EndpointOptions& asked, int exit_status, bool departed) const;

 private:
  void Add(const Statistics& statistics);
  bool MetTrouble() const;
  size_t MissingRanks() const;
  bool IsStale(const Statistics::Rule& rule) const;

  std::string folder_;
  bool writable_ = true;
  std::set<std::string> earlier_;
  std::set<uint32_t> ranks_;
  uint32_t ranks_known_ = 0;
  size_t processes_ = 0;
  size_t endpoints_ = 0;
  size_t unfinished_ = 0;
  size_t for_windows_ = 0;
  size_t without_faults_ = 0;
  double lost_ = 0;  // Packets that the network lost or damaged.
  size_t with_secret_ = 0;
  size_t encrypting_ = 0;
  std::set<std::string> hosts_;
  Counters counters_;
  std::vector<Statistics::Rule> rules_;
  std::vector<std::string> remarks_;
};

}  // namespace holdfast::cli

#endif  // HOLDFAST_CLI_JOB_SUMMARY_H_
