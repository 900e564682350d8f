#include "report/report.h"

#include <algorithm>
#include <map>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "base/counter_fields.h"
#include "base/text.h"
#include "report/waits.h"
#include "report/words.h"

namespace holdfast::report {

namespace {

using Lines = std::vector<std::string>;

constexpr double kWorthMentioning = 5;  // Packets.
constexpr uint64_t kManyTries = 10;
constexpr size_t kEthernetDatagram = 1452;  // The most that an MTU of 1500 carries over IPv6.

Lines OtherCauses(const Report& report) {
  Lines lines;
  Counters total;
  for (const Statistics& endpoint : report.job.endpoints()) AddCounters(endpoint.counters, total);
  if (Total(total.injected) > 0)
    lines.push_back("Faults were injected, and are not held against any link: " +
                    Describe(total.injected) + ".");
  for (size_t index = 0; index < report.network.nics.size(); ++index) {
    const Nic& nic = report.network.nics[index];
    double packets = 0;
    double congestion = 0;
    for (const size_t path : nic.in) {
      packets += report.network.paths[path].packets();
      congestion += report.network.paths[path].congestion;
    }
    if (congestion >= kWorthMentioning) {
      lines.push_back(
          absl::StrFormat("Congestion: %.0f packets towards %s (%s) were dropped as a full queue "
                          "drops them: in runs, or only under load.",
                          congestion, report.NameOf(index), Percent(congestion, packets)));
    }
    if (nic.overflows > 0) {
      lines.push_back(
          absl::StrCat("A slow receiver: ", Counted(nic.overflows, "datagram"), " reached ",
                       report.NameOf(index),
                       " and found the socket buffer full. A larger net.core.rmem_max helps."));
    }
  }
  return lines;
}

// What is odd, but makes no suspect.
Lines Oddities(const Report& report) {
  Lines lines;
  const Network& network = report.network;
  for (size_t index = 0; index < network.nics.size(); ++index) {
    double slight = 0;
    for (const size_t path : network.nics[index].in) slight += network.paths[path].slight;
    if (slight >= kWorthMentioning)
      lines.push_back(absl::StrFormat(
          "%.0f packets towards %s were lost for no known reason, which is under 0.1%%.", slight,
          report.NameOf(index)));
  }
  for (const Path& path : network.paths) {
    const std::string ends =
        absl::StrCat("from ", report.NameOf(path.from), " to ", report.NameOf(path.to));
    if (path.sender.sent >= kManyTries && path.sender.received + path.receiver.received == 0 &&
        !path.outage &&
        network.nics[path.from].injected_out + network.nics[path.to].injected_in == 0) {
      lines.push_back("Nothing ever passed " + ends +
                      ". If they are meant to be connected, that link is dead.");
    } else if (path.sender.mtu_changes > 0 && path.datagram_size < kEthernetDatagram) {
      lines.push_back(absl::StrCat("Datagrams ", ends, " had to shrink to ", path.datagram_size,
                                   " bytes: check the MTU along the way."));
    }
  }
  return lines;
}

Lines Cost(const Job& job) {
  Counters total;
  uint64_t longest_stall_us = 0;
  uint64_t missing = 0;
  for (const Statistics& endpoint : job.endpoints()) {
    AddCounters(endpoint.counters, total);
    for (const Statistics::Link& link : endpoint.links) {
      longest_stall_us = std::max(longest_stall_us, link.counters.stalled_us);
      missing += link.counters.missing;
    }
  }
  return {absl::StrFormat("Of %d datagrams, %d did not arrive intact (%s), %d of them by damage.",
                          total.sent, missing,
                          Percent(static_cast<double>(missing), static_cast<double>(total.sent)),
                          total.rejected),
          absl::StrFormat("Resends: %d. Duplicates discarded: %d.", total.resent, total.duplicates),
          absl::StrCat("The rail that stalled most waited ",
                       Seconds(static_cast<double>(longest_stall_us) / 1000),
                       " in all, for its link or for its peer.")};
}

Lines OtherJobs(const Folder& folder, size_t which) {
  Lines lines;
  for (size_t index = 0; index < folder.jobs.size(); ++index) {
    if (index != which)
      lines.push_back(absl::StrCat("--job ", index + 1, ": ", folder.jobs[index].Title()));
  }
  return lines;
}

}  // namespace

Report::Report(const Folder& folder, size_t which)
    : job(folder.jobs[which]),
      network(job),
      suspects(FindSuspects(network)),
      suspect_network(FindSuspectNetwork(network, suspects)),
      stuck(IsStuck(job)) {
  Lines files = folder.problems;
  for (std::string& line : job.Missing()) files.push_back(std::move(line));
  sections = {{"waits", "Stuck", DescribeWaits(job)},
              {"other_causes", "Not the fault of a link", OtherCauses(*this)},
              {"oddities", "Also seen", Oddities(*this)},
              {"cost", "Cost", Cost(job)},
              {"files", "Files", files},
              {"other_jobs", "Other jobs in this folder", OtherJobs(folder, which)}};
}

std::string Report::NameOf(size_t nic) const {
  return absl::StrCat(Printable(network.nics[nic].interface), " on ",
                      Printable(network.nics[nic].host));
}

std::string Report::Verdict() const {
  if (suspects.empty())
    return stuck ? "The job is stuck. No link is suspected." : "No link is suspected.";
  const Suspect& first = suspects.front();
  if (suspect_network)
    return absl::StrCat("Have the switch behind ", Printable(*suspect_network),
                        " looked at: ", absl::StrJoin(first.causes, " and "),
                        " between most hosts.");
  return absl::StrCat("Have ", NameOf(first.nic),
                      first.or_else ? " or " + NameOf(*first.or_else) : "",
                      " looked at: ", absl::StrJoin(first.causes, " and "), ".");
}

std::string Report::Headline(const Suspect& suspect) const {
  return absl::StrCat(
      NameOf(suspect.nic), ": ", absl::StrJoin(suspect.causes, " and "),
      suspect.direction == "in"    ? " of what comes in"
      : suspect.direction == "out" ? " of what goes out"
                                   : " in both directions",
      suspect.first == 0 ? ""
      : suspect.last == 0
          ? ", since " + Clock(suspect.first)
          : absl::StrCat(", from ", Clock(suspect.first), " to ", Clock(suspect.last)),
      ".",
      suspect.or_else ? absl::StrCat(" The data cannot tell it from the other end, ",
                                     NameOf(*suspect.or_else), ", or from what lies between.")
                      : "");
}

}  // namespace holdfast::report
