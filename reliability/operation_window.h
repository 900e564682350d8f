#ifndef HOLDFAST_RELIABILITY_OPERATION_WINDOW_H_
#define HOLDFAST_RELIABILITY_OPERATION_WINDOW_H_

#include <cstddef>

namespace holdfast {

// A sender's newest operation is less than this far past its oldest unacked one. That bounds what
// both ends must remember, and each tells the other its own in the handshake.
inline constexpr size_t kOperationWindow = 4096;

}  // namespace holdfast

#endif  // HOLDFAST_RELIABILITY_OPERATION_WINDOW_H_
