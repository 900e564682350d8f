#ifndef HOLDFAST_ENGINE_ENGINE_H_
#define HOLDFAST_ENGINE_ENGINE_H_

#include <algorithm>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "connection/acceptor.h"
#include "connection/connection_inspector.h"
#include "connection/demultiplexer.h"
#include "connection/peer_directory.h"
#include "engine/router.h"
#include "engine/survey.h"
#include "holdfast/limits.h"
#include "holdfast/transport.h"

namespace holdfast {

// All that an Engine is told. Two engines with equal settings and equal input behave identically.
struct EngineSettings {
  Handshaker::Identity identity;  // With from 1 to Address::kMaxLocators interfaces.
  Duration peer_timeout = kForever;
  bool trust_icmp = true;
  Limits limits;
  Notify peer_events;
  RmaTarget::Settings target;
  Duration epoch{};      // It turns a Time into the time since 1970.
  bool samples = false;  // Whether to sample the rails and paths that data leaves untried.
};

// One endpoint, without its I/O. It is handed operations, datagrams and the time, and hands back
// completions, datagrams and its next deadline. It reads no clock and takes no lock, so production,
// the simulator and the fuzzers run the same code. It owns the parts, and checks and passes on
// calls.
//
// The calls that the program makes mean what they mean in holdfast/endpoint.h. After any of them,
// Flush() if there is anything due, and send what is in the outboxes.
class Engine {
 public:
  explicit Engine(const EngineSettings& settings);

  const Address& address() const { return self_.address(); }
  Counters& counters() { return counters_; }
  Survey survey() const { return {connections_, sender_, mailbox_, initiator_, log_}; }
  const DatagramInspector& inspector() const { return inspector_; }
  // Lets connections within the host use the port, which is one of the interfaces, without loss.
  // The port outlives the engine.
  void OfferLosslessChannels(LocalPort& port) { self_.OfferLosslessChannels(port); }

  // The host's network has changed. Each interface keeps its place, and others may follow them.
  void ChangeInterfaces(std::vector<OwnInterface> interfaces);

  // Trouble that someone should hear of. The owner takes the lines away.
  EventLog& log() { return log_; }
  LossLog& losses() { return losses_; }

  // Peers

  Result<PeerId> AddPeer(const Address& address);
  Status RemovePeer(PeerId id);
  Status Watch(PeerId id);
  Result<Address> PeerAddress(PeerId id) const;

  // Operations

  // If the send is to be copied, that is done last, so that `on_posted` can let it leave first.
  Result<OperationId> Send(
      PeerId id, SendBuffers buffers, const SendOptions& options, Notify notify, Time now,
      absl::FunctionRef<void(OperationId)> on_posted = [](OperationId) {});
  // The short way for a buffered send that can start at once. It is then complete, and cannot be
  // suspended. Nothing, and no effect, if it cannot: then call Send().
  std::optional<OperationId> SendInline(PeerId id, SendBuffers buffers, const SendOptions& options,
                                        Notify notify, absl::FunctionRef<Time()> now);
  // With no buffers, a claim.
  Result<OperationId> Receive(Selector selector, std::optional<ReceiveBuffers> buffers,
                              Notify notify);
  Result<OperationId> Receive(MessageId claimed, ReceiveBuffers buffers, Notify notify);
  Result<OperationId> ReceiveMany(Selector selector, std::span<std::byte> buffer, size_t min_free,
                                  Notify notify);
  Result<std::optional<MessageInfo>> Probe(Selector selector, bool claim);
  void DiscardClaim(MessageId claimed) { mailbox_.DiscardClaim(claimed); }
  void ReleaseContext(Context context) { mailbox_.ReleaseContext(context); }

  Result<OperationId> PostRma(const RmaRequest& request, Notify notify, Time now);
  Status Fence(PeerId id);
  Status FenceAll(PeerId id);
  Result<OperationId> FlushRma(PeerId id, Notify notify);
  // The region has been removed from the settings' table.
  void Revoke(RegionKey key) { target_.Revoke(key); }

  bool Cancel(OperationId id);
  // Lets go of an operation's buffers at once. It will report nothing.
  void Detach(OperationId id);
  // The same for all, without reading a buffer again, since any may be gone. Close next.
  void DetachAll();
  // The program has thrown away, without a look, the completion of an operation that failed; or
  // that of a one-sided operation that could not even be posted.
  void NoteUnheard(const Completion& completion);
  void NoteRefusedRma(PeerId id, const Status& status) { initiator_.NoteRefusal(id, status); }

  // Hooks for the fault injector, whose rules and timers are its own

  // A send or a one-sided operation that has not started waits until it has been resumed as often
  // as suspended. So do the later ones of its kind to the same peer.
  void Suspend(OperationId id) { AddSuspensions(id, 1); }
  void Resume(OperationId id) { AddSuspensions(id, -1); }
  void ObserveReceives(Mailbox::Observer observer) { mailbox_.Observe(std::move(observer)); }
  // Gives up on a peer that has not ended, as if it had timed out. It is told so.
  void Disconnect(PeerId id, std::string_view what_happened);

  // Closing

  // After this, poll until closed() or until patience runs out; then FinishClosing().
  void StartClosing();
  bool closed() const { return closing_ && connections_.active() == 0; }
  enum class GaveUp { kAtTimeout, kAtSignal, kAtDeadlock };
  Status FinishClosing(GaveUp cause = GaveUp::kAtTimeout);
  // Fails everything and tells no peer.
  void Abort(std::string_view what_happened);

  // The network and the clock

  void OnTransportEvent(uint8_t interface, const TransportEvent& event, Time now) {
    demultiplexer_.OnTransportEvent(interface, event, now);
  }
  // Makes due what has reached its deadline, and the sends that were held. Flush() next.
  void Poll(Time now);
  bool anything_held() const { return scheduler_.any_held(); }
  bool anything_due() const { return scheduler_.any_due(); }
  // Builds the datagrams that are due, until an outbox fills. Outboxes that are full already,
  // because their transports are busy, stop it only if there is no other.
  void Flush(Time now);
  Outboxes& outboxes() { return outboxes_; }
  // When to Poll() next, if no datagram arrives first.
  Time deadline() const { return std::min(scheduler_.deadline(), losses_.deadline()); }

 private:
  // The connection that a call names, if calls are still taken.
  Result<Connection*> Lookup(PeerId id) const;
  // The same for a selector, which is made to name the peer by its own id. Null for kAnyPeer.
  Result<Connection*> Lookup(Selector& selector) const;
  // The same, if the connection can still carry a `what`.
  Result<Connection*> LookupToPost(PeerId id, const char* what) const;
  void Await(Connection* source);
  void AddSuspensions(OperationId id, int count);

  // In order of dependency. Connections also call back into the router.
  Counters counters_;
  Outboxes outboxes_;
  Handshaker self_;
  ChannelFactory channels_;
  ConnectionScheduler scheduler_;
  EventLog log_{self_.interfaces()};
  ConnectionTable connections_{static_cast<uint32_t>(self_.incarnation())};
  LossLog losses_{connections_};

  Copies copies_;
  Sender sender_;
  Arrivals arrivals_;
  Mailbox mailbox_;
  RmaInitiator initiator_;
  RmaTarget target_;
  Router router_;

  PeerDirectory directory_;
  Acceptor acceptor_{self_, connections_, directory_, log_, counters_};
  Demultiplexer demultiplexer_{self_, connections_, acceptor_, log_, counters_};
  ConnectionInspector inspector_{connections_};

  uint64_t next_serial_ = 0;
  bool closing_ = false;
};

// The refusal of any call on an endpoint that is closed.
[[gnu::cold]] Status EndpointClosed();

}  // namespace holdfast

#endif  // HOLDFAST_ENGINE_ENGINE_H_
