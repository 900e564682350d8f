#ifndef HOLDFAST_RUNTIME_DATAGRAM_PUMP_H_
#define HOLDFAST_RUNTIME_DATAGRAM_PUMP_H_

#include <memory>
#include <vector>

#include "engine/engine.h"
#include "holdfast/transport.h"
#include "runtime/platform.h"

namespace holdfast {

// Moves datagrams between one engine and its transports. Its owner serialises the calls.
class DatagramPump {
 public:
  // Both outlive this. Before it is used, it must have a transport for each of the engine's
  // interfaces.
  DatagramPump(Engine& engine, Platform& platform) : engine_(engine), platform_(platform) {}

  bool Has(size_t index) const {
    return index < interfaces_.size() && interfaces_[index].transport;
  }
  void Adopt(size_t index, std::shared_ptr<Transport> transport);
  void Release(size_t index) { interfaces_[index].transport.reset(); }

  // Each is true if any datagram moved. Receiving takes time, and so brings `now` up to date.
  bool Receive(Time& now);
  bool Send(Time now);

  // When the engine or a transport next needs attention, if the descriptors stay quiet.
  Time Deadline(Time now);

 private:
  struct Interface {
    std::shared_ptr<Transport> transport;
    Time stuck_since = kNever;  // Since when it has taken nothing that it was offered.
    Time retry_at;
    Time last_read;
    Time next_read;
    Duration wait_before_read = kForever;  // A caller that waits this long reads it sooner.
    Time last_used;
    bool local = false;
    bool proven = false;  // It is the first, or something has arrived at it.
  };

  bool Receive(uint8_t index, Time& now);
  void NoteUse(Interface& interface, Time now) {
    interface.last_used = (interface.local ? local_used_ : network_used_) = now;
  }
  void PlanNextRead(Interface& interface, Time now) const;
  bool Send(uint8_t index, Time now);

  Engine& engine_;
  Platform& platform_;
  std::vector<Interface> interfaces_;
  Time local_used_;    // When shared memory last carried anything,
  Time network_used_;  // and any other interface.
  Time last_poll_;
  Time waiting_since_;  // Since when polls have followed each other closely, and found nothing.
};

}  // namespace holdfast

#endif  // HOLDFAST_RUNTIME_DATAGRAM_PUMP_H_
