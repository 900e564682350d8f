#ifndef HOLDFAST_RUNTIME_PLATFORM_H_
#define HOLDFAST_RUNTIME_PLATFORM_H_

#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "holdfast/options.h"
#include "holdfast/status.h"
#include "holdfast/time.h"
#include "transports/interface_set.h"

namespace holdfast {

// What one domain takes from the world: its clock, its randomness, its transports and its way to
// wait. The operating system supplies one, and the simulator another.
class Platform {
 public:
  virtual ~Platform() = default;

  virtual Time Now() = 0;
  // The time since 1970 at which Now() would have been Time().
  virtual Duration Epoch() = 0;
  // Whether it has threads and network devices, as a simulation does not.
  virtual bool real() const = 0;
  // For keys too. Outside a simulation, each comes from the system's generator.
  virtual uint64_t Seed() = 0;
  virtual std::string HostName() = 0;
  // From 1 to Address::kMaxLocators of them.
  virtual Result<std::shared_ptr<InterfaceSet>> OpenInterfaces(const EndpointOptions& options) = 0;

  // How long after the last datagram a waiting caller keeps polling before it sleeps.
  virtual Duration spin() const = 0;
  // Returns by `until`, when a descriptor is readable, or after a Wake(), even an earlier one. It
  // may return sooner. One thread sleeps at a time.
  virtual void Sleep(std::span<const int> descriptors, Time until) = 0;
  virtual void Wake() = 0;

  // For injected faults. On a real system the first two return only if the process goes on.
  virtual void KillProcess() = 0;
  virtual Status PauseProcess(Duration duration) = 0;
  virtual void OnRuleFired(const std::string& /*rule*/) {}
  // True for the first of a job's processes to ask about this rule. `run_dir` is as in the options.
  virtual bool ClaimOnce(const std::string& rule, const std::string& run_dir) = 0;
  // What all the job's processes have in common, beside the seed in their options.
  virtual uint64_t JobSeed() const { return 0; }
  // Comes before each call on a domain that has been marked as killed, with no lock held.
  virtual void BeforeCallOnKilled() {}
  // From when the times in the rules of an endpoint that opens `now` run.
  virtual Time FaultEpoch(Time now) const { return now; }
  // A last say in the options of each endpoint.
  virtual void Amend(EndpointOptions& /*options*/) {}
};

// Reads the clock once, and only if asked: that costs a tenth of posting a receive.
class LazyTime {
 public:
  explicit LazyTime(Platform& platform) : platform_(platform) {}
  bool known() const { return now_ != kNever; }
  Time operator()() { return known() ? now_ : now_ = platform_.Now(); }

 private:
  Platform& platform_;
  Time now_ = kNever;
};

Result<std::unique_ptr<Platform>> OpenSystemPlatform();

}  // namespace holdfast

#endif  // HOLDFAST_RUNTIME_PLATFORM_H_
