#include "runtime/ending.h"

#include <algorithm>
#include <chrono>

#include "absl/strings/str_cat.h"
#include "base/deadline.h"
#include "base/text.h"
#include "process/program_threads.h"
#include "runtime/local_endpoint.h"

namespace holdfast {
namespace {

constexpr Duration kSlice = std::chrono::milliseconds(50);
// Time for the peer's background thread to answer for a receive that is posted already.
constexpr Duration kDeadlockAfter = std::chrono::seconds(2);
constexpr Duration kFirstReport = std::chrono::seconds(5);
constexpr Duration kReportInterval = std::chrono::minutes(1);
// No one can interrupt a simulation, whose peers may have no program that would ever receive.
constexpr Duration kLongestSimulated = std::chrono::hours(1);

}  // namespace

Ending::Ending(Platform& platform, std::optional<Duration> timeout)
    : platform_(platform),
      began_(platform.Now()),
      deadline_(
          After(began_, std::max(timeout.value_or(platform.real() ? kForever : kLongestSimulated),
                                 Duration::zero()))),
      next_report_(began_ + kFirstReport) {}

Duration Ending::slice() const {
  const Time now = platform_.Now();
  return std::min(platform_.real() ? now + kSlice : next_report_, deadline_) - now;
}

// The peers are this process's own endpoints, and it has no other thread to receive on them.
bool Ending::IsDeadlocked(std::span<Driver* const> drivers, Time now) {
  const auto awaits_this_process = [](Driver* driver) {
    return driver->engine().survey().AwaitsOnlyPrograms(
        [](const Address& peer) { return LocalEndpoint::Exists(peer.incarnation); });
  };
  const bool stuck = platform_.real() && std::ranges::all_of(drivers, awaits_this_process) &&
                     CountProgramThreads() == 1;
  deadlocked_since_ = stuck ? std::min(deadlocked_since_, now) : kNever;
  return now >= After(deadlocked_since_, kDeadlockAfter);
}

bool Ending::GoesOn(std::span<Driver* const> drivers) {
  const Time now = platform_.Now();
  if (platform_.real() && !interruption_) interruption_.emplace();
  if (interruption_ && interruption_->happened()) {
    cause_ = Engine::GaveUp::kAtSignal;
    return false;
  }
  if (IsDeadlocked(drivers, now)) {
    cause_ = Engine::GaveUp::kAtDeadlock;
    return false;
  }
  if (now >= deadline_) return false;
  if (now < next_report_) return true;
  next_report_ = now + kReportInterval;
  const std::string lasted = FormatDuration(std::chrono::floor<std::chrono::seconds>(now - began_));
  for (Driver* driver : drivers) {
    if (const std::string awaited = driver->engine().survey().AwaitedByClose(); !awaited.empty())
      driver->Log(absl::StrCat("closing has waited ", lasted, " for ", awaited,
                               "; SIGINT or SIGTERM ends the wait"),
                  now);
  }
  return true;
}

}  // namespace holdfast
