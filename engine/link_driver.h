#ifndef HOLDFAST_ENGINE_LINK_DRIVER_H_
#define HOLDFAST_ENGINE_LINK_DRIVER_H_

#include "engine/lifecycle.h"
#include "engine/parts.h"
#include "holdfast/address.h"
#include "holdfast/time.h"
#include "wire/packet.h"

namespace holdfast {

// Runs linked peers: feeds their sessions, sends what is due, and decides when a link ends.
//
// A close is sent only once everything before it has been acked. The other side holds back its ack,
// so that the close keeps being repeated, until its own data has been acked too; then it answers
// with a reset. So neither side takes a lost final ack for a lost message.
class LinkDriver {
 public:
  LinkDriver(EngineParts& parts, Lifecycle& lifecycle) : parts_(parts), lifecycle_(lifecycle) {}

  // The peer must have a session.
  void OnPacket(Peer& peer, const wire::Packet& packet, const Route& from, Time arrived, Time now);
  void OnSendError(const Route& to, int error, Time now);

  // Does what is due for a linked peer, and puts its next deadline on the agenda.
  void Service(Peer& peer, Time now);

  // From now on, each link is closed as soon as it has nothing left to deliver.
  void StartClosing() { closing_ = true; }
  bool closing() const { return closing_; }

 private:
  void ServeSelf(Peer& peer, Time now);
  void StartOperations(Peer& peer, Time now);

  // Each returns false if it ended the link.
  bool Call(Peer& peer, Time now);
  bool Converse(Peer& peer, Time now);
  bool CheckLiveness(Peer& peer, Time now);

  void OnRefused(Peer& peer, const Route& to, Time now);
  void CheckHeldBack(Peer& peer, Time now);
  std::string DescribeSilence(const Peer& peer, Duration lasted) const;

  EngineParts& parts_;
  Lifecycle& lifecycle_;
  bool closing_ = false;
  // To name as the likely cause, should that peer time out.
  Locator last_error_to_;
  int last_error_ = 0;
};

}  // namespace holdfast

#endif  // HOLDFAST_ENGINE_LINK_DRIVER_H_
