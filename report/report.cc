#include "report/report.h"

#include <algorithm>
#include <map>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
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
      lines.push_back(absl::StrFormat(
          "Congestion: %.0f packets towards %s (%s) were dropped as a full queue "
          "drops them: in runs, or only under load.",
          congestion, NameOf(PartOf(report.network.nics[index])), Percent(congestion, packets)));
    }
    if (nic.overflows > 0) {
      lines.push_back(
          absl::StrCat("A slow receiver: ", Counted(nic.overflows, "datagram"), " reached ",
                       NameOf(PartOf(report.network.nics[index])),
                       " and found the socket buffer full. A larger net.core.rmem_max helps."));
    }
    if (static_cast<double>(nic.refusals) >= kWorthMentioning) {
      lines.push_back(
          absl::StrCat("The sender's own kernel refused ", Counted(nic.refusals, "send"), " from ",
                       NameOf(PartOf(nic)),
                       ": its queue or its neighbour table was full, or the link was down."));
    }
  }
  return lines;
}

// What is odd, but makes no suspect.
Lines Oddities(const Report& report) {
  Lines lines;
  const Network& network = report.network;
  for (const Nic& nic : network.nics) {
    double lost = 0;
    double packets = 0;
    for (const size_t path : nic.in) {
      lost += network.paths[path].lost;
      packets += network.paths[path].packets();
    }
    if (lost >= kWorthMentioning && report.suspects.empty())
      lines.push_back(
          absl::StrFormat("%.0f packets towards %s (%s) were lost for no known reason. That is too "
                          "little to blame any link.",
                          lost, NameOf(PartOf(nic)), Percent(lost, packets)));
  }
  for (const Path& path : network.paths) {
    const std::string ends = absl::StrCat("from ", NameOf(PartOf(network.nics[path.from])), " to ",
                                          NameOf(PartOf(network.nics[path.to])));
    if (path.sender.sent >= kManyTries && path.sender.received + path.receiver.received == 0 &&
        !path.outage &&
        network.nics[path.from].injected_out + network.nics[path.to].injected_in == 0) {
      lines.push_back("Nothing ever passed " + ends +
                      ". If they are meant to be connected, that link is dead.");
    } else if (path.outage && report.suspects.empty()) {
      lines.push_back("Traffic " + ends + " had an outage, which the other paths of both did not.");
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

Lines Steps(const Job& job) {
  Lines lines;
  const std::vector<Job::Step> steps = job.steps();
  for (size_t step = 0; steps.size() > 1 && step < steps.size(); ++step) {
    const Job::Step own = steps[step];
    lines.push_back(absl::StrCat("--step ", step + 1, ": ", Counted(own.size(), "endpoint"),
                                 ", from ", Clock(own.front().opened)));
  }
  return lines;
}

}  // namespace

Report::Report(const Folder& folder, size_t which, const Topology& topology)
    : job(folder.jobs[which]), network(job), stuck(IsStuck(job)) {
  title = job.Title();
  suspects = FindSuspects(network, topology);
  Lines untested;
  for (const Part& part : FindUntested(network)) untested.push_back(NameOf(part));
  verdict =
      !suspects.empty() ? VerdictOn(suspects)
      : stuck           ? "The job is stuck. No link is suspected."
      : untested.empty()
          ? "No link is suspected."
          : absl::StrCat("No link is suspected, but there was not enough traffic to tell for ",
                         Counted(untested.size(), "interface"), ".");
  Lines files = folder.problems;
  for (std::string& line : job.Missing()) files.push_back(std::move(line));
  sections = {{"waits", "Stuck", DescribeWaits(job)},
              {"other_causes", "Not the fault of a link", OtherCauses(*this)},
              {"oddities", "Also seen", Oddities(*this)},
              {"untested", "Not enough traffic to tell", untested},
              {"cost", "Cost", Cost(job)},
              {"files", "Files", files},
              {"steps", "Steps of this job", Steps(job)},
              {"other_jobs", "Other jobs in this folder", OtherJobs(folder, which)}};
}

Json AsJson(const Report& report) {
  Json json = AsJson(static_cast<const Findings&>(report));
  const Job& job = report.job;
  json["job"] = {{"id", job.id()},         {"endpoints", job.endpoints().size()},
                 {"opened", job.opened()}, {"written", job.written()},
                 {"closed", job.closed()}, {"stuck", report.stuck}};
  return json;
}

}  // namespace holdfast::report
