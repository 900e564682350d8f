#ifndef HOLDFAST_SIM_NETWORK_H_
#define HOLDFAST_SIM_NETWORK_H_

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "base/locator_hash.h"
#include "base/random.h"
#include "holdfast/simulation.h"
#include "holdfast/status.h"
#include "holdfast/time.h"
#include "holdfast/transport.h"
#include "sim/fabric.h"
#include "sim/link.h"
#include "sim/site.h"

namespace holdfast::sim {

struct NetworkOptions {
  Duration latency = std::chrono::microseconds(10);  // One way.
  // Each port is fed by a link of this rate, behind a queue that drops what does not fit.
  uint64_t bits_per_second = 10'000'000'000;
  size_t queue_bytes = size_t{4} << 20;
  size_t max_datagram = 1472;
  size_t usual_datagram = 1472;
  size_t receive_buffer = size_t{4} << 20;
  // Whether a receiver learns where a datagram came from, and a sender that a port is closed.
  bool reports_sources = true;
  bool reports_closed_ports = true;
  double busy = 0;             // The chance that a port refuses a datagram for now.
  bool forgetful = false;      // Endpoints keep their flows alive, as they do on a real network.
  bool shared_memory = false;  // Every endpoint has a local port too, as if all were on one host.

  // As in SimulationOptions.
  size_t mark_bytes = 0;
  uint64_t policed_bits_per_second = 0;
  Duration time_per_datagram{};
  size_t spines = 0;
  size_t hosts_per_leaf = 1;
  uint64_t spine_bits_per_second = 0;
};

// Ports joined by a switch or a fabric, in virtual time. By itself it loses only what overflows a
// queue.
class Network {
 public:
  struct Datagram {
    Locator from;
    Locator to;
    std::vector<std::byte> bytes;
    Ecn ecn = Ecn::kNone;
    uint8_t hop_limit = 0;  // As in Burst.
  };

  // Sees each datagram as it is sent, and may change it. False drops it.
  using Filter = std::function<bool(Datagram&)>;

  class Port;

  explicit Network(const NetworkOptions& options, uint64_t seed = 1);

  // The network must outlive the port. `readable` is called when it has something to receive.
  // Subnets have 16 bits, or 32 in a fabric. Outlet n sends from the port number 1000n higher.
  Result<std::shared_ptr<Transport>> Open(const Locator& locator, std::function<void()> readable,
                                          const std::string& name = "");
  // Changes the rate of the link that feeds one port.
  void SetRate(const Locator& locator, uint64_t bits_per_second);
  // What the port sends before `until` leaves only then.
  void Freeze(const Locator& locator, Time until);
  // As if the port's process had died: it neither sends nor receives again.
  void Unplug(const Locator& locator);

  void Reroute(Duration latency);

  Site& site() { return site_; }
  Fabric& fabric() { return fabric_; }
  void SetFilter(Filter filter) { filter_ = std::move(filter); }
  // It comes after the filter.
  void SetFates(std::function<Fate(const Datagram&)> fates) { fates_ = std::move(fates); }
  void Send(Datagram datagram, Time now, Duration extra_delay = {});
  // Adds what a transport of the user's sends to the digest. The network must outlive the result.
  std::shared_ptr<Transport> Digesting(std::shared_ptr<Transport> transport);

  Time next_arrival() const { return in_flight_.empty() ? kNever : in_flight_.begin()->first; }
  void DeliverDue(Time now);

  const NetworkOptions& options() const { return options_; }
  uint64_t overflows() const { return overflows_; }

  // Of every datagram sent and its time: equal digests mean equal runs.
  uint64_t digest() const { return digest_; }
  void AddToDigest(uint64_t what, Time now) {
    digest_ = Mix(digest_, Mix(what, now.time_since_epoch().count()));
  }

 private:
  // Where a datagram next arrives.
  enum class Stop : uint8_t { kPort, kSender, kFirstLeaf, kSpine, kLastLeaf };
  struct InFlight {
    Datagram datagram;
    int error = 0;
    Stop stop = Stop::kPort;
    uint16_t spine = 0;
  };

  Port* Find(const Locator& locator) const;
  void Launch(Datagram datagram, Time now, Duration extra_delay);
  void Forward(InFlight item, Time now);
  void AnswerAsRouter(const Datagram& expired, size_t spine, Time now);
  void LeaveLastSwitch(Datagram datagram, Time now, Duration extra_delay);
  void Arrive(InFlight item, Time now);

  NetworkOptions options_;
  Random random_;
  absl::flat_hash_map<Locator, Port*, LocatorHash>
      ports_;  // By the locator of each outlet that has been used.
  std::multimap<Time, InFlight> in_flight_;
  Site site_;
  Fabric fabric_;
  Filter filter_;
  std::function<Fate(const Datagram&)> fates_;
  uint64_t overflows_ = 0;
  uint64_t digest_ = 0;
};

}  // namespace holdfast::sim

#endif  // HOLDFAST_SIM_NETWORK_H_
