#include "report/job.h"

#include <algorithm>
#include <filesystem>
#include <map>
#include <tuple>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/text.h"
#include "report/words.h"

namespace holdfast::report {

namespace {

constexpr Milliseconds kUsualSaveInterval = 2000;

// 0 if never.
Milliseconds FirstHeard(const Statistics& by, const Statistics& of) {
  Milliseconds first = 0;
  for (const Statistics::Link& link : by.links) {
    if (link.peer.incarnation == of.self.incarnation && link.first_heard != 0 &&
        (first == 0 || link.first_heard < first))
      first = link.first_heard;
  }
  return first;
}

// Spawned ranks have a job id of their own, and belong with those that they talked to.
void JoinSpawned(std::vector<std::vector<Statistics>>& groups) {
  std::map<uint64_t, size_t> group_of;
  for (size_t index = 0; index < groups.size(); ++index) {
    for (const Statistics& one : groups[index]) group_of[one.self.incarnation] = index;
  }
  for (size_t index = 0; index < groups.size(); ++index) {
    std::vector<Statistics>& group = groups[index];
    // It grows meanwhile.
    for (size_t member = 0; member < group.size(); ++member) {
      std::set<size_t> others;
      for (const Statistics::Link& link : group[member].links) {
        if (const auto found = group_of.find(link.peer.incarnation);
            found != group_of.end() && found->second != index &&
            groups[found->second].front().run_id == group.front().run_id)
          others.insert(found->second);
      }
      for (const size_t other : others) {
        for (Statistics& one : std::exchange(groups[other], {})) {
          group_of[one.self.incarnation] = index;
          group.push_back(std::move(one));
        }
      }
    }
    std::ranges::stable_sort(group, {}, &Statistics::opened);
  }
  std::erase_if(groups, [](const std::vector<Statistics>& group) { return group.empty(); });
}

// Older files have no batch id. Under Slurm with PMIx, their job id is "slurm.pmix.JOB.STEP".
std::string BatchOf(const Statistics& endpoint) {
  if (!endpoint.batch_id.empty() || endpoint.save_interval_ms != 0) return endpoint.batch_id;
  const std::vector<std::string> parts = absl::StrSplit(endpoint.job_id, '.');
  return parts.size() == 4 && endpoint.job_id.starts_with("slurm.pmix.") ? parts[2] : "";
}

std::vector<std::vector<Statistics>> IntoSteps(std::vector<Statistics> all) {
  const auto order = [](const Statistics& one) {
    return std::tie(one.run_id, one.job_key, one.job_id, one.opened, one.self.incarnation);
  };
  std::sort(all.begin(), all.end(),
            [&](const auto& a, const auto& b) { return order(a) < order(b); });
  std::vector<std::vector<Statistics>> groups;
  std::set<uint64_t> known;  // To the last group.
  Milliseconds until = 0;
  for (Statistics& one : all) {
    // Clocks can differ, so having talked counts too.
    const bool talked = known.contains(one.self.incarnation);
    if (groups.empty() || one.run_id != groups.back()[0].run_id ||
        one.job_key != groups.back()[0].job_key || one.job_id != groups.back()[0].job_id ||
        (one.opened > until && !talked)) {
      groups.emplace_back();
      known.clear();
      until = 0;
    }
    until = std::max(until, one.written + (one.closed ? 0 : UnwrittenLife(one)));
    for (const Statistics::Link& link : one.links) known.insert(link.peer.incarnation);
    groups.back().push_back(std::move(one));
  }
  JoinSpawned(groups);
  return groups;
}

std::vector<Job> IntoJobs(std::vector<std::vector<Statistics>> steps) {
  std::map<std::tuple<std::string, std::string, size_t>, std::vector<std::vector<Statistics>>>
      by_job;
  for (size_t index = 0; index < steps.size(); ++index) {
    const std::string batch = BatchOf(steps[index].front());
    const std::string run = batch.empty() ? steps[index].front().run_id.value_or("") : "";
    by_job[{batch, run, batch.empty() && run.empty() ? index : 0}].push_back(
        std::move(steps[index]));
  }
  std::vector<Job> jobs;
  for (auto& [key, own] : by_job) jobs.emplace_back(std::move(own));
  std::stable_sort(jobs.begin(), jobs.end(),
                   [](const Job& a, const Job& b) { return a.written() > b.written(); });
  return jobs;
}

Milliseconds WrittenOf(Job::Step step) {
  return std::ranges::max_element(step, {}, &Statistics::written)->written;
}

void AddMissing(const Job& job, Job::Step step, std::vector<std::string>& lines) {
  std::map<uint64_t, Statistics::Identity> absent;
  std::set<uint32_t> ranks;
  uint32_t ranks_known = 0;
  for (const Statistics& endpoint : step) {
    if (endpoint.self.rank) ranks.insert(*endpoint.self.rank);
    ranks_known = std::max(ranks_known, endpoint.ranks_known);
    for (const Statistics::Link& link : endpoint.links) {
      if (job.Find(link.peer.incarnation) == nullptr)
        absent.emplace(link.peer.incarnation, link.peer);
    }
  }
  for (const auto& [incarnation, who] : absent) {
    lines.push_back(absl::StrFormat("There is no usable file of %s (%s%016x%s).", NameOf(who),
                                    kStatisticsPrefix, incarnation, kStatisticsExtension));
    if (who.rank) ranks.insert(*who.rank);
  }
  const Milliseconds newest = WrittenOf(step);
  std::vector<const Statistics*> stale;
  for (const Statistics& endpoint : step) {
    if (!endpoint.closed && endpoint.written + 2 * UnwrittenLife(endpoint) < newest)
      stale.push_back(&endpoint);
  }
  std::stable_sort(stale.begin(), stale.end(),
                   [](auto* a, auto* b) { return a->written < b->written; });
  for (const Statistics* endpoint : stale)
    lines.push_back(absl::StrCat("The file of ", NameOf(endpoint->self), " stops ",
                                 Seconds(static_cast<double>(newest - endpoint->written)),
                                 " before the newest, without a close."));
  if (ranks_known > ranks.size())
    lines.push_back(absl::StrCat("At least ", Counted(ranks_known - ranks.size(), "rank"),
                                 " left no trace at all."));
}

}  // namespace

Milliseconds UnwrittenLife(const Statistics& endpoint) {
  return std::max(endpoint.save_interval_ms, kUsualSaveInterval);
}

Job::Job(std::vector<std::vector<Statistics>> steps) {
  const auto opened = [](const std::vector<Statistics>& step) {
    return std::ranges::min_element(step, {}, &Statistics::opened)->opened;
  };
  std::stable_sort(steps.begin(), steps.end(),
                   [&](const auto& a, const auto& b) { return opened(a) < opened(b); });
  for (std::vector<Statistics>& step : steps) {
    std::stable_sort(step.begin(), step.end(),
                     [](const auto& a, const auto& b) { return a.self.rank < b.self.rank; });
    for (Statistics& endpoint : step) {
      index_[endpoint.self.incarnation] = endpoints_.size();
      opened_ = std::min(opened_, endpoint.opened);
      written_ = std::max(written_, endpoint.written);
      endpoints_.push_back(std::move(endpoint));
    }
    step_ends_.push_back(endpoints_.size());
  }
}

std::vector<Job::Step> Job::steps() const {
  std::vector<Step> all;
  size_t begin = 0;
  for (const size_t end : step_ends_) {
    all.push_back(Step(endpoints_).subspan(begin, end - begin));
    begin = end;
  }
  return all;
}

Job Job::Only(size_t step) const {
  const Step own = steps()[step];
  return Job({std::vector(own.begin(), own.end())});
}

std::vector<const Statistics*> Job::Current() const {
  std::vector<const Statistics*> current;
  for (const Step step : steps()) {
    if (WrittenOf(step) + UnwrittenLife(step.front()) < written_) continue;
    for (const Statistics& endpoint : step) current.push_back(&endpoint);
  }
  return current;
}

std::string Job::id() const {
  const std::string batch = BatchOf(endpoints_.front());
  return batch.empty() ? endpoints_.front().job_id : batch;
}

const Statistics* Job::Find(uint64_t incarnation) const {
  const auto found = index_.find(incarnation);
  return found == index_.end() ? nullptr : &endpoints_[found->second];
}

Milliseconds Job::WrittenAsSeenBy(const Statistics& other, const Statistics& one) {
  const Milliseconds here = FirstHeard(one, other);
  const Milliseconds there = FirstHeard(other, one);
  return other.written + (here != 0 && there != 0 ? here - there : 0);
}

bool Job::closed() const { return std::ranges::all_of(Current(), &Statistics::closed); }

std::string Job::Title() const {
  std::set<std::string> hosts;
  for (const Statistics& endpoint : endpoints_) hosts.insert(endpoint.self.host);
  return absl::StrCat(
      id().empty() ? "A job" : "Job " + Printable(id()), ": ",
      step_ends_.size() > 1 ? Counted(step_ends_.size(), "step") + " with " : "",
      Counted(endpoints_.size(), "endpoint"), " on ", Counted(hosts.size(), "host"), ", from ",
      Clock(opened_), " for ", Seconds(static_cast<double>(written_ - opened_)),
      closed() ? "" : "; not closed, and last known to be running at " + Clock(written_));
}

std::vector<std::string> Job::Missing() const {
  std::vector<std::string> lines;
  for (const Step step : steps()) AddMissing(*this, step, lines);
  return lines;
}

Result<std::set<std::string>> ListFolder(const std::string& path) {
  std::set<std::string> files;
  std::error_code error;
  for (const std::filesystem::path& file : std::filesystem::directory_iterator(path, error)) {
    // Drafts, traces and pages are holdfast's own too.
    if (file.extension() != ".tmp" && file.extension() != ".trace" && file.extension() != ".html")
      files.insert(file);
  }
  if (error) return SystemError("cannot read the folder " + Quoted(path), error.value());
  return files;
}

Result<Folder> ReadFolder(const std::string& path, const Selection& selection) {
  const Result<std::set<std::string>> files = ListFolder(path);
  if (!files.ok()) return files.status();
  uint64_t size = 0;
  for (const std::string& file : *files) {
    std::error_code error;
    const uint64_t own = std::filesystem::file_size(file, error);
    if (!error && own <= kMaxStatisticsSize && !selection.passed_over.contains(file)) size += own;
  }
  if (size > kMaxFolderSize)
    return Invalid(absl::StrCat("the files in ", Quoted(path), " are past the limit of ",
                                kMaxFolderSize >> 30, " GiB for one folder"));
  Folder folder;
  std::map<uint64_t, Statistics> latest;
  for (const std::string& file : *files) {
    if (selection.passed_over.contains(file)) continue;
    std::error_code ignored;
    Result<Statistics> read = std::filesystem::is_regular_file(file, ignored)
                                  ? ReadStatistics(file)
                                  : Invalid(Quoted(file) + " is not a file");
    if (!read.ok()) {
      folder.problems.push_back(read.status().message());
    } else if (!selection.run_id || read->run_id == selection.run_id) {
      Statistics& kept = latest[read->self.incarnation];
      if (read->written >= kept.written) kept = *std::move(read);
    }
  }
  std::vector<Statistics> all;
  for (auto& [incarnation, statistics] : latest) all.push_back(std::move(statistics));
  folder.jobs = IntoJobs(IntoSteps(std::move(all)));
  return folder;
}

}  // namespace holdfast::report
