#ifndef HOLDFAST_REPORT_JOB_H_
#define HOLDFAST_REPORT_JOB_H_

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "diagnostics/statistics.h"

namespace holdfast::report {

// The files of one job.
class Job {
 public:
  explicit Job(std::vector<Statistics> endpoints);

  const std::vector<Statistics>& endpoints() const { return endpoints_; }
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
  absl::flat_hash_map<uint64_t, size_t> index_;
  Milliseconds opened_;
  Milliseconds written_ = 0;
};

struct Folder {
  std::vector<Job> jobs;              // The one written last comes first.
  std::vector<std::string> problems;  // One for each file that could not be used.
};

// Files are of one job if they have the same key and id, and no time lies between their lives; or
// if they are of one run, and have talked. Those named in `passed_over` are not read.
Result<Folder> ReadFolder(const std::string& path, const std::set<std::string>& passed_over = {});
// The files that it would read.
Result<std::set<std::string>> ListFolder(const std::string& path);

}  // namespace holdfast::report

#endif  // HOLDFAST_REPORT_JOB_H_
