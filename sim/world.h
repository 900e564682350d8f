#ifndef HOLDFAST_SIM_WORLD_H_
#define HOLDFAST_SIM_WORLD_H_

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "base/random.h"
#include "holdfast/domain.h"
#include "sim/network.h"

namespace holdfast::sim {

// Real domains and endpoints on a simulated network and clock, in one thread. Time passes only in
// the Run calls and in calls that block; meanwhile every other host makes progress, as its
// background thread would. The seed and the calls made decide everything.
//
// It must outlive the objects opened in it.
class World {
 public:
  explicit World(uint64_t seed, const NetworkOptions& options = {})
      : random_(seed), network_(options) {}

  Time now() const { return now_; }
  Network& network() { return network_; }
  // What every host has logged.
  const std::vector<std::string>& log() const { return log_; }

  // Hosts are numbered from 0, and host n is named "hostn". Its interfaces, "rail0" and so on, have
  // the IP addresses given, or else the one address 10.0.0.(n+1). An endpoint may bind another.
  Domain AddHost(std::vector<std::string> addresses = {});
  // A paused host makes no progress unless it is called, and its datagrams wait for it.
  void SetPaused(size_t host, bool paused) { hosts_[host].paused = paused; }

  void RunFor(Duration duration);
  // False if `limit` passes first.
  [[nodiscard]] bool RunUntil(const std::function<bool()>& done, Duration limit);

 private:
  class HostPlatform;

  struct Host {
    std::weak_ptr<DomainCore> domain;
    std::vector<std::string> addresses;
    bool paused = false;
    bool woken = false;
  };

  // Polls the hosts other than `sleeper`, and moves to the next moment at which anything happens.
  void Step(Time until, const Host* sleeper);

  Random random_;
  Network network_;
  std::deque<Host> hosts_;
  std::vector<std::string> log_;
  Time now_{std::chrono::hours(1)};
};

}  // namespace holdfast::sim

#endif  // HOLDFAST_SIM_WORLD_H_
