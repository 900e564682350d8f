#ifndef HOLDFAST_REPORT_JOB_H_
#define HOLDFAST_REPORT_JOB_H_

#include <cstdint>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "diagnostics/statistics.h"

namespace holdfast::report {

// The files of one job. It has a step for each time that its script launched a program.
class Job {
 public:
  using Step = std::span<const Statistics>;

  // None is empty.
  explicit Job(std::vector<std::vector<Statistics>> steps);

  const std::vector<Statistics>& endpoints() const { return endpoints_; }
  // The first to begin comes first.
  std::vector<Step> steps() const;
  // A job of one of those alone.
  Job Only(size_t step) const;
  // The endpoints of the steps that were still running when the newest file was written.
  std::vector<const Statistics*> Current() const;
  // The batch system's, or else the launcher's. It may be empty.
  std::string id() const;
  // Null if it left no file.
  const Statistics* Find(uint64_t incarnation) const;
  // When `other` wrote its file, by the clock of `one`. Both heard their first packets at about one
  // moment.
  static Milliseconds WrittenAsSeenBy(const Statistics& other, const Statistics& one);
  Milliseconds opened() const { return opened_; }
  Milliseconds written() const { return written_; }
  bool closed() const;
  // Such as "job 1234: 8 endpoints on 2 hosts, from ... for 3.5 s".
  std::string Title() const;
  // A sentence for each endpoint or rank that others know of, and that left no file or a stale one.
  std::vector<std::string> Missing() const;

 private:
  std::vector<Statistics> endpoints_;
  std::vector<size_t> step_ends_;
  absl::flat_hash_map<uint64_t, size_t> index_;
  Milliseconds opened_ = INT64_MAX;
  Milliseconds written_ = 0;
};

struct Folder {
  std::vector<Job> jobs;              // The one written last comes first.
  std::vector<std::string> problems;  // One for each file that could not be used.
};

// How much older than its endpoint's end a last file may be.
Milliseconds UnwrittenLife(const Statistics& endpoint);

inline constexpr uint64_t kMaxFolderSize = uint64_t{4} << 30;

struct Selection {
  std::set<std::string> passed_over;  // These files are not read.
  std::optional<std::string> run_id;  // If set, those of other runs are left out.
};

// Files are of one step if they have the same key and id, and no time lies between their lives; or
// if they are of one run, and have talked. Steps are of one job if they are of one batch job, or
// outside any, of one run.
Result<Folder> ReadFolder(const std::string& path, const Selection& selection = {});
// The files that it would read.
Result<std::set<std::string>> ListFolder(const std::string& path);

}  // namespace holdfast::report

#endif  // HOLDFAST_REPORT_JOB_H_
