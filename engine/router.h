#ifndef HOLDFAST_ENGINE_ROUTER_H_
#define HOLDFAST_ENGINE_ROUTER_H_

#include <vector>

#include "engine/parts.h"
#include "engine/peer.h"
#include "reliability/reassembler.h"

namespace holdfast {

// Hands what one peer's session delivers to the part that it is for. It keeps no state.
class Router final : public Recipient {
 public:
  Router(EngineParts& parts, Peer& peer) : parts_(parts), peer_(peer) {}

  FrameFate OnMessage(OperationNumber number, const wire::MessageFrame& frame) override;
  void OnBytes(Incoming& message, uint64_t offset, wire::Bytes bytes) override;
  void OnComplete(Incoming& message) override;
  FrameFate OnControl(const wire::Control& control) override;

  // The same for what the peer has acked.
  void FinishDelivered();

 private:
  FrameFate OnWithdrawn(OperationNumber number);

  EngineParts& parts_;
  Peer& peer_;
};

}  // namespace holdfast

#endif  // HOLDFAST_ENGINE_ROUTER_H_
