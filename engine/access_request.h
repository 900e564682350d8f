#ifndef HOLDFAST_ENGINE_ACCESS_REQUEST_H_
#define HOLDFAST_ENGINE_ACCESS_REQUEST_H_

#include "holdfast/remote.h"
#include "holdfast/status.h"
#include "wire/frames.h"

namespace holdfast {

// A caller's one-sided operation, checked and put into one form. It refers to the caller's lists.
struct AccessRequest {
  static Result<AccessRequest> Put(const Remote& to, const SendBuffers& data,
                                   const PutOptions& options);
  static Result<AccessRequest> Get(const Remote& from, const ReceiveBuffers& buffers);
  static Result<AccessRequest> Apply(const Remote& at, const Atomic& atomic);

  PeerId peer{};
  wire::MessageHeader header;
  SendBuffers data;
  SendBuffers comparands;
  ReceiveBuffers results;
  bool copy = false;
};

}  // namespace holdfast

#endif  // HOLDFAST_ENGINE_ACCESS_REQUEST_H_
