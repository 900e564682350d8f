#include "report/evidence.h"

#include <algorithm>
#include <array>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/text.h"
#include "report/words.h"

namespace holdfast::report {

namespace {

void AddCause(Cause cause, Suspect& suspect) {
  constexpr std::array kNames{"outage", "corruption", "loss", "mtu", "speed"};
  const char* name = kNames[static_cast<size_t>(cause)];
  if (std::ranges::count(suspect.causes, name) == 0) suspect.causes.emplace_back(name);
}

void AddTimes(const Path& path, Suspect& suspect) {
  if (path.first_trouble == 0) return;
  const bool ongoing = suspect.first != 0 && suspect.last == 0;
  suspect.first =
      suspect.first == 0 ? path.first_trouble : std::min(suspect.first, path.first_trouble);
  if (!ongoing) suspect.last = std::max(suspect.last, path.last_trouble);
}

uint64_t Device(const Nic& nic, std::initializer_list<const char*> names) {
  uint64_t sum = 0;
  for (const char* name : names) {
    if (const auto found = nic.device.find(name); found != nic.device.end()) sum += found->second;
  }
  return sum;
}

uint64_t DeviceDamage(const Nic& nic) { return Device(nic, {"rx_crc_errors", "port_rcv_errors"}); }
uint64_t DeviceOutages(const Nic& nic) { return Device(nic, {"carrier_changes", "link_downed"}); }

// Such as "coming in from 3 interfaces".
std::string Whither(const Network& network, std::span<const size_t> paths, Side side,
                    const Part& part) {
  if (part.kind != Part::Kind::kInterface) return "on " + Counted(paths.size(), "path");
  std::set<size_t> ends;
  for (const size_t index : paths) {
    const Path& path = network.paths[index];
    ends.insert(PartOf(network.nics[path.to]) == part ? path.from : path.to);
  }
  return (side == Side::kIn    ? "coming in from "
          : side == Side::kOut ? "going out to "
                               : "to and from ") +
         Counted(ends.size(), "interface");
}

std::string DescribeOutage(const Network& network, std::span<const size_t> struck,
                           Suspect& suspect) {
  LinkCounters most;
  for (const size_t index : struck) {
    const Path& path = network.paths[index];
    most.outages = std::max(most.outages, path.receiver.outages);
    most.received = std::max(most.received, path.receiver.received);
    most.outage_us = std::max(most.outage_us, path.receiver.outage_us);
    most.left = std::max({most.left, path.sender.left, path.receiver.left});
    if (path.cut || path.down || path.receiver.received == 0) suspect.last = 0;
  }
  return absl::StrCat(
      most.outages > 0
          ? absl::StrCat(" stopped ", Counted(most.outages, "time"), ", for ",
                         Seconds(static_cast<double>(most.outage_us) / 1000), " in all")
      : most.received == 0 ? " never got through"
      : suspect.last == 0  ? " stopped, and has not resumed"
                           : " stopped for a while",
      most.left > 0 ? ", while other rails worked." : ".");
}

// How the paths that are not the suspect's fared.
std::string Elsewhere(const Network& network, double packets, double events, double Path::*member) {
  packets = -packets;
  events = -events;
  for (const Path& path : network.paths) {
    if (path.from == path.to) continue;
    packets += path.packets();
    events += path.*member;
  }
  if (packets < 1) return "";
  return absl::StrFormat(" Elsewhere it was %.0f of %.0f.", std::max(events, 0.0), packets);
}

}  // namespace

double EventsOf(const Path& path, Cause cause) {
  switch (cause) {
    case Cause::kOutage:
      return path.outage ? 1 : 0;
    case Cause::kCorruption:
      return path.damaged;
    case Cause::kLoss:
      return path.outage ? 0 : path.losses;  // The edges of an outage look like loss.
    case Cause::kMtu:
      return path.narrow ? 1 : 0;
    case Cause::kSpeed:
      return path.slow ? 1 : 0;
  }
  return 0;
}

void AddEvidence(const Network& network, std::span<const size_t> paths, Side side, Cause cause,
                 Suspect& suspect) {
  AddCause(cause, suspect);
  std::vector<size_t> struck;
  double packets = 0;
  double lost = 0;
  double damaged = 0;
  for (const size_t index : paths) {
    const Path& path = network.paths[index];
    packets += path.packets();
    lost += path.lost;
    damaged += path.damaged;
    if (EventsOf(path, cause) == 0) continue;
    struck.push_back(index);
    AddTimes(path, suspect);
  }
  const std::string all = Whither(network, paths, side, suspect.part);
  const std::string some = Whither(network, struck, side, suspect.part);
  std::vector<std::string>& lines = suspect.evidence;
  switch (cause) {
    case Cause::kOutage:
      return lines.push_back("Traffic " + some + DescribeOutage(network, struck, suspect));
    case Cause::kCorruption:
      return lines.push_back(absl::StrFormat(
          "%.0f of %.0f packets %s failed their checksum (%s).%s", damaged, packets, all,
          Percent(damaged, packets), Elsewhere(network, packets, damaged, &Path::damaged)));
    case Cause::kLoss:
      return lines.push_back(absl::StrFormat(
          "%.0f of %.0f packets %s were lost (%s), and no queue or socket buffer explains it.%s",
          lost, packets, all, Percent(lost, packets),
          Elsewhere(network, packets, lost, &Path::lost)));
    case Cause::kMtu:
      return lines.push_back("Full-size packets " + some +
                             " did not arrive, though small ones did.");
    case Cause::kSpeed:
      return lines.push_back("Traffic " + some + " was much slower than on other links.");
  }
}

double BlamedShare(const Path& path) {
  if (path.injected || path.congestion > 0) return 0;
  const auto gaps =
      static_cast<double>(path.receiver.gaps - std::min(path.receiver.gaps, path.sender.trials));
  return gaps > 0 ? std::min((path.losses + path.damaged) / gaps, 1.0) : 1;
}

RouterTally TallyRouter(const Path& path, std::span<const Part> routers, const Topology& topology,
                        bool crossing) {
  RouterTally tally;
  for (const PathSamples& samples : path.samples) {
    const auto is_router = [&](const std::string& hop) {
      return std::ranges::count(routers, RouterAt(hop, topology)) > 0;
    };
    if (samples.traced_sampled == 0 || std::ranges::any_of(samples.hops, is_router) != crossing)
      continue;
    tally.sampled += static_cast<double>(samples.traced_sampled);
    tally.gaps += static_cast<double>(samples.traced_gaps) * BlamedShare(path);
    ++tally.paths;
  }
  return tally;
}

Cause AddRouterEvidence(const Network& network, const Topology& topology,
                        std::span<const Part> accused, Suspect& suspect) {
  std::array<RouterTally, 2> totals;  // Of the routes that avoid all, and of those that cross it.
  double lost = 0;
  double damaged = 0;
  for (const Path& path : network.paths) {
    for (const bool crossing : {false, true}) {
      const RouterTally tally = TallyRouter(
          path, crossing ? std::span<const Part>(&suspect.part, 1) : accused, topology, crossing);
      RouterTally& total = totals[crossing ? 1 : 0];
      total = {total.sampled + tally.sampled, total.gaps + tally.gaps, total.paths + tally.paths};
      if (!crossing || tally.gaps == 0) continue;
      AddTimes(path, suspect);
      lost += path.lost;
      damaged += path.damaged;
    }
  }
  const Cause cause = damaged > lost ? Cause::kCorruption : Cause::kLoss;
  AddCause(cause, suspect);
  const auto& [others, own] = totals;
  suspect.evidence.push_back(
      absl::StrFormat("%.0f of %.0f sample packets did not arrive intact (%s) on %s that %s it.",
                      own.gaps, own.sampled, Percent(own.gaps, own.sampled),
                      Counted(own.paths, "traced route"), own.paths == 1 ? "crosses" : "cross"));
  if (others.paths > 0)
    absl::StrAppendFormat(&suspect.evidence.back(),
                          " On %s through no suspect, it was %.0f of %.0f.",
                          Counted(others.paths, "route"), others.gaps, others.sampled);
  return cause;
}

bool DeviceComplains(const Network& network, const Nic& nic) {
  constexpr uint64_t kLeastDamage = 5;  // Even a sound link has a rare error.
  LinkCounters total;
  for (const size_t index : nic.in) {
    total.received += network.paths[index].receiver.received;
    total.missing += network.paths[index].receiver.missing;
  }
  return total.received > 0 &&
         (DeviceOutages(nic) > 0 || (DeviceDamage(nic) >= kLeastDamage && total.missing > 0));
}

void AddDeviceEvidence(const Nic& nic, Suspect& suspect) {
  for (const auto& [name, count] : nic.device) {
    if (count > 0)
      suspect.evidence.push_back(
          absl::StrCat("The device's own ", Printable(name), " rose by ", count, "."));
  }
}

void AddDeviceCauses(const Nic& nic, Suspect& suspect) {
  if (DeviceDamage(nic) > 0) AddCause(Cause::kCorruption, suspect);
  if (DeviceOutages(nic) > 0) AddCause(Cause::kOutage, suspect);
}

}  // namespace holdfast::report
