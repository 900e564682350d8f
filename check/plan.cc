#include "check/plan.h"

#include <algorithm>
#include <map>
#include <set>
#include <string>
#include <utility>

namespace holdfast::check {

namespace {

struct Rail {
  std::vector<size_t> ports;
  std::set<std::string> hosts;
  std::set<std::string> names;
};

bool Overlap(const std::set<std::string>& few, const std::set<std::string>& many) {
  return std::ranges::any_of(few, [&](const std::string& one) { return many.contains(one); });
}

std::vector<Rail> FindRails(const std::vector<Port>& ports) {
  std::map<std::string, Rail> subnets;
  for (size_t index = 0; index < ports.size(); ++index) {
    Rail& subnet = subnets[ports[index].subnet];
    subnet.ports.push_back(index);
    subnet.hosts.insert(ports[index].host);
    // The two families do not reach each other.
    subnet.names.insert(ports[index].name + (ports[index].address.starts_with('[') ? " 6" : " 4"));
  }
  std::vector<Rail> rails;
  for (auto& entry : subnets) {
    Rail& subnet = entry.second;
    const auto same = std::ranges::find_if(rails, [&](const Rail& rail) {
      return Overlap(subnet.names, rail.names) && !Overlap(subnet.hosts, rail.hosts);
    });
    Rail& rail = same != rails.end() ? *same : rails.emplace_back();
    rail.ports.insert(rail.ports.end(), subnet.ports.begin(), subnet.ports.end());
    rail.hosts.merge(subnet.hosts);
    rail.names.merge(subnet.names);
  }
  return rails;
}

}  // namespace

Plan::Plan(std::vector<Port> its_ports) : ports(std::move(its_ports)) {
  for (Rail& rail : FindRails(ports)) {
    if (rail.hosts.size() < 2) continue;
    const size_t size = rail.ports.size();
    std::set<std::pair<size_t, size_t>> chosen;
    for (size_t place = 0; place < size; ++place) {
      for (const size_t distance : {size_t{1}, size <= 5 ? 2 : (size - 1) / 2}) {
        const size_t one = rail.ports[place];
        const size_t other = rail.ports[(place + distance) % size];
        if (ports[one].host != ports[other].host) chosen.insert({{one, other}, {other, one}});
      }
    }
    for (const auto& [from, to] : chosen)
      pairs.push_back({from, to, ports[from].subnet != ports[to].subnet});
    rails.push_back(std::move(rail.ports));
  }
}

Flow Plan::FlowOf(size_t pair, bool sending) const {
  const auto& [from, to, routed] = pairs[pair];
  return {.id = static_cast<uint32_t>(pair),
          .to = sending ? ports[to].address : "",
          .datagram = std::max(ports[from].datagram, ports[to].datagram),
          .routed = routed};
}

}  // namespace holdfast::check
