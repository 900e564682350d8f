#ifndef HOLDFAST_RUNTIME_DRIVER_H_
#define HOLDFAST_RUNTIME_DRIVER_H_

#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "engine/engine.h"
#include "process/descriptor.h"
#include "runtime/datagram_pump.h"
#include "runtime/endpoint_setup.h"
#include "runtime/fault_injector.h"
#include "runtime/local_endpoint.h"
#include "runtime/log.h"
#include "runtime/reporter.h"

namespace holdfast {

class QueueCore;

// Runs one open endpoint: it joins its engine to the pump, the log, the reporter and, if there are
// fault rules, the injector. Its owner serialises the calls.
class Driver {
 public:
  // The queue may be null. It, the platform and the log outlive this.
  Driver(const EndpointSetup& setup, Platform& platform, holdfast::Log& log, QueueCore* queue);

  Engine& engine() { return engine_; }
  const InterfaceSet& interfaces() const { return *interfaces_; }
  Reporter& reporter() { return reporter_; }
  // They change with the host's interfaces.
  const std::vector<int>& descriptors() const { return descriptors_; }
  // True, once, after they have.
  bool TakeNewDescriptors() { return std::exchange(new_descriptors_, false); }
  // For a program, which asks once: one descriptor that stands for all those.
  std::vector<int> LastingDescriptors();
  void OnNewAddress(std::function<void(Address)> call) { on_new_address_ = std::move(call); }

  // Logs a line under this endpoint's name.
  void Log(const std::string& line, Time now) { log_.Add(WithEndpointName(line, now), now); }

  // As Engine::Send() and PostRma(), and subject to the fault rules.
  Result<OperationId> PostSend(PeerId peer, SendBuffers buffers, const SendOptions& options,
                               Notify notify, LazyTime& now) {
    const bool watched = injector_ && injector_->watches_sends();
    if (watched) {
      if (Status alive = injector_->BeforeSend(peer, options.tag, SizeOf(buffers), now());
          !alive.ok())
        return alive;
    } else if (const auto id =
                   engine_.SendInline(peer, buffers, options, notify, [&] { return now(); })) {
      return *id;
    }
    return engine_.Send(peer, buffers, options, notify, now(), [&](OperationId id) {
      if (watched) injector_->OnSend(peer, options.tag, SizeOf(buffers), id, now());
      if (has_work()) Flush(now());
    });
  }
  Result<OperationId> PostRma(const Result<RmaRequest>& request, Notify notify, Time now) {
    if (!request.ok()) return request.status();
    const bool watched = injector_ && injector_->watches_sends();
    const uint64_t size = request->header.rma.length;
    if (Status alive =
            watched ? injector_->BeforeSend(request->peer, std::nullopt, size, now) : Status();
        !alive.ok())
      return alive;
    Result<OperationId> id = engine_.PostRma(*request, notify, now);
    if (watched && id.ok()) injector_->OnSend(request->peer, std::nullopt, size, *id, now);
    return id;
  }
  // For a simulation: these rules, beside the endpoint's own, take the place of the job's. All
  // their times and counts begin again. What the old ones were delaying is lost.
  void ReplaceJobFaults(const FaultRules& rules, Time now);

  // One round of timers, receiving and sending. True if any datagram moved.
  bool Progress(Time now, bool unattended);
  // Whether Flush() would do anything.
  bool has_work() {
    return engine_.anything_due() || !engine_.outboxes().empty() || engine_.log().pending() ||
           engine_.losses().pending() || (injector_ && injector_->due());
  }
  // Sends what the program's last call made due. True if any datagram left.
  bool Flush(Time now);
  // When Progress() is next needed, if the descriptors stay quiet.
  Time Deadline(Time now);

  // Whether it could suffer from getting no Progress() before `until`.
  bool NeedsListener(Time until);

  // Ends what is left of a close, and writes the last lines and files.
  Status FinishClosing(Engine::GaveUp cause);
  // These two are for when the engine will not be run again. The first makes the completion queue's
  // descriptor readable, if there is one. The second keeps peers from reading buffers that the
  // program may now free, and needs no lock.
  void AlertQueue();
  void EndLease();

 private:
  static uint64_t SizeOf(SendBuffers buffers);
  std::unique_ptr<FaultInjector> MakeInjector(FaultRules rules, Time epoch);
  // From the engine outwards, a datagram meets the trace and then the injector.
  std::shared_ptr<Transport> Wrap(uint8_t interface);
  void Connect();
  void FollowHost(Time now);
  void WatchDescriptors();
  // Puts the endpoint's name before the line, and traces it.
  std::string WithEndpointName(const std::string& line, Time now);

  Platform& platform_;
  holdfast::Log& log_;
  QueueCore* queue_;
  std::shared_ptr<InterfaceSet> interfaces_;
  std::shared_ptr<LocalPort> local_port_;  // It may be null, and must outlive the engine.
  Engine engine_;
  LocalEndpoint local_{engine_.address().incarnation};
  FaultRules own_faults_;
  uint64_t fault_seed_;
  std::string run_dir_;
  std::unique_ptr<FaultInjector> injector_;
  Reporter reporter_;
  DatagramPump pump_;
  std::vector<int> descriptors_;
  bool new_descriptors_ = false;
  std::function<void(Address)> on_new_address_;
  Descriptor all_descriptors_;  // An epoll instance, once the program has asked.
};

}  // namespace holdfast

#endif  // HOLDFAST_RUNTIME_DRIVER_H_
