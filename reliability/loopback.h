#ifndef HOLDFAST_RELIABILITY_LOOPBACK_H_
#define HOLDFAST_RELIABILITY_LOOPBACK_H_

#include "reliability/reassembler.h"
#include "reliability/send_queue.h"

namespace holdfast {

// Hands all that is queued straight to the reassembler, for an endpoint that is its own peer. No
// datagram is made, so nothing can be lost and nothing waits for an ack. True if there was any.
bool LoopBack(SendQueue& queue, Reassembler& reassembler, Recipient& recipient);

}  // namespace holdfast

#endif  // HOLDFAST_RELIABILITY_LOOPBACK_H_
