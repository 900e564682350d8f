#include "report/suspects.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <tuple>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/text.h"
#include "report/words.h"

namespace holdfast::report {

namespace {

constexpr size_t kMaxSuspects = 20;
// Fewer lost packets than this may be anything.
constexpr double kLeastLoss = 5;
// A path is sound if the fault would have struck this many of its packets.
constexpr double kTellingPackets = 4;

// The paths through one interface in one direction that are not explained yet.
struct Side {
  Side(const Network& network, const std::vector<size_t>& indexes,
       const std::vector<bool>& explained) {
    for (const size_t index : indexes) {
      const Path& path = network.paths[index];
      if (!path.faulty() || explained[index]) continue;
      faulty.push_back(index);
      packets += path.packets();
      lost += path.lost;
      damaged += path.damaged;
      outages += path.outage ? 1 : 0;
    }
    if (faulty.empty()) return;
    const double rate = outages > 0 ? 0.1 : (lost + damaged) / std::max(packets, 1.0);
    for (const size_t index : indexes) {
      const Path& path = network.paths[index];
      if (!path.faulty() && path.from != path.to && path.congestion == 0 &&
          rate * path.packets() >= kTellingPackets)
        ++sound;
    }
  }

  bool matters() const { return lost >= kLeastLoss || damaged >= 1 || outages > 0; }
  double score() const { return static_cast<double>(faulty.size()) - static_cast<double>(sound); }

  std::vector<size_t> faulty;
  size_t sound = 0;
  double packets = 0;
  double lost = 0;
  double damaged = 0;
  size_t outages = 0;
};

uint64_t Device(const Nic& nic, const char* name) {
  const auto found = nic.device.find(name);
  return found == nic.device.end() ? 0 : found->second;
}

bool DeviceComplains(const Nic& nic) {
  return Device(nic, "rx_crc_errors") + Device(nic, "carrier_changes") > 0;
}

struct Candidate {
  Candidate(const Network& network, size_t its_port, const std::vector<bool>& explained)
      : nic(its_port),
        sides{Side(network, network.nics[nic].in, explained),
              Side(network, network.nics[nic].out, explained)} {
    // One direction that is mostly sound is some other interface's trouble.
    const double best = std::max(sides[0].matters() ? sides[0].score() : -HUGE_VAL,
                                 sides[1].matters() ? sides[1].score() : -HUGE_VAL);
    for (size_t i = 0; i < sides.size(); ++i) {
      blamed[i] = sides[i].matters() && (sides[i].score() > 0 || sides[i].score() == best);
      if (!blamed[i]) continue;
      score += sides[i].score();
      paths.insert(paths.end(), sides[i].faulty.begin(), sides[i].faulty.end());
    }
    std::sort(paths.begin(), paths.end());
    if (DeviceComplains(network.nics[nic])) score += 0.5;
  }

  size_t nic;
  std::array<Side, 2> sides;  // In, and out.
  std::array<bool, 2> blamed{};
  std::vector<size_t> paths;
  double score = 0;
};

void AddCause(const char* cause, Suspect& suspect) {
  if (std::find(suspect.causes.begin(), suspect.causes.end(), cause) == suspect.causes.end())
    suspect.causes.emplace_back(cause);
}

void AddEvidence(const Network& network, const Side& side, bool incoming, Suspect& suspect) {
  const std::string paths = absl::StrCat(incoming ? "coming in from " : "going out to ",
                                         Counted(side.faulty.size(), "interface"));
  LinkCounters total;
  bool cut = false;
  for (const size_t index : side.faulty) {
    const Path& path = network.paths[index];
    total.outages = std::max(total.outages, path.receiver.outages);
    cut = cut || path.cut || path.receiver.received == 0;
    total.received += path.receiver.received;
    total.outage_us = std::max(total.outage_us, path.receiver.outage_us);
    total.left = std::max({total.left, path.sender.left, path.receiver.left});
    if (path.first_trouble != 0)
      suspect.first =
          suspect.first == 0 ? path.first_trouble : std::min(suspect.first, path.first_trouble);
    suspect.last = std::max(suspect.last, path.last_trouble);
  }
  if (side.outages > 0) {
    AddCause("outage", suspect);
    if (cut || total.outages == 0) suspect.last = 0;
    suspect.evidence.push_back(absl::StrCat(
        "Traffic ", paths,
        total.outages > 0
            ? absl::StrCat(" stopped ", Counted(total.outages, "time"), ", for ",
                           Seconds(static_cast<double>(total.outage_us) / 1000), " in all")
        : total.received > 0 ? " stopped, and has not resumed"
                             : " never got through",
        total.left > 0 ? ", while other rails worked." : "."));
  }
  if (side.damaged >= 1) {
    AddCause("corruption", suspect);
    suspect.evidence.push_back(
        absl::StrFormat("%.0f of %.0f packets %s failed their checksum (%s).", side.damaged,
                        side.packets, paths, Percent(side.damaged, side.packets)));
  }
  // The edges of an outage look like loss.
  if (side.lost >= kLeastLoss && side.outages == 0) {
    AddCause("loss", suspect);
    suspect.evidence.push_back(absl::StrFormat(
        "%.0f of %.0f packets %s were lost (%s), and no queue or socket buffer explains it.",
        side.lost, side.packets, paths, Percent(side.lost, side.packets)));
  }
  // A path that was idle during an outage looks sound.
  if (side.sound > 0 && side.outages == 0 && !DeviceComplains(network.nics[suspect.nic]))
    suspect.evidence.push_back(
        absl::StrCat("But ", Counted(side.sound, "other path"),
                     " that way had no such trouble, so the fault may be in a switch."));
}

void AddDeviceEvidence(const Nic& nic, Suspect& suspect) {
  for (const auto& [name, count] : nic.device) {
    if (count > 0)
      suspect.evidence.push_back(
          absl::StrCat("The device's own ", Printable(name), " rose by ", count, "."));
  }
  if (Device(nic, "rx_crc_errors") > 0) AddCause("corruption", suspect);
  if (Device(nic, "carrier_changes") > 0) AddCause("outage", suspect);
}

Suspect Accuse(const Network& network, const Candidate& candidate) {
  Suspect suspect{candidate.nic, !candidate.blamed[1]  ? "in"
                                 : candidate.blamed[0] ? "both"
                                                       : "out"};
  for (size_t i = 0; i < candidate.sides.size(); ++i) {
    if (candidate.blamed[i]) AddEvidence(network, candidate.sides[i], /*incoming=*/i == 0, suspect);
  }
  AddDeviceEvidence(network.nics[candidate.nic], suspect);
  return suspect;
}

// Of equals, the receiving end comes first.
std::optional<Candidate> Likeliest(const Network& network, const std::vector<bool>& explained) {
  std::optional<Candidate> best;
  for (size_t nic = 0; nic < network.nics.size(); ++nic) {
    Candidate candidate(network, nic, explained);
    const auto rank = [](const Candidate& one) {
      return std::tuple(one.score, one.paths.size(), one.blamed[0]);
    };
    if (!candidate.paths.empty() && (!best || rank(candidate) > rank(*best)))
      best = std::move(candidate);
  }
  return best;
}

}  // namespace

std::vector<Suspect> FindSuspects(const Network& network) {
  std::vector<Suspect> suspects;
  std::vector<bool> explained(network.paths.size());
  std::vector<bool> accused(network.nics.size());
  for (size_t round = 0; round < kMaxSuspects; ++round) {
    const std::optional<Candidate> best = Likeliest(network, explained);
    if (!best) break;
    const Path& path = network.paths[best->paths.front()];
    const Candidate rival(network, path.from == best->nic ? path.to : path.from, explained);
    for (const size_t index : best->paths) explained[index] = true;
    if (accused[best->nic]) continue;
    suspects.push_back(Accuse(network, *best));
    if (rival.paths == best->paths && rival.score == best->score && !accused[rival.nic]) {
      suspects.back().or_else = rival.nic;
      suspects.emplace_back(Accuse(network, rival)).or_else = best->nic;
      accused[rival.nic] = true;
    }
    accused[best->nic] = true;
  }
  for (size_t index = 0; index < network.nics.size() && suspects.size() < kMaxSuspects; ++index) {
    const Nic& nic = network.nics[index];
    const bool used = std::any_of(nic.in.begin(), nic.in.end(), [&](size_t path) {
      return network.paths[path].receiver.received > 0;
    });
    if (accused[index] || !used || !DeviceComplains(nic)) continue;
    AddDeviceEvidence(nic, suspects.emplace_back(
                               Suspect{index, Device(nic, "carrier_changes") > 0 ? "both" : "in"}));
  }
  return suspects;
}

std::optional<std::string> FindSuspectNetwork(const Network& network,
                                              const std::vector<Suspect>& suspects) {
  if (suspects.size() < 2) return std::nullopt;
  const size_t first = suspects.front().nic;
  const std::string& name = network.nics[first].interface;
  size_t faulty = 0;
  size_t others = 0;
  for (const Path& path : network.paths) {
    if (path.from == first || path.to == first || path.from == path.to ||
        network.nics[path.to].interface != name || path.sender.delivered == 0)
      continue;
    ++others;
    faulty += path.faulty() ? 1 : 0;
  }
  return faulty >= 2 && 4 * faulty >= 3 * others ? std::optional(name) : std::nullopt;
}

}  // namespace holdfast::report
