#include "check/judge.h"

#include <algorithm>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/address_text.h"
#include "base/text.h"
#include "report/words.h"

namespace holdfast::check {

namespace {

using report::Part;
using report::Printable;
using report::Suspect;

// A pair is slow if the quicker quarter of its rail's pairs is this many times as fast.
constexpr double kSlowBy = 4;

std::string Rate(double bits_per_second) {
  return bits_per_second < 1e9 ? absl::StrFormat("%.0f Mbit/s", bits_per_second / 1e6)
                               : absl::StrFormat("%.1f Gbit/s", bits_per_second / 1e9);
}

template <typename T>
T Commonest(const Plan& plan, const std::vector<size_t>& rail, T Port::*member) {
  std::map<T, size_t> counts;
  for (const size_t port : rail) ++counts[plan.ports[port].*member];
  // Of equals, the greatest.
  return std::max_element(counts.rbegin(), counts.rend(),
                          [](const auto& a, const auto& b) { return a.second < b.second; })
      ->first;
}

// 0 if there are none.
double Quantile(std::vector<double> values, double share) {
  std::sort(values.begin(), values.end());
  return values.empty() ? 0
                        : values[static_cast<size_t>(share * static_cast<double>(values.size()))];
}

// What most of one rail is like.
struct Norm {
  std::string name;
  size_t datagram = 0;
  int64_t megabits = 0;
  std::vector<double> rates;
  size_t routed_pairs = 0;
  size_t pairs_with_dead_routes = 0;
};

class Checker {
 public:
  Checker(const Plan& plan, std::span<const std::string> cut_off,
          std::span<const Measurement> measurements)
      : plan_(plan),
        hosts_(cut_off.begin(), cut_off.end()),
        rail_of_(plan.ports.size()),
        rates_(plan.ports.size()) {
    for (const Port& port : plan.ports) {
      network_.nics.push_back({port.host, port.name, WithoutPort(port.address), port.subnet});
      hosts_.insert(port.host);
    }
    for (const std::vector<size_t>& rail : plan.rails) {
      for (const size_t port : rail) rail_of_[port] = norms_.size();
      norms_.push_back({Commonest(plan, rail, &Port::name), Commonest(plan, rail, &Port::datagram),
                        Commonest(plan, rail, &Port::megabits)});
    }
    for (const Measurement& one : measurements) {
      if (one.bits_per_second == 0) continue;
      const Plan::Pair& pair = plan.pairs[one.flow];
      norms_[rail_of_[pair.to]].rates.push_back(one.bits_per_second);
      for (const size_t end : {pair.from, pair.to}) rates_[end].push_back(one.bits_per_second);
    }
    std::vector<double> quick;
    for (const Norm& norm : norms_) quick.push_back(Quantile(norm.rates, 0.75));
    for (const Measurement& one : measurements)
      AddPath(one, quick[rail_of_[plan.pairs[one.flow].to]]);
  }

  report::Findings Conclude(const report::Topology& topology) const {
    report::Findings findings{.suspects = FindSuspects(network_, topology)};
    for (Suspect& suspect : findings.suspects) AddFigures(suspect);
    std::vector<std::string> rails;
    for (size_t rail = 0; rail < norms_.size(); ++rail) {
      AddAbsent(rail, findings.suspects);
      AddDeadRoutes(rail, findings.suspects);
      const Norm& norm = norms_[rail];
      rails.push_back(absl::StrCat(
          Printable(norm.name), ": ", Counted(plan_.rails[rail].size(), "interface"),
          ", datagrams of ", norm.datagram, " bytes",
          norm.rates.empty() ? ""
                             : ", typically " + Rate(Quantile(norm.rates, 0.5)) + " from one core",
          "."));
    }
    findings.title = absl::StrCat("Checked ", Counted(norms_.size(), "rail"), " of ",
                                  Counted(hosts_.size(), "host"), ", on ",
                                  Counted(network_.paths.size(), "path"), ".");
    findings.verdict =
        findings.suspects.empty() ? "No link is suspected." : VerdictOn(findings.suspects);
    findings.sections = {{"rails", "Rails", rails}};
    return findings;
  }

 private:
  void AddPath(const Measurement& one, double quick) {
    const auto& [from, to, routed] = plan_.pairs[one.flow];
    report::Path& path = network_.AddPath({.from = from, .to = to, .routed = routed});
    path.receiver = {.received = one.received, .missing = one.missing, .gaps = one.gaps};
    path.outage = one.received == 0;
    if (path.outage) return;
    const uint64_t losses = one.gaps - std::min(one.gaps, one.damaged);
    path.damaged = static_cast<double>(one.damaged);
    path.losses = static_cast<double>(losses);
    path.lost =
        losses > 0 ? static_cast<double>(one.missing - std::min(one.missing, one.damaged)) : 0;
    path.narrow = !one.full_size;
    const auto below_norm = [&](size_t port) {
      return plan_.ports[port].megabits > 0 &&
             plan_.ports[port].megabits < norms_[rail_of_[port]].megabits;
    };
    path.slow = (one.bits_per_second > 0 && kSlowBy * one.bits_per_second < quick) ||
                below_norm(from) || below_norm(to);
    norms_[rail_of_[to]].pairs_with_dead_routes += one.dead_routes > 0 ? 1 : 0;
    norms_[rail_of_[to]].routed_pairs += routed ? 1 : 0;
  }

  void AddDeadRoutes(size_t rail, std::vector<Suspect>& suspects) const {
    const Norm& norm = norms_[rail];
    if (norm.pairs_with_dead_routes == 0) return;
    const Part fabric{.kind = Part::Kind::kFabric, .interface = norm.name};
    const auto known = std::ranges::find(suspects, fabric, &Suspect::part);
    Suspect& suspect = known != suspects.end() ? *known : suspects.emplace_back(Suspect{fabric});
    if (std::ranges::count(suspect.causes, "outage") == 0) suspect.causes.emplace_back("outage");
    suspect.evidence.push_back(
        absl::StrCat("On ", norm.pairs_with_dead_routes, " of ", Counted(norm.routed_pairs, "path"),
                     " between subnets, nothing passed from some source ports: a spine is dead, or "
                     "a firewall admits only some ports."));
  }

  void AddFigures(Suspect& suspect) const {
    const auto nic = std::ranges::find(network_.nics, suspect.part, report::PartOf);
    if (nic == network_.nics.end()) return;
    const size_t index = nic - network_.nics.begin();
    const Port& port = plan_.ports[index];
    const Norm& norm = norms_[rail_of_[index]];
    if (std::ranges::count(suspect.causes, "mtu") > 0) {
      suspect.evidence.push_back(
          port.datagram == norm.datagram
              ? "Its own MTU is that of most hosts, so look at its port on the switch."
              : absl::StrCat("Its MTU allows datagrams of ", port.datagram,
                             " bytes, and that of most hosts ", norm.datagram, "."));
    }
    if (std::ranges::count(suspect.causes, "speed") == 0) return;
    suspect.evidence.push_back(
        port.megabits > 0 && port.megabits < norm.megabits
            ? absl::StrCat("It has negotiated ", Rate(1e6 * static_cast<double>(port.megabits)),
                           ", and most hosts ", Rate(1e6 * static_cast<double>(norm.megabits)), ".")
            : absl::StrCat("It carried ", Rate(Quantile(rates_[index], 0.25)),
                           ", and a typical link ", Rate(Quantile(norm.rates, 0.5)), "."));
  }

  // An interface that is down, or has no address, offers no port at all.
  void AddAbsent(size_t rail, std::vector<Suspect>& suspects) const {
    std::set<std::string> absent = hosts_;
    for (const size_t port : plan_.rails[rail]) absent.erase(plan_.ports[port].host);
    if (2 * absent.size() >= hosts_.size()) return;
    for (const std::string& host : absent) {
      suspects.push_back({.part = {Part::Kind::kInterface, host, norms_[rail].name},
                          .causes = {"outage"},
                          .evidence = {absl::StrCat(
                              "It is down, or has no address on the network that ",
                              Counted(hosts_.size() - absent.size(), "other host"), " are on.")}});
    }
  }

  const Plan& plan_;
  report::Network network_;
  std::set<std::string> hosts_;
  std::vector<size_t> rail_of_;  // By port.
  std::vector<std::vector<double>> rates_;
  std::vector<Norm> norms_;
};

}  // namespace

report::Findings Judge(const Plan& plan, std::span<const std::string> cut_off,
                       std::span<const Measurement> measurements,
                       const report::Topology& topology) {
  return Checker(plan, cut_off, measurements).Conclude(topology);
}

}  // namespace holdfast::check
