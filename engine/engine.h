#ifndef HOLDFAST_ENGINE_ENGINE_H_
#define HOLDFAST_ENGINE_ENGINE_H_

#include <algorithm>
#include <optional>

#include "absl/functional/function_ref.h"
#include "engine/completion_sink.h"
#include "engine/connector.h"
#include "engine/lifecycle.h"
#include "engine/link_driver.h"
#include "engine/parts.h"
#include "engine/survey.h"
#include "holdfast/address.h"
#include "holdfast/buffers.h"
#include "holdfast/message.h"
#include "holdfast/status.h"
#include "holdfast/transport.h"

namespace holdfast {

// One endpoint, without its I/O. It is handed operations, datagrams and the time, and hands back
// completions, datagrams and its next deadline. It reads no clock and takes no lock, so production,
// the simulator and the fuzzers run the same code.
//
// The calls that the program makes mean what they mean in holdfast/endpoint.h. After any of them,
// Flush() if there is anything due, and send what is in the outbox.
class Engine {
 public:
  explicit Engine(EngineSettings settings) : parts_(std::move(settings)) {}

  Address address() const { return parts_.self.address(); }
  Counters& counters() { return parts_.counters; }
  // Trouble that someone should hear of. The owner takes the lines away.
  EventLog& log() { return parts_.log; }

  Result<PeerId> AddPeer(const Address& address);
  Status RemovePeer(PeerId id);
  Status Watch(PeerId id);
  Result<Address> PeerAddress(PeerId id) const;
  Survey survey() const { return Survey(parts_); }

  Result<OperationId> Send(PeerId id, SendBuffers buffers, const SendOptions& options,
                           Notify notify, Time now);
  // The program has thrown away this completion of a send that failed, without a look.
  void NoteUnheardSend(const Completion& completion);
  // With no buffers, a claim.
  Result<OperationId> Receive(Selector selector, std::optional<ReceiveBuffers> buffers,
                              Notify notify);
  Result<OperationId> Receive(MessageId claimed, ReceiveBuffers buffers, Notify notify);
  Result<OperationId> ReceiveMany(Selector selector, std::span<std::byte> buffer, size_t min_free,
                                  Notify notify);
  Result<std::optional<MessageInfo>> Probe(Selector selector, bool claim);
  Result<OperationId> Access(const AccessRequest& request, Notify notify, Time now);
  Status Fence(PeerId id);
  void NoteRefusedAccess(PeerId id, const Status& status) {
    parts_.initiator.NoteRefusal(id, status);
  }
  void NoteUnheardAccess(const Completion& completion) { parts_.initiator.NoteUnheard(completion); }
  Result<OperationId> FlushAccesses(PeerId id, Notify notify);
  // The region has been removed from the settings' table.
  void Revoke(RegionKey key) { parts_.target.Revoke(key); }

  bool Cancel(OperationId id);
  // Lets go of an operation's buffers at once. It will report nothing.
  void Detach(OperationId id);
  void DetachAll();
  void DiscardClaim(MessageId claimed) { parts_.mailbox.DiscardClaim(claimed); }
  void ReleaseContext(Context context) { parts_.mailbox.ReleaseContext(context); }

  // For injected faults.
  //
  // Keeps an operation that has not started, and those behind it, from starting before `until`.
  void HoldBack(OperationId id, Time until);
  // Loses the peers that are chosen and have not ended, and returns how many.
  size_t FailPeers(absl::FunctionRef<bool(const Address&)> chosen);
  // As much as is known of the other end of a datagram that is sent to `remote`, or comes from it.
  Address Correspondent(wire::Bytes datagram, const Locator& remote, bool outgoing) const;
  // Fails everything and tells no peer, as a simulated process does when it is killed.
  void Abort();

  // After StartClosing(), poll until closed() or until patience runs out; then FinishClosing().
  void StartClosing();
  bool closed() const { return driver_.closing() && lifecycle_.links() == 0; }
  enum class GaveUp { kAtTimeout, kAtSignal };
  Status FinishClosing(GaveUp cause = GaveUp::kAtTimeout);

  void OnTransportEvent(uint8_t port, const TransportEvent& event, Time now);
  // Makes due what has reached its deadline, and the sends that were held. Flush() next.
  void Poll(Time now);
  // Builds the datagrams that are due, until an outbox fills. The `stuck` ones that are full
  // already, because their transports are busy, stop it only if there is no other.
  void Flush(Time now, size_t stuck);
  bool anything_due() const { return parts_.agenda.any_due(); }
  Outboxes& outboxes() { return parts_.outboxes; }
  // When to Poll() next, if no datagram arrives first.
  Time deadline() const { return std::min(parts_.agenda.deadline(), parts_.log.deadline()); }

 private:
  void OnDamage(wire::Bytes datagram, const Route& from, Time now);
  void OnDatagram(const wire::Verified& datagram, const Route& from, Time arrived, Time now);
  // The peer that a call names, if calls are still taken.
  Result<Peer*> Lookup(PeerId id) const;
  // The same for a selector, which is made to name the peer by its own id. Null for kAnyPeer.
  Result<Peer*> Lookup(Selector& selector) const;
  void Await(Peer* source);
  void Wake(PeerId id);
  // Something has been posted to the peer.
  void Schedule(Peer& peer, Time now);

  EngineParts parts_;
  Lifecycle lifecycle_{parts_};
  Connector connector_{parts_, lifecycle_};
  LinkDriver driver_{parts_, lifecycle_};
  uint64_t polls_ = 0;
};

// The refusal of any call on an endpoint that is closed.
Status EndpointClosed();

}  // namespace holdfast

#endif  // HOLDFAST_ENGINE_ENGINE_H_
