#ifndef HOLDFAST_REPORT_HISTORY_H_
#define HOLDFAST_REPORT_HISTORY_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "report/job.h"
#include "report/network.h"
#include "report/topology.h"
#include "report/verdict.h"

namespace holdfast::report {

struct Tally;

// What many jobs say together. It keeps their links, and none of their files.
class History {
 public:
  // The topology outlives it.
  explicit History(const Topology& topology) : topology_(topology) {}

  void Add(const Folder& folder);
  void AddProblem(std::string problem) { problems_.push_back(std::move(problem)); }
  const std::vector<std::string>& problems() const { return problems_; }
  size_t jobs() const { return jobs_.size(); }

  struct PastJob {
    std::string id;
    Milliseconds opened = 0;
    Milliseconds written = 0;
    std::vector<Suspect> suspects;
  };
  enum class Trend : uint8_t { kOneJob, kWorse, kSteady, kBetter, kGone };
  struct Course {
    Milliseconds began = 0;
    Trend trend = Trend::kOneJob;
    size_t jobs_used = 0;
    size_t jobs_struck = 0;
  };
  // The suspects of the pooled links and of each job, by the weight of all their evidence.
  struct Conclusion : Findings {
    std::vector<Course> courses;  // One for each suspect.
  };
  Conclusion Conclude() const;

 private:
  void Add(const Job& job);
  // For each job that used the part, the earliest first.
  std::vector<Tally> TalliesOf(const Suspect& suspect,
                               const std::vector<Candidate>& candidates) const;

  const Topology& topology_;
  std::vector<PastJob> jobs_;
  Network pooled_;
  std::vector<size_t> job_of_path_;
  std::map<std::pair<std::string, std::string>, size_t> nics_;  // By host and name.
  std::vector<std::string> problems_;
};

Json AsJson(const History::Conclusion& conclusion);

}  // namespace holdfast::report

#endif  // HOLDFAST_REPORT_HISTORY_H_
