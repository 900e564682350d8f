#ifndef HOLDFAST_RELIABILITY_RAIL_EVENT_H_
#define HOLDFAST_RELIABILITY_RAIL_EVENT_H_

#include <cstddef>
#include <cstdint>

#include "absl/functional/function_ref.h"
#include "holdfast/address.h"

namespace holdfast {

// Something that happened to a rail, and that its endpoint's owner should hear of.
struct RailEvent {
  enum class Kind : uint8_t { kDown, kReturned, kResized };

  Kind kind;
  uint8_t interface;
  const Locator& remote;
  size_t datagram_size;
};

using RailObserver = absl::FunctionRef<void(const RailEvent&)>;

// On how many of the rails in service the peer's port has been reported closed. Only within a
// host can that be known for certain.
enum class UnreachableOn : uint8_t { kNoRail, kSomeRails, kAllRails, kForCertain };

}  // namespace holdfast

#endif  // HOLDFAST_RELIABILITY_RAIL_EVENT_H_
