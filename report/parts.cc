#include "report/parts.h"

#include <algorithm>
#include <map>
#include <utility>

#include "absl/strings/str_cat.h"
#include "report/words.h"

namespace holdfast::report {

namespace {

void AddInterfaces(const Network& network, std::vector<Candidate>& all) {
  for (const Side side : {Side::kIn, Side::kOut, Side::kBoth}) {
    for (const Nic& nic : network.nics) {
      std::vector<size_t> paths;
      if (side != Side::kOut) paths = nic.in;
      if (side != Side::kIn) paths.insert(paths.end(), nic.out.begin(), nic.out.end());
      std::erase_if(paths, [&](size_t index) {
        return network.paths[index].from == network.paths[index].to;
      });
      std::sort(paths.begin(), paths.end());
      if (!paths.empty()) all.push_back({PartOf(nic), side, std::move(paths)});
    }
  }
}

void AddSwitches(const Network& network, const Topology& topology, std::vector<Candidate>& all) {
  std::vector<Part> racks;  // Of each interface. A subnet stands in for one that is not known.
  std::map<Part, size_t> sizes;
  for (const Nic& nic : network.nics) {
    const std::string rack = topology.RackOf(nic.host);
    ++sizes[racks.emplace_back(Part{.kind = Part::Kind::kRack,
                                    .interface = nic.interface,
                                    .name = rack.empty() ? nic.subnet : rack})];
    ++sizes[{.kind = Part::Kind::kNetwork, .interface = nic.interface}];
  }
  std::map<std::pair<Part, Side>, std::vector<size_t>> groups;
  for (size_t index = 0; index < network.paths.size(); ++index) {
    const Path& path = network.paths[index];
    if (path.from == path.to) continue;
    const Part whole{.kind = Part::Kind::kNetwork, .interface = network.nics[path.to].interface};
    if (sizes[whole] >= kLeastOfNetwork) groups[{whole, Side::kBoth}].push_back(index);
    if (path.routed)
      groups[{{.kind = Part::Kind::kFabric, .interface = whole.interface}, Side::kBoth}].push_back(
          index);
    const bool within = racks[path.from] == racks[path.to];
    for (const size_t end : {path.from, path.to}) {
      const Part& rack = racks[end];
      if (rack.name.empty() || sizes[rack] < 2 || (within && end == path.to)) continue;
      groups[{rack, Side::kBoth}].push_back(index);
      if (!within) groups[{rack, Side::kUplink}].push_back(index);
    }
  }
  // Where two cover the same paths, the vaguer name is the honest one.
  for (auto group = groups.rbegin(); group != groups.rend(); ++group)
    all.push_back({group->first.first, group->first.second, std::move(group->second)});
}

}  // namespace

Part PartOf(const Nic& nic) {
  return {Part::Kind::kInterface, nic.host, nic.interface, nic.address};
}

Part RouterAt(const std::string& address, const Topology& topology) {
  const std::string name = topology.NameOf(address);
  return {.kind = Part::Kind::kRouter, .address = name.empty() ? address : "", .name = name};
}

std::string NameOf(const Part& part) {
  const std::string interface = Printable(part.interface);
  switch (part.kind) {
    case Part::Kind::kInterface:
      return absl::StrCat(interface, " on ", Printable(part.host));
    case Part::Kind::kRouter:
      return part.name.empty() ? "the switch port at " + Printable(part.address)
                               : "the switch " + Printable(part.name);
    case Part::Kind::kRack:
      return absl::StrCat("the ", interface, " switch of ", Printable(part.name));
    case Part::Kind::kFabric:
      return "the switches between the subnets of " + interface;
    case Part::Kind::kNetwork:
      return "the switch behind " + interface;
  }
  return "";
}

std::vector<Candidate> ListCandidates(const Network& network, const Topology& topology) {
  std::vector<Candidate> all;
  AddInterfaces(network, all);
  AddSwitches(network, topology, all);
  return all;
}

}  // namespace holdfast::report
