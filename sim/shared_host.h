#ifndef HOLDFAST_SIM_SHARED_HOST_H_
#define HOLDFAST_SIM_SHARED_HOST_H_

#include <cstdint>
#include <functional>
#include <map>
#include <memory>

#include "reliability/local_port.h"
#include "sim/network.h"

namespace holdfast::sim {

// The memory that simulated endpoints share. They run the real queues and the real port on it, and
// only the kernel's part is simulated.
//
// It is as hard on them as a host can be. All writers start on one ring of a queue. A process that
// is paused or killed is caught in the middle of a record, in the queue that it last wrote to. And
// one endpoint in four is not allowed to read its peers' memory.
class SharedHost {
 public:
  class Port : public LocalPort {
   public:
    // As in Network.
    virtual void Freeze(Time until) = 0;
    virtual void Unplug() = 0;
  };

  // What is written counts towards the network's digest. The network and the clock outlive this.
  SharedHost(Network& network, const Time& now) : network_(network), now_(now) {}

  // This must outlive the port. `seed` must be random, and `readable` is called to wake its owner.
  std::shared_ptr<Port> Open(uint64_t seed, std::function<void()> readable);

  // How many records were begun, and then cut short by a pause or a kill.
  uint64_t interrupted_records() const { return interrupted_records_; }

 private:
  class Kernel;
  class Process;

  Network& network_;
  const Time& now_;
  std::map<uint64_t, Kernel*> living_;  // By name.
  int processes_ = 0;
  uint64_t interrupted_records_ = 0;
};

}  // namespace holdfast::sim

#endif  // HOLDFAST_SIM_SHARED_HOST_H_
