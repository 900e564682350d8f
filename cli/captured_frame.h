#ifndef HOLDFAST_CLI_CAPTURED_FRAME_H_
#define HOLDFAST_CLI_CAPTURED_FRAME_H_

#include <optional>

#include "holdfast/address.h"
#include "wire/bytes.h"

namespace holdfast::cli {

struct CapturedDatagram {
  Locator from;
  Locator to;
  wire::Bytes payload;
  bool whole = true;  // Or else the capture kept only its beginning.
};

// `link_type` is libpcap's.
bool IsKnownLinkType(int link_type);
// Nothing unless the frame holds UDP, directly within IPv4 or IPv6.
std::optional<CapturedDatagram> UnwrapFrame(int link_type, wire::Bytes frame);

}  // namespace holdfast::cli

#endif  // HOLDFAST_CLI_CAPTURED_FRAME_H_
