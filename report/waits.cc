#include "report/waits.h"

#include <algorithm>
#include <tuple>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "report/words.h"

namespace holdfast::report {

namespace {

constexpr Milliseconds kStuckAfter = 3000;
// A peer that runs answers probes, even while its program computes.
constexpr Milliseconds kSilentAfter = 1500;

// Null if it is not stuck. One that names a silent peer says most, and then one that names any.
const Statistics::Pending* StuckOn(const Statistics& endpoint) {
  if (endpoint.closed || endpoint.written - endpoint.last_progress < kStuckAfter) return nullptr;
  const auto telling = [&](const Statistics::Pending& one) {
    return std::tuple(endpoint.written - one.since >= kStuckAfter, one.silent_ms >= kSilentAfter,
                      one.peer.has_value());
  };
  const auto found =
      std::max_element(endpoint.pending.begin(), endpoint.pending.end(),
                       [&](const auto& a, const auto& b) { return telling(a) < telling(b); });
  return found != endpoint.pending.end() && std::get<0>(telling(*found)) ? &*found : nullptr;
}

std::string What(const Statistics::Pending& pending) {
  const std::string peer = pending.peer ? NameOf(*pending.peer) : "anyone";
  const std::string envelope =
      absl::StrFormat(" (context %d, tag %#x)", pending.context, pending.tag);
  if (pending.kind == "receive") return "for a message from " + peer + envelope;
  if (pending.kind == "send")
    return absl::StrCat("for ", peer, " to take a message of ", pending.size, " bytes", envelope);
  return absl::StrCat("for ", peer, " to answer its ", Printable(pending.kind));
}

std::string Why(const Job& job, const Statistics& endpoint, const Statistics::Pending& pending) {
  if (!pending.peer) return "";
  if (pending.silent_ms < kSilentAfter) {
    return " That peer answers, so the network is not the cause" +
           (pending.held_back_by.empty() ? "."
                                         : ": it receives too slowly, and is at its limit " +
                                               Printable(pending.held_back_by) + ".");
  }
  const std::string silence =
      " That peer has been silent for " + Seconds(static_cast<double>(pending.silent_ms));
  const Statistics* peer = job.Find(pending.peer->incarnation);
  if (peer == nullptr)
    return silence +
           " and has no file, so the data cannot tell whether it or the network has failed.";
  if (peer->closed) return silence + ", and has closed.";
  if (Job::WrittenAsSeenBy(*peer, endpoint) >=
      endpoint.written - pending.silent_ms + kSilentAfter / 2)
    return silence + ", yet it still writes its file: the network is the cause.";
  if (UnwrittenLife(*peer) > kStuckAfter &&
      Job::WrittenAsSeenBy(*peer, endpoint) + UnwrittenLife(*peer) > endpoint.written)
    return silence + ". Its next file is not due yet, and will show whether it still runs.";
  return silence +
         ", and its file has stopped too: its process is stopped or dead, or its host is cut off "
         "from the files as well.";
}

// Each endpoint waits for one other, so following them from each in turn visits every one once.
std::vector<std::string> Cycles(const Job& job) {
  std::vector<std::string> lines;
  absl::flat_hash_map<const Statistics*, const Statistics*> reached_from;
  const auto next = [&](const Statistics& endpoint) -> const Statistics* {
    const Statistics::Pending* pending = StuckOn(endpoint);
    return pending != nullptr && pending->peer && pending->silent_ms < kSilentAfter &&
                   !endpoint.unattended
               ? job.Find(pending->peer->incarnation)
               : nullptr;
  };
  for (const Statistics* start : job.Current()) {
    const Statistics* at = start;
    while (at != nullptr && reached_from.emplace(at, start).second) at = next(*at);
    if (at == nullptr || reached_from[at] != start) continue;
    std::string line = "These wait for each other, which looks like a deadlock in the program: " +
                       NameOf(at->self);
    for (const Statistics* other = next(*at); other != at; other = next(*other))
      absl::StrAppend(&line, ", ", NameOf(other->self));
    lines.push_back(line + ".");
  }
  return lines;
}

}  // namespace

bool IsStuck(const Job& job) {
  const auto on_silent_peer = [](const Statistics* endpoint) {
    const Statistics::Pending* pending = StuckOn(*endpoint);
    return pending != nullptr && pending->silent_ms >= kSilentAfter;
  };
  const auto at_work = [](const Statistics* endpoint) {
    return !endpoint->closed && (endpoint->unattended || StuckOn(*endpoint) == nullptr);
  };
  const std::vector<const Statistics*> current = job.Current();
  return std::ranges::any_of(current, on_silent_peer) || !Cycles(job).empty() ||
         (!job.closed() && std::ranges::none_of(current, at_work));
}

std::vector<std::string> DescribeWaits(const Job& job) {
  std::vector<std::string> lines = Cycles(job);
  std::vector<std::string> others;  // Those with a silent peer come first, as the likely root.
  for (const Statistics* current : job.Current()) {
    const Statistics& endpoint = *current;
    const Statistics::Pending* pending = StuckOn(endpoint);
    if (pending == nullptr) continue;
    (pending->silent_ms >= kSilentAfter ? lines : others)
        .push_back(absl::StrCat(NameOf(endpoint.self), " has waited at least ",
                                Seconds(static_cast<double>(endpoint.written - pending->since)),
                                " ", What(*pending), ".", Why(job, endpoint, *pending),
                                endpoint.unattended
                                    ? " Its own program is making no calls, and may be computing."
                                    : ""));
  }
  lines.insert(lines.end(), others.begin(), others.end());
  return lines;
}

}  // namespace holdfast::report
