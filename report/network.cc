#include "report/network.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "base/counter_fields.h"

namespace holdfast::report {

namespace {

// Less loss than this is no reason to look at a cable.
constexpr double kNegligibleLoss = 0.001;
// A rail is cut if the other end has written its file this long after the stall began.
constexpr Milliseconds kCutAfter = 1000;
constexpr double kOutagePackets = 8;
// A path with fewer acked packets carries little but acks, and its sender cannot tell of its queue.
constexpr uint64_t kEnoughData = 200;

double Real(uint64_t count) { return static_cast<double>(count); }
double Share(uint64_t part, double whole) {
  return whole > 0 ? std::min(1.0, Real(part) / whole) : 0;
}

class Joiner {
 public:
  Joiner(const Job& job, Network& network) : job_(job), network_(network) {}

  void Add(const Statistics& endpoint) {
    std::vector<size_t> own;
    for (const Statistics::Interface& interface : endpoint.interfaces) {
      Port& port = network_.ports[own.emplace_back(
          PortOf(endpoint.self.host, interface.name, interface.address))];
      port.overflows += interface.overflows;
      port.injected_in += interface.injected_in;
      port.injected_out += interface.injected_out;
      // Every endpoint on the host sees the same device.
      for (const auto& [name, count] : interface.device)
        port.device[name] = std::max(port.device[name], count);
      port.files.push_back(&interface);
    }
    for (const Statistics::Link& link : endpoint.links) Add(link, own[link.interface]);
  }

 private:
  void Add(const Statistics::Link& link, size_t here) {
    const Statistics* peer = job_.Find(link.peer.incarnation);
    if (peer != nullptr && link.peer_interface >= peer->interfaces.size()) peer = nullptr;
    const size_t there = peer != nullptr
                             ? PortOf(peer->self.host, peer->interfaces[link.peer_interface].name,
                                      peer->interfaces[link.peer_interface].address)
                             : PortOf(link.peer.host, "", link.peer_address);
    const bool cut = link.stalled_since != 0 && peer != nullptr &&
                     peer->written >= link.stalled_since + kCutAfter;

    Path& in = PathOf(there, here);
    AddCounters(link.counters, in.receiver);
    Note(link, cut, in);
    Path& out = PathOf(here, there);
    AddCounters(link.counters, out.sender);
    Note(link, cut, out);
    if (peer != nullptr) return;
    const uint64_t lost =
        link.counters.lost - std::min(link.counters.lost, link.counters.needlessly_resent);
    out.receiver.received += link.counters.delivered;
    out.receiver.missing += lost;
    out.receiver.gaps += lost;
  }

  static void Note(const Statistics::Link& link, bool cut, Path& path) {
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
    const auto [entry, added] = port_index_.try_emplace(
        {host, address, address.empty() ? name : ""}, network_.ports.size());
    if (added) network_.ports.push_back({host, address.empty() ? locator : address, address});
    if (!name.empty()) network_.ports[entry->second].interface = name;
    return entry->second;
  }

  Path& PathOf(size_t from, size_t to) {
    const auto [entry, added] = path_index_.try_emplace({from, to}, network_.paths.size());
    if (!added) return network_.paths[entry->second];
    network_.ports[from].out.push_back(entry->second);
    network_.ports[to].in.push_back(entry->second);
    return network_.paths.emplace_back(Path{from, to});
  }

  const Job& job_;
  Network& network_;
  absl::flat_hash_map<std::tuple<std::string, std::string, std::string>, size_t> port_index_;
  absl::flat_hash_map<std::pair<size_t, size_t>, size_t> path_index_;
};

// A queue overflows only when it is full, and drops runs. A bad link also loses single packets, and
// loses them when it is calm.
bool LooksCongested(const Path& path) {
  const double rate = path.lost / path.packets();
  const double expected_when_calm = rate * Real(path.sender.calm_delivered + path.sender.calm_lost);
  if (expected_when_calm >= 3) return Real(path.sender.calm_lost) < expected_when_calm / 3;
  const bool single_packets = Real(path.receiver.missing) < 1.5 * Real(path.receiver.gaps);
  return path.sender.calm_lost == 0 && !(single_packets && rate >= 0.01);
}

// What a port dropped itself is known only in total, so its paths share that by what they miss.
void Explain(Path& path, const Port& from, double missing_out, const Port& to, double missing_in) {
  const LinkCounters& got = path.receiver;
  const double missing = Real(got.missing);
  double injected = Share(from.injected_out, missing_out) + Share(to.injected_in, missing_in);
  double overflowed = Share(to.overflows, missing_in);
  // The two ends' files are not of one moment, so a small remainder means nothing.
  if (const double explained = injected + overflowed; explained > 0.75) {
    injected /= explained;
    overflowed /= explained;
  }
  path.injected = injected * missing;
  path.overflowed = overflowed * missing;
  if (path.from == path.to) return;  // No cable is involved.

  const bool any_injected = from.injected_out + to.injected_in > 0;
  path.damaged = !any_injected || injected < 0.75 ? Real(got.rejected) * (1 - injected) : 0;
  path.lost = std::max(0.0, missing - Real(got.rejected) - Real(got.outage_missing)) *
              (1 - injected - overflowed);
  if (path.lost < std::max(0.9, kNegligibleLoss * path.packets())) path.lost = 0;

  // A rail is left whichever direction failed. This one did if packets never came.
  const double vanished =
      std::max(Real(path.sender.sent) - Real(got.received), Real(got.outage_missing));
  const bool was_out = got.outages > 0 || ((path.cut || path.sender.left + got.left > 0) &&
                                           vanished >= kOutagePackets);
  path.outage = was_out && Real(from.injected_out + to.injected_in + to.overflows) < vanished / 2;
}

void FindCongestion(const Port& port, std::vector<Path>& paths) {
  const auto carries_data = [&](size_t index) {
    return paths[index].sender.delivered + paths[index].sender.lost >= kEnoughData;
  };
  const auto congested = [&](size_t index) {
    return paths[index].lost > 0 && carries_data(index) && LooksCongested(paths[index]);
  };
  // Its queue drops the acks of other flows too.
  const bool any = std::any_of(port.in.begin(), port.in.end(), congested);
  for (const size_t index : port.in) {
    if (carries_data(index) ? congested(index) : any)
      paths[index].congestion = std::exchange(paths[index].lost, 0);
  }
}

}  // namespace

Network::Network(const Job& job) {
  Joiner joiner(job, *this);
  for (const Statistics& endpoint : job.endpoints()) joiner.Add(endpoint);
  std::vector<double> missing_in(ports.size());
  std::vector<double> missing_out(ports.size());
  for (const Path& path : paths) {
    missing_in[path.to] += Real(path.receiver.missing);
    missing_out[path.from] += Real(path.receiver.missing);
  }
  for (Path& path : paths)
    Explain(path, ports[path.from], missing_out[path.from], ports[path.to], missing_in[path.to]);
  for (const Port& port : ports) FindCongestion(port, paths);
}

}  // namespace holdfast::report
