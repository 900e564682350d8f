#ifndef HOLDFAST_CONNECTION_CONNECTION_H_
#define HOLDFAST_CONNECTION_CONNECTION_H_

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/pool.h"
#include "connection/burst_detector.h"
#include "connection/channel_factory.h"
#include "connection/connection_scheduler.h"
#include "connection/dialer.h"
#include "connection/event_log.h"
#include "connection/handler.h"
#include "connection/handshake.h"
#include "connection/liveness.h"
#include "connection/rendezvous.h"
#include "connection/send_errors.h"
#include "holdfast/links.h"
#include "holdfast/status.h"

namespace holdfast {

class ConnectionTable;

// All that an endpoint has to do with one peer, from when the peer is first known until it is
// forgotten. It alone dials, closes, and decides that the peer is lost. The layers above hand it
// messages, and hear from it through a ConnectionHandler. A Channel beneath it carries the frames.
//
// A close is sent only once everything before it has been acked. The other side holds back its ack,
// so that the close keeps being repeated, until its own data has been acked too; then it answers
// with a reset. So neither side takes a lost final ack for a lost message.
class Connection final : public ConnectionScheduler::Client,
                         public ListNode<struct Departed>,
                         private Recipient {
 public:
  // It only ever moves down this list, and may skip stages.
  enum class State : uint8_t {
    kIdle,  // The peer is known and has not been used. This costs no traffic and no timer.
    kDialing,
    kOpen,
    kClosing,   // We have sent our close, and linger in case the peer lacks our last ack.
    kDraining,  // The peer has sent its close. What we had started is finished, and no more starts.
    kClosed,    // For the reason in end_status().
    kMerged,    // It was an alias, and turned out to name the peer of another connection.
  };
  using Reason = wire::Reason;

  // All that it is handed outlives it. Only the table makes one.
  Connection(ConnectionTable& table, Address address, Patience patience, Handshaker& self,
             ChannelFactory& channels, ConnectionScheduler& scheduler, EventLog& log,
             ConnectionHandler& handler);
  ~Connection();

  PeerId id() const;
  const Address& address() const { return address_; }
  State state() const { return state_; }
  // Ok until it has closed.
  const Status& end_status() const { return end_status_; }
  bool is_active() const { return state_ > State::kIdle && state_ < State::kClosed; }
  // Whether it has a channel, which the calls for messages need.
  bool is_established() const { return state_ >= State::kOpen && state_ < State::kClosed; }
  bool is_self() const { return address_.incarnation == self_.incarnation(); }
  // Of one that is kMerged.
  PeerId merged_into() const { return merged_into_; }

  // Calls for messages. These and Wake() are all that messaging and one-sided operations use.

  bool has_room() const { return queue().HasRoom(); }
  // Numbers the message, and sends it as its header says. It needs has_room().
  void Send(Outgoing& message) { active_->rendezvous->Start(message); }
  // Sends a whole eager message, if the channel can take it without an Outgoing. It needs
  // has_room(). The handler hears only how many of these have been delivered.
  [[nodiscard]] bool SendInline(const wire::MessageHeader& header, wire::Bytes payload,
                                absl::FunctionRef<Time()> now);
  std::vector<InlineMessage> UndeliveredInline(size_t most) const {
    return is_established() ? queue().UndeliveredInline(most) : std::vector<InlineMessage>();
  }
  void SendControl(const wire::Control& control);
  // Adds to the peer's credit at the next poll, so that it can ride on a reply.
  void Grant(uint64_t bytes, uint32_t headers);
  // Sends the first `size` bytes of a payload that the peer expects under `message.number`.
  void SendPayload(Outgoing& message, uint64_t size) { queue().AddPayload(message, size); }
  // As in Rendezvous. If it finishes the message, the handler is not told.
  [[nodiscard]] bool Withdraw(Outgoing& message);
  void Release(Outgoing& message) { active_->rendezvous->Release(message); }

  // Asks for the first `size` bytes of the rendezvous `number`, which then go to the sink.
  void Pull(OperationNumber number, Incoming& sink, uint64_t size);
  // The same for a payload that the peer sends unasked.
  void Expect(OperationNumber number, Incoming& sink, uint64_t size);
  void StopExpecting(OperationNumber number) { channel().payloads().Abandon(number); }

  // For flow control.
  const wire::Allowances& peer_allows() const { return active_->peer_allows; }
  uint64_t unsent_header_credit() const {
    return queue().unsent_header_credit() + active_->headers_to_grant;
  }
  bool any_short_message_waiting() const {
    return is_established() && active_->rendezvous->any_short_waiting();
  }
  // Whether it is the network that is being waited for, and not the program at the other end.
  bool waits_for_network() const;

  // Calls from the engine

  // Dials, if it is idle.
  void Open();
  // Something has been posted. It leaves at once, or with those that follow if it is one of a
  // burst.
  void OnPosted(Time now);
  // Has Service() run, since something has changed above.
  void Wake();
  // A receive now waits for the peer.
  void OnAwaited();
  // Finds out whether the peer is still there: once, or from now on.
  void CheckAlive();
  void Watch();
  // The program knows the peer by its address, and not merely from having been dialed by it.
  void MarkAdded() { added_ = true; }
  bool added() const { return added_; }

  // Closes in good order, as soon as nothing is left to deliver.
  void Close();
  // Gives up waiting for that. Returns its end_status() if anything was left undelivered, or else
  // ok.
  Status AbandonClose(std::string_view what_happened);
  // Closes at once, with the status "peer <address> `what_happened`". With a reason, the peer is
  // sent a reset.
  void Abort(StatusCode code, std::string_view what_happened, Reason reset = Reason::kNone);

  // Calls from the scheduler's loop, the demultiplexer and the acceptor

  // Does what is due, and schedules the next time. It needs is_active().
  void Service(Time now);
  // Null unless it is established, and encrypts.
  wire::PacketCiphers* ciphers() const { return active_ ? active_->ciphers.get() : nullptr; }
  // For a genuine packet that bears incoming_id(), once it is established. False if the packet
  // broke the protocol, which closes this.
  bool OnPacket(const wire::Packet& packet, const Route& from, Time arrived, Time now);
  // The same for several. False, with no effect, if they must be given one by one.
  [[nodiscard]] bool OnRun(const wire::FragmentRun& run, const Route& from, Time arrived, Time now);
  void OnCorruptDatagram(const Route& from, Time now);
  void OnHop(const Route& to, wire::Bytes router);
  void OnSendError(const Route& to, int error, Time now);
  // For a challenge, a welcome or a refusal that bears dial_nonce(); and for a reset that bears the
  // reverse of incoming_id(). Each is false if the datagram lacks the peer's proof.
  bool OnDialReply(const wire::HandshakePacket& reply, const wire::Verified& datagram,
                   const Route& from, Time now);
  bool OnReset(const wire::Reset& reset, const Route& from, Time now);

  // What this side's handshake promises the peer.
  wire::Allowances Allow();
  // The peer has dialed, and its confirm is valid. It needs a connection that is idle or dialing.
  void Accept(Address address, Agreement agreement, std::vector<std::byte> welcome, Time now);
  // The message of Noise that Accept() was given, until a packet shows that the peer has it.
  wire::Bytes unconfirmed_welcome() const { return active_->welcome; }
  // Whether our own dialing has got so far that the peer may have accepted it.
  bool has_been_challenged() const {
    return state_ == State::kDialing && active_->dialer->challenged();
  }
  // An alias that has not been answered is found to be this peer.
  void Identify(const Address& address);

  // What the table finds it by.
  std::optional<wire::ConnectionId> incoming_id() const;
  std::optional<uint64_t> dial_nonce() const;

  // Statistics

  // Once it has closed, these are the last that it had.
  std::vector<LinkStatistics> Links(Time now) const;
  Duration silence() const { return active_ ? active_->liveness.silence() : Duration(); }

 private:
  // How long a close is repeated to a silent peer. Our own data has all been acked by then.
  static constexpr Duration kLinger = std::chrono::seconds(2);

  // What only an active connection needs. Keeping it apart keeps the others small.
  struct Active {
    explicit Active(Duration peer_timeout) : liveness(peer_timeout) {}

    std::unique_ptr<Dialer> dialer;  // While it is kDialing.

    // From then on.
    std::optional<wire::ConnectionId> incoming_id;
    wire::Allowances peer_allows;
    wire::ResetKey peer_reset_key{};
    std::unique_ptr<wire::PacketCiphers> ciphers;
    std::vector<std::byte> welcome;
    std::unique_ptr<Channel> channel;
    std::optional<Rendezvous> rendezvous;

    Liveness liveness;
    Time linger_ends = kNever;

    BurstDetector bursts;
    uint64_t bytes_to_grant = 0;
    uint64_t headers_to_grant = 0;
    SendErrors errors;
    bool defers_bookkeeping = false;  // A lone message is about to leave.
    bool checking_alive = false;      // The peer counts as awaited until it is next heard.
    bool silence_logged = false;
  };

  Admission OnMessage(OperationNumber number, const wire::MessageFrame& frame) override;
  void OnComplete(Incoming& sink) override;
  FrameFate OnControl(const wire::Control& control) override;
  void OnPeerLocator(size_t place, const Locator& locator) override;

  Channel& channel() const { return *active_->channel; }
  SendQueue& queue() const { return channel().queue(); }
  bool close_has_begun() const { return state_ == State::kClosing || state_ == State::kDraining; }

  // These are in connection_handshake.cc.
  void Redial();
  void OnRefusal(const wire::HandshakePacket& refusal, const Route& from, Time now);
  void OnChallenge(const wire::HandshakePacket& challenge, Time now);
  void OnWelcome(const wire::HandshakePacket& welcome, Time now);
  void Establish(Agreement agreement);
  void EstablishWithSelf();
  void MergeInto(Connection& real);
  void AbortAsTold(Reason reason, std::string_view explanation);

  void Deactivate(State final_state);
  void ServiceHandshake(Time now);
  void ServiceChannel(Time now);
  void QueueGrants();
  void ReportFinishedSends();
  void ScheduleAnswer(bool prompt, Time now);

  // These are in connection_liveness.cc.
  void OnHeard(Time now);
  bool Awaits(const ConnectionHandler::Demand& demand) const;
  // Something other than the peer says that it is not at an address. True if that may count.
  [[nodiscard]] bool HeedsHint(const Locator& about, Time now);
  // Something that anyone on the path could forge says that the peer is gone. True once that has
  // gone on for a while, and the peer has answered no probe meanwhile.
  [[nodiscard]] bool ConfirmsAbsence(bool on_every_rail, Time now);
  void CheckLiveness(const ConnectionHandler::Demand& demand, Time now);
  std::string DescribeSilence(Duration lasted) const;

  ConnectionTable& table_;
  Handshaker& self_;
  ChannelFactory& channels_;
  ConnectionScheduler& scheduler_;
  EventLog& log_;
  ConnectionHandler& handler_;

  Address address_;
  Patience patience_;
  std::unique_ptr<Active> active_;
  Status end_status_;
  std::vector<LinkStatistics> last_links_;
  PeerId merged_into_{};
  State state_ = State::kIdle;
  bool added_ = false;
  bool watched_ = false;
  bool close_wanted_ = false;
};

inline PeerId Connection::id() const { return PeerId{Pool<Connection>::HandleOf(*this)}; }

}  // namespace holdfast

#endif  // HOLDFAST_CONNECTION_CONNECTION_H_
