#ifndef HOLDFAST_RUNTIME_PUMP_H_
#define HOLDFAST_RUNTIME_PUMP_H_

#include <memory>
#include <string>
#include <vector>

#include "engine/engine.h"
#include "holdfast/counters.h"
#include "holdfast/options.h"
#include "holdfast/status.h"
#include "holdfast/transport.h"
#include "runtime/log.h"
#include "runtime/platform.h"
#include "transports/injector.h"

namespace holdfast {

// Moves datagrams between one engine and its transports. Its owner serialises the calls.
class Pump {
 public:
  static Result<std::unique_ptr<Pump>> Open(const EndpointOptions& options, Platform& platform,
                                            holdfast::Log& log, CompletionSink* peer_events);
  Engine& engine() { return engine_; }
  const std::vector<int>& descriptors() const { return descriptors_; }
  Counters counters();
  // Logs a line under this endpoint's name.
  void Log(const std::string& line, Time now);

  // One round of receiving, timers and sending. True if any datagram moved.
  bool Progress(Time now);
  // Sends what the program's last call made due. True if any datagram left.
  bool Flush(Time now);
  // When Progress() is next needed, if the descriptor stays quiet.
  Time Deadline(Time now);

 private:
  struct Port {
    std::shared_ptr<Transport> transport;
    const Injector* injector = nullptr;  // Null, or the same object as `transport`.
    Time stuck_since = kNever;           // Since when it has taken nothing that it was offered.
    Time retry_at;
    Time next_read;  // Time() once anything has arrived.
  };

  Pump(std::vector<Port> ports, EngineSettings settings, Platform& platform, holdfast::Log& log);
  bool Receive(uint8_t index, Time& now);
  bool Send(Port& port, Outbox& outbox, Time now);

  Platform& platform_;
  holdfast::Log& log_;
  std::vector<Port> ports_;
  std::vector<int> descriptors_;
  Engine engine_;
};

}  // namespace holdfast

#endif  // HOLDFAST_RUNTIME_PUMP_H_
