#ifndef HOLDFAST_RUNTIME_PUMP_H_
#define HOLDFAST_RUNTIME_PUMP_H_

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "engine/engine.h"
#include "holdfast/counters.h"
#include "holdfast/options.h"
#include "holdfast/status.h"
#include "holdfast/transport.h"
#include "runtime/log.h"
#include "runtime/platform.h"
#include "runtime/reporter.h"
#include "runtime/saboteur.h"

namespace holdfast {

class QueueCore;

// Moves datagrams between one engine and its transports. Its owner serialises the calls.
class Pump {
 public:
  static Result<std::unique_ptr<Pump>> Open(EndpointOptions options, Platform& platform,
                                            holdfast::Log& log, const Regions& regions,
                                            QueueCore* queue);
  Engine& engine() { return engine_; }
  const std::vector<int>& descriptors() const { return descriptors_; }
  Reporter& reporter() { return reporter_; }
  // Logs a line under this endpoint's name.
  void Log(const std::string& line, Time now);

  // As Engine::Send() and Access(), and subject to the fault rules.
  Result<OperationId> PostSend(PeerId peer, SendBuffers buffers, const SendOptions& options,
                               Notify notify, Time now) {
    Result<OperationId> id = engine_.Send(peer, buffers, options, notify, now);
    if (saboteur_ && id.ok()) saboteur_->OnSend(peer, *id, now);
    return id;
  }

  Result<OperationId> PostAccess(const Result<AccessRequest>& request, Notify notify, Time now) {
    if (!request.ok()) return request.status();
    Result<OperationId> id = engine_.Access(*request, notify, now);
    if (saboteur_ && id.ok()) saboteur_->OnSend(request->peer, *id, now);
    return id;
  }

  // One round of receiving, timers and sending. True if any datagram moved.
  bool Progress(Time now, bool unattended);
  // Whether Flush() would do anything.
  bool has_work() {
    return engine_.anything_due() || !engine_.outboxes().empty() || engine_.log().pending();
  }
  // Sends what the program's last call made due. True if any datagram left.
  bool Flush(Time now);
  // When Progress() is next needed, if the descriptor stays quiet.
  Time Deadline(Time now);

  // Ends what is left of a close, and writes the last lines and files.
  Status FinishClosing(Engine::GaveUp cause);

  // Makes the descriptor of the completion queue readable, if there is one.
  void AlertQueue();

 private:
  struct Port {
    std::shared_ptr<Transport> transport;

    Time stuck_since = kNever;  // Since when it has taken nothing that it was offered.
    Time retry_at;
    Time next_read;
    Time last_used;
    bool local = false;
    bool proven = false;  // It is the first, or something has arrived at it.
  };

  Pump(const EndpointOptions& options, const Transports& transports, FaultRules faults,
       const EngineSettings& settings, Platform& platform, holdfast::Log& log, QueueCore* queue);

  bool Receive(uint8_t index, Time& now);
  Duration RestAfterRead(const Port& port, Time now) const;
  bool Send(uint8_t index, Time now);
  std::string Signed(const std::string& line, Time now);

  Platform& platform_;
  holdfast::Log& log_;
  QueueCore* queue_;
  Engine engine_;
  std::optional<Saboteur> saboteur_;
  Reporter reporter_;
  std::vector<Port> ports_;
  std::vector<int> descriptors_;
};

}  // namespace holdfast

#endif  // HOLDFAST_RUNTIME_PUMP_H_
