// The words for each reason to refuse a dial or to reset a connection.

#ifndef HOLDFAST_CONNECTION_REFUSALS_H_
#define HOLDFAST_CONNECTION_REFUSALS_H_

#include <string>

#include "wire/handshake_packet.h"
#include "wire/reason.h"

namespace holdfast {

// What the peer that sent a reset or a refusal has done, to follow "peer <address> ".
std::string Explain(wire::Reason reason);
std::string Explain(const wire::HandshakePacket& refusal);

// Why a dialer was refused, to follow "which ". Empty if that also happens in a healthy job.
std::string ExplainToListener(wire::Reason reason, const wire::HandshakePacket& request);

}  // namespace holdfast

#endif  // HOLDFAST_CONNECTION_REFUSALS_H_
