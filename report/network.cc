#include "report/network.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "base/counter_fields.h"
#include "report/causes.h"

namespace holdfast::report {

namespace {

// A rail is cut if the other end has written its file this long after the stall began.
constexpr Milliseconds kCutAfter = 1000;

class Joiner {
 public:
  Joiner(const Job& job, Network& network) : job_(job), network_(network) {}

  void Add(Job::Step step) {
    // Every endpoint on a host sees the same device.
    std::map<std::pair<size_t, std::string>, uint64_t> devices;
    for (const Statistics& endpoint : step) {
      std::vector<size_t> own;
      for (const Statistics::Interface& interface : endpoint.interfaces) {
        own.push_back(Add(endpoint, interface));
        for (const auto& [name, count] : interface.device)
          devices[{own.back(), name}] = std::max(devices[{own.back(), name}], count);
      }
      for (const Statistics::Link& link : endpoint.links) Add(endpoint, link, own[link.interface]);
    }
    for (const auto& [key, count] : devices) network_.nics[key.first].device[key.second] += count;
  }

 private:
  size_t Add(const Statistics& endpoint, const Statistics::Interface& interface) {
    const Counters::Injected& injected = endpoint.counters.injected;
    const size_t index = PortOf(endpoint.self.host, interface.name, interface.address);
    Nic& nic = network_.nics[index];
    nic.subnet = interface.subnet;
    nic.overflows += interface.overflows;
    nic.checksum_drops += interface.checksum_drops;
    nic.refusals += interface.refusals;
    nic.injected_in += interface.injected_in;
    nic.injected_out += interface.injected_out;
    nic.injects_damage =
        nic.injects_damage || injected.corrupted + injected.swapped + injected.truncated > 0;
    nic.files.push_back(&interface);
    return index;
  }

  void Add(const Statistics& endpoint, const Statistics::Link& link, size_t here) {
    const Statistics* peer = job_.Find(link.peer.incarnation);
    if (peer != nullptr && link.peer_interface >= peer->interfaces.size()) peer = nullptr;
    const size_t there = peer != nullptr
                             ? PortOf(peer->self.host, peer->interfaces[link.peer_interface].name,
                                      peer->interfaces[link.peer_interface].address)
                             : PortOf(link.peer.host, "", link.peer_address);
    const bool cut = link.stalled_since != 0 && peer != nullptr &&
                     Job::WrittenAsSeenBy(*peer, endpoint) >= link.stalled_since + kCutAfter;

    Path& in = PathOf(there, here);
    AddCounters(WithoutLatePackets(endpoint, link.counters), in.receiver);
    Note(link, cut, in);
    Path& out = PathOf(here, there);
    AddCounters(link.counters, out.sender);
    Note(link, cut, out);
    out.down = out.down || link.state == LinkState::kDown;
    out.samples.insert(out.samples.end(), link.samples.begin(), link.samples.end());
    out.datagram_size = std::min(out.datagram_size, link.datagram_size);
    if (peer != nullptr) return;
    const uint64_t lost =
        link.counters.lost - std::min(link.counters.lost, link.counters.needlessly_resent);
    out.receiver.received += link.counters.delivered;
    out.receiver.missing += lost;
    out.receiver.gaps += lost;
    out.guessed_received += link.counters.delivered;
    out.guessed_missing += lost;
  }

  // A gap stays counted if its packet came too late to be awaited; and in older files, always.
  static LinkCounters WithoutLatePackets(const Statistics& endpoint, LinkCounters counters) {
    const uint64_t late = endpoint.save_interval_ms == 0 ? counters.reordered : counters.overdue;
    counters.gaps = std::min(counters.gaps - std::min(counters.gaps, late), counters.missing);
    counters.singles = std::min(counters.singles - std::min(counters.singles, late), counters.gaps);
    counters.outage_missing = std::min(counters.outage_missing, counters.missing);
    return counters;
  }

  static void Note(const Statistics::Link& link, bool cut, Path& path) {
    path.routed = path.routed || link.routed;
    path.cut = path.cut || cut;
    for (const Milliseconds time :
         {link.first_trouble, link.last_trouble, cut ? link.stalled_since : 0}) {
      if (time == 0) continue;
      path.first_trouble = path.first_trouble == 0 ? time : std::min(path.first_trouble, time);
      path.last_trouble = std::max(path.last_trouble, time);
    }
  }

  size_t PortOf(const std::string& host, const std::string& name, const std::string& locator) {
    const size_t colon = locator.rfind(':');
    const std::string address = colon == std::string::npos ? "" : locator.substr(0, colon);
    const auto [entry, added] =
        port_index_.try_emplace({host, address, address.empty() ? name : ""}, network_.nics.size());
    if (added) network_.nics.push_back({host, address.empty() ? locator : address, address});
    if (!name.empty()) network_.nics[entry->second].interface = name;
    return entry->second;
  }

  Path& PathOf(size_t from, size_t to) {
    const auto [entry, added] = path_index_.try_emplace({from, to}, network_.paths.size());
    return added ? network_.AddPath({from, to}) : network_.paths[entry->second];
  }

  const Job& job_;
  Network& network_;
  absl::flat_hash_map<std::tuple<std::string, std::string, std::string>, size_t> port_index_;
  absl::flat_hash_map<std::pair<size_t, size_t>, size_t> path_index_;
};

}  // namespace

Network::Network(const Job& job) {
  Joiner joiner(job, *this);
  for (const Job::Step step : job.steps()) joiner.Add(step);
  AssignCauses(job, *this);
}

Path& Network::AddPath(Path path) {
  nics[path.from].out.push_back(paths.size());
  nics[path.to].in.push_back(paths.size());
  return paths.emplace_back(std::move(path));
}

}  // namespace holdfast::report
