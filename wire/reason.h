#ifndef HOLDFAST_WIRE_REASON_H_
#define HOLDFAST_WIRE_REASON_H_

#include <cstdint>

namespace holdfast::wire {

// Why a dial is refused, or a connection is reset. A later release may send one that is not listed.
enum class Reason : uint8_t {
  kNone = 0,
  kOtherVersion = 1,
  kOtherJob = 2,
  kOtherIncarnation = 3,
  kFull = 4,
  kClosed = 5,
  kStaleCookie = 6,
  kUnknownConnection = 7,
  kAborted = 8,
  kProtocolError = 9,
  kTokenNeeded = 10,
  kSecretNeeded = 11,
  kNoSecretHere = 12,
  kOtherSecret = 13,
};

}  // namespace holdfast::wire

#endif  // HOLDFAST_WIRE_REASON_H_
