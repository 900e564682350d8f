#ifndef HOLDFAST_REQUEST_H_
#define HOLDFAST_REQUEST_H_

#include <memory>
#include <optional>
#include <utility>

#include "holdfast/message.h"
#include "holdfast/time.h"

namespace holdfast {

class EndpointCore;
struct RequestState;

// One operation that is under way. If it could not even start, it is complete and says why.
//
// Destroying a request that is not complete gives its buffers back at once. The operation is
// cancelled if it still can be. Otherwise a receive discards the rest of its message, and a short
// send goes on from a copy. A long send, or a short one whose payload has not left and finds no
// room in Limits::send_bytes, fails the receive that matches it. A claim that was never waited for
// discards its message. Each message that is given up in these ways is logged.
//
// Likewise a get discards the rest. An atomic goes on, and so does a short put, from a copy. A long
// put, or a short one that has not left and finds no room for a copy, is abandoned, and the next
// flush says so.
class [[nodiscard]] Request {
 public:
  Request(Request&& other) noexcept
      : endpoint_(std::move(other.endpoint_)), state_(std::exchange(other.state_, nullptr)) {}
  Request& operator=(Request other) noexcept {
    endpoint_.swap(other.endpoint_);
    std::swap(state_, other.state_);
    return *this;
  }
  ~Request();

  // Each makes progress. Once complete, they return the same completion every time.
  Completion Wait();
  // Nothing if `timeout` passes first; the operation then goes on. A timeout of zero only tests.
  std::optional<Completion> WaitFor(Duration timeout);

  // As Endpoint::Cancel(). Another thread may call it to end a Wait().
  bool Cancel();

 private:
  friend class Endpoint;
  Request(std::shared_ptr<EndpointCore> endpoint, RequestState* state)
      : endpoint_(std::move(endpoint)), state_(state) {}

  std::shared_ptr<EndpointCore> endpoint_;
  RequestState* state_;
};

}  // namespace holdfast

#endif  // HOLDFAST_REQUEST_H_
