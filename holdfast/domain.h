// The root of the API. Including this header gives all of it but the settings and the simulator.

#ifndef HOLDFAST_DOMAIN_H_
#define HOLDFAST_DOMAIN_H_

#include <memory>
#include <optional>
#include <utility>

#include "holdfast/completion_queue.h"
#include "holdfast/endpoint.h"
#include "holdfast/options.h"
#include "holdfast/region.h"
#include "holdfast/status.h"
#include "holdfast/time.h"

namespace holdfast {

class DomainCore;

// Endpoints, queues and regions that share one lock and one background thread. A call on any of
// them makes progress for all. Copies are the same domain, and objects may be destroyed in any
// order.
//
// In a child of fork(), the objects that were inherited are inert: calls fail with kClosed, and
// nothing is sent. The child may open a domain of its own.
class Domain {
 public:
  static Result<Domain> Open(const DomainOptions& options = {});

  CompletionQueue OpenQueue();
  // The queue is needed only for the Post calls, and for events of peers and their accesses.
  Result<Endpoint> OpenEndpoint(const EndpointOptions& options = {},
                                const std::optional<CompletionQueue>& queue = std::nullopt);

  // The memory is neither pinned nor touched. It must stay valid while it is registered. Null
  // and SIZE_MAX register every address, and offsets are then addresses.
  Result<Region> Register(void* memory, size_t size, const RegionOptions& options = {});

  // Makes progress without waiting. A program without the background thread calls it after its
  // other calls, when an endpoint's descriptor is readable, and once the time returned has passed.
  Duration Poll();

 private:
  friend class DomainCore;
  explicit Domain(std::shared_ptr<DomainCore> core) : core_(std::move(core)) {}

  std::shared_ptr<DomainCore> core_;
};

}  // namespace holdfast

#endif  // HOLDFAST_DOMAIN_H_
