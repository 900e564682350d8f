#ifndef HOLDFAST_ONESIDED_RMA_REQUEST_H_
#define HOLDFAST_ONESIDED_RMA_REQUEST_H_

#include "holdfast/remote.h"
#include "holdfast/status.h"
#include "wire/frames.h"

namespace holdfast {

// A caller's one-sided operation, checked and put into one form. It refers to the caller's lists.
struct RmaRequest {
  static Result<RmaRequest> Put(const Remote& to, const SendBuffers& data,
                                const PutOptions& options);
  static Result<RmaRequest> Get(const Remote& from, const ReceiveBuffers& buffers);
  static Result<RmaRequest> Apply(const Remote& at, const Atomic& atomic);

  PeerId peer{};
  wire::MessageHeader header;
  SendBuffers data;
  SendBuffers comparands;
  ReceiveBuffers results;
  bool copy = false;
};

}  // namespace holdfast

#endif  // HOLDFAST_ONESIDED_RMA_REQUEST_H_
