#ifndef HOLDFAST_CONNECTION_HANDLER_H_
#define HOLDFAST_CONNECTION_HANDLER_H_

#include <span>

#include "holdfast/time.h"
#include "reliability/outgoing.h"
#include "reliability/recipient.h"
#include "reliability/send_queue.h"
#include "wire/frames.h"
#include "wire/parameters.h"

namespace holdfast {

class Connection;

// What the layers above a connection hear from it. They may use its calls for messages meanwhile,
// and must not open or close it.
class ConnectionHandler {
 public:
  // What they need of one connection at the moment.
  struct Demand {
    bool sending = false;  // Something that was posted still needs the peer, so a close must wait.
    bool receiving = false;  // A receive waits for the peer, so its silence counts.
    bool polling = false;    // Something waits for the program, and is looked at every millisecond.
  };

  // What the peer may send before it hears more. A handshake may ask several times, and promises
  // the last answer.
  virtual wire::Allowances Allow(const Connection& connection) = 0;
  virtual void OnOpen(Connection& connection) = 0;
  // The connection has its end_status(), and takes no more calls. `incomplete` are the sinks that
  // still expected bytes, and `undelivered` the inline messages that were never acked.
  virtual void OnClosed(Connection& connection, std::span<Incoming* const> incomplete,
                        std::span<const InlineMessage> undelivered) = 0;
  // An alias has turned out to name a known peer. Whatever waits on it is to wait on that one.
  virtual void OnMerged(Connection& alias, Connection& real) = 0;
  // The connection has closed or merged, and is about to be destroyed.
  virtual void OnRemoved(Connection& connection) = 0;

  // As in Recipient.
  virtual Admission OnMessage(Connection& connection, OperationNumber number,
                              const wire::MessageFrame& frame) = 0;
  virtual void OnComplete(Incoming& sink) = 0;
  // The rest of the sink's payload will not come.
  virtual FrameFate OnWithdrawn(Incoming& sink) = 0;
  // For a grant, a recall or a yield.
  virtual FrameFate OnCredit(Connection& connection, const wire::Control& control) = 0;

  // The moment to start whatever waits for room on the connection.
  virtual void OnWritable(Connection& connection, Time now) = 0;
  // The peer needs nothing more of the message.
  virtual void OnSendFinished(Connection& connection, Outgoing& message) = 0;

  virtual void OnInlineDelivered(Connection& connection, uint32_t count) = 0;

  virtual Demand DemandOn(const Connection& connection) const = 0;
  // Whether an arriving packet may call for an answer that should not wait for the next poll.
  virtual bool AnswersAtOnce(const Connection& connection) const = 0;
  // Whether any of the peer's messages has yet to be received.
  virtual bool HoldsMessagesFrom(const Connection& connection) const = 0;

 protected:
  ~ConnectionHandler() = default;
};

}  // namespace holdfast

#endif  // HOLDFAST_CONNECTION_HANDLER_H_
