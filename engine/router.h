#ifndef HOLDFAST_ENGINE_ROUTER_H_
#define HOLDFAST_ENGINE_ROUTER_H_

#include <cstdint>
#include <span>

#include "connection/handler.h"
#include "messaging/arrivals.h"
#include "messaging/mailbox.h"
#include "messaging/sender.h"
#include "onesided/rma_initiator.h"
#include "onesided/rma_target.h"
#include "operations/completion_sink.h"

namespace holdfast {

// Hands what happens on connections to the class that it is for: messages to the mailbox and the
// sender, and one-sided operations to their initiator and their target.
class Router final : public ConnectionHandler {
 public:
  // All but `peer_events` outlive this.
  Router(Sender& sender, Arrivals& arrivals, Mailbox& mailbox, RmaInitiator& initiator,
         RmaTarget& target, Notify peer_events)
      : sender_(sender),
        arrivals_(arrivals),
        mailbox_(mailbox),
        initiator_(initiator),
        target_(target),
        peer_events_(peer_events) {}

  wire::Allowances Allow(const Connection& connection) override;
  void OnOpen(Connection& connection) override;
  void OnClosed(Connection& connection, std::span<Incoming* const> incomplete,
                std::span<const InlineMessage> undelivered) override;
  void OnMerged(Connection& alias, Connection& real) override;
  void OnRemoved(Connection& connection) override;
  Admission OnMessage(Connection& connection, OperationNumber number,
                      const wire::MessageFrame& frame) override;
  void OnComplete(Incoming& sink) override;
  FrameFate OnWithdrawn(Incoming& sink) override;
  FrameFate OnCredit(Connection& connection, const wire::Control& control) override;
  void OnWritable(Connection& connection, Time now) override;
  void OnSendFinished(Connection& connection, Outgoing& message) override;
  void OnInlineDelivered(Connection& connection, uint32_t count) override {
    sender_.OnInlineDelivered(connection, count);
  }
  Demand DemandOn(const Connection& connection) const override;
  bool AnswersAtOnce(const Connection& connection) const override;
  bool HoldsMessagesFrom(const Connection& connection) const override;

 private:
  void ReportPeerEvent(Completion::Kind kind, const Connection& connection,
                       uint32_t abandoned = 0) const;

  Sender& sender_;
  Arrivals& arrivals_;
  Mailbox& mailbox_;
  RmaInitiator& initiator_;
  RmaTarget& target_;
  Notify peer_events_;
};

}  // namespace holdfast

#endif  // HOLDFAST_ENGINE_ROUTER_H_
