#include "report/history.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <span>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/text.h"
#include "report/evidence.h"
#include "report/localize.h"
#include "report/words.h"

namespace holdfast::report {

// What one job saw of one part.
struct Tally {
  double rate() const { return faults / std::max(packets, 1.0); }

  const History::PastJob* job = nullptr;
  double packets = 0;
  double faults = 0;     // Packets that were lost or damaged, to outages too.
  bool accused = false;  // By that job alone.
  Milliseconds first = 0;
};

namespace {

// With this much, a job counts as struck once the part is a suspect anyway.
constexpr double kNotableEvidence = 5;
// A change is this many standard deviations, and this factor.
constexpr double kDeviations = 3;
constexpr double kChange = 1.5;
constexpr double kTellingFaults = 5;

Tally Sum(std::span<const Tally> tallies) {
  Tally sum;
  for (const Tally& tally : tallies) {
    sum.packets += tally.packets;
    sum.faults += tally.faults;
  }
  return sum;
}

bool IsStruck(const Tally& tally) {
  return tally.accused || EvidenceOf({tally.packets, tally.faults, kUsualLoss}) >= kNotableEvidence;
}

// `since` begins with the first job that was struck.
History::Trend TrendOf(std::span<const Tally> since, std::string& words) {
  using enum History::Trend;
  size_t struck = since.size();
  while (struck > 1 && !IsStruck(since[struck - 1])) --struck;
  const Tally after = Sum(since.subspan(struck));
  const double expected = Sum(since.first(struck)).rate() * after.packets;
  if (expected >= kTellingFaults && after.faults < expected / 10) {
    words = absl::StrCat("It seems to be mended: the last ", Counted(since.size() - struck, "job"),
                         " did not show it.");
    return kGone;
  }
  words = "Only one job has used it since.";
  if (since.size() == 1) return kOneJob;

  const Tally earlier = Sum(since.first(since.size() / 2));
  const Tally later = Sum(since.subspan(since.size() / 2));
  const double share = later.packets / std::max(earlier.packets + later.packets, 1.0);
  const double faults = earlier.faults + later.faults;
  const bool changed = std::abs(later.faults - share * faults) >
                       kDeviations * std::sqrt(faults * share * (1 - share));
  const History::Trend trend = changed && later.rate() > kChange * earlier.rate()   ? kWorse
                               : changed && earlier.rate() > kChange * later.rate() ? kBetter
                                                                                    : kSteady;
  words = absl::StrCat(trend == kWorse    ? "It is getting worse: "
                       : trend == kBetter ? "It is getting better: "
                                          : "It is steady: ",
                       Percent(earlier.rate(), 1),
                       " of packets in the earlier half of the jobs since, and ",
                       Percent(later.rate(), 1), " in the later.");
  return trend;
}

}  // namespace

void History::Add(const Folder& folder) {
  for (const Job& job : folder.jobs) Add(job);
  problems_.insert(problems_.end(), folder.problems.begin(), folder.problems.end());
}

void History::Add(const Job& job) {
  Network network(job);
  std::vector<size_t> places;
  // An interface stays the same when its address changes.
  for (Nic& nic : network.nics) {
    const auto [entry, added] = nics_.try_emplace({nic.host, nic.interface}, pooled_.nics.size());
    if (added) pooled_.nics.push_back({nic.host, nic.interface, nic.address, nic.subnet});
    Nic& pooled = pooled_.nics[places.emplace_back(entry->second)];
    nic.address = pooled.address;
    for (const auto& [name, count] : nic.device) pooled.device[name] += count;
  }
  jobs_.push_back({job.id(), job.opened(), job.written(), FindSuspects(network, topology_)});
  for (Path& path : network.paths) {
    path.from = places[path.from];
    path.to = places[path.to];
    pooled_.AddPath(std::move(path));
    job_of_path_.push_back(jobs_.size() - 1);
  }
}

std::vector<Tally> History::TalliesOf(const Suspect& suspect,
                                      const std::vector<Candidate>& candidates) const {
  std::vector<Tally> tallies(jobs_.size());
  const auto add = [&](size_t index, double packets, double faults) {
    Tally& tally = tallies[job_of_path_[index]];
    tally.packets += packets;
    tally.faults += faults;
    const Milliseconds first = pooled_.paths[index].first_trouble;
    if (faults > 0 && first != 0)
      tally.first = tally.first == 0 ? first : std::min(tally.first, first);
  };
  for (const Candidate& candidate : candidates) {
    if (candidate.part != suspect.part || candidate.side != suspect.side) continue;
    for (const size_t index : candidate.paths) {
      const Path& path = pooled_.paths[index];
      const double packets =
          std::max(path.packets(), path.outage ? static_cast<double>(path.sender.sent) : 0);
      add(index, packets,
          path.outage ? packets - static_cast<double>(path.receiver.received)
                      : path.lost + path.damaged);
    }
  }
  for (size_t index = 0; suspect.part.kind == Part::Kind::kRouter && index < pooled_.paths.size();
       ++index) {
    const RouterTally samples = TallyRouter(pooled_.paths[index], {&suspect.part, 1}, topology_);
    add(index, samples.sampled, samples.gaps);
  }
  for (size_t index = 0; index < jobs_.size(); ++index) {
    tallies[index].job = &jobs_[index];
    tallies[index].accused =
        std::ranges::count(jobs_[index].suspects, suspect.part, &Suspect::part) > 0;
  }
  std::erase_if(tallies, [](const Tally& tally) { return tally.packets == 0 && !tally.accused; });
  std::stable_sort(tallies.begin(), tallies.end(),
                   [](const Tally& a, const Tally& b) { return a.job->opened < b.job->opened; });
  return tallies;
}

History::Conclusion History::Conclude() const {
  Conclusion conclusion;
  std::vector<Suspect>& suspects = conclusion.suspects;
  suspects = FindSuspects(pooled_, topology_);
  // A fault of one job may vanish among the rest. One that was in doubt there is the pool's to
  // settle.
  std::map<Part, Suspect> of_jobs;
  Milliseconds from = INT64_MAX;
  Milliseconds to = 0;
  for (const PastJob& job : jobs_) {
    from = std::min(from, job.opened);
    to = std::max(to, job.written);
    for (const Suspect& suspect : job.suspects) {
      if (suspect.or_else && std::ranges::count(suspects, *suspect.or_else, &Suspect::part) > 0)
        continue;
      if (const auto [entry, added] = of_jobs.try_emplace(suspect.part, suspect); !added)
        entry->second.weight += suspect.weight;
    }
  }
  for (Suspect& suspect : suspects) {
    if (auto own = of_jobs.extract(suspect.part))
      suspect.weight = std::max(suspect.weight, own.mapped().weight);
  }
  for (const auto& [part, suspect] : of_jobs) suspects.push_back(suspect);
  std::stable_sort(suspects.begin(), suspects.end(),
                   [](const Suspect& a, const Suspect& b) { return a.weight > b.weight; });

  const std::vector<Candidate> candidates = ListCandidates(pooled_, topology_);
  for (Suspect& suspect : suspects) {
    const std::vector<Tally> tallies = TalliesOf(suspect, candidates);
    auto onset = std::ranges::find_if(tallies, IsStruck);
    if (onset == tallies.end())
      onset = std::ranges::find_if(tallies, [](const Tally& one) { return one.faults > 0; });
    Course& course = conclusion.courses.emplace_back();
    if (onset == tallies.end()) continue;
    std::string trend;
    course = {onset->first != 0 ? onset->first : onset->job->opened,
              TrendOf(std::span<const Tally>(onset, tallies.end()), trend), tallies.size(),
              static_cast<size_t>(std::ranges::count_if(tallies, IsStruck))};
    suspect.first = course.began;
    suspect.evidence.push_back(
        absl::StrCat(course.jobs_struck, " of the ", Counted(tallies.size(), "job"),
                     " that used it showed this. It began ",
                     onset == tallies.begin() ? "no later than " : "at ", Clock(course.began),
                     onset->job->id.empty() ? "" : ", in job " + Printable(onset->job->id), "."));
    suspect.evidence.push_back(trend);
  }
  conclusion.title =
      absl::StrCat(Counted(jobs_.size(), "job"), ", from ", Clock(from), " to ", Clock(to));
  conclusion.verdict = suspects.empty() ? "No link is suspected." : VerdictOn(suspects);
  std::vector<std::string> untested;
  for (const Part& part : FindUntested(pooled_)) untested.push_back(NameOf(part));
  conclusion.sections = {{"untested", "Not enough traffic to tell", untested},
                         {"files", "Files", problems_}};
  return conclusion;
}

Json AsJson(const History::Conclusion& conclusion) {
  constexpr std::array kTrends{"unknown", "worse", "steady", "better", "gone"};
  Json json = AsJson(static_cast<const Findings&>(conclusion));
  for (size_t index = 0; index < conclusion.courses.size(); ++index) {
    const History::Course& course = conclusion.courses[index];
    json["suspects"][index].update({{"trend", kTrends[static_cast<size_t>(course.trend)]},
                                    {"jobs_used", course.jobs_used},
                                    {"jobs_struck", course.jobs_struck}});
  }
  return json;
}

}  // namespace holdfast::report
