#ifndef HOLDFAST_SIM_FABRIC_H_
#define HOLDFAST_SIM_FABRIC_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <tuple>
#include <vector>

#include "base/random.h"
#include "holdfast/address.h"
#include "holdfast/simulation.h"
#include "sim/link.h"

namespace holdfast::sim {

// Leaf switches, each joined to every spine. A leaf picks the spine by a hash of a datagram's
// addresses and ports. Hosts fill the leaves in order, by the last two bytes of their addresses.
class Fabric {
 public:
  struct Shape {
    size_t spines = 0;
    size_t hosts_per_leaf = 1;
    uint64_t bits_per_second = 0;  // Between a leaf and a spine.
    Link::Queue queue;
  };
  enum class Leg { kUp, kDown };

  Fabric(const Shape& shape, uint64_t seed)
      : shape_(shape), spines_(shape.spines), random_(seed), salt_(random_.Next()) {}

  size_t spines() const { return spines_.size(); }
  void Impair(size_t spine, const SpineTrouble& trouble, Time until = kNever) {
    spines_[spine] = {trouble, until};
  }
  // Every flow is hashed afresh.
  void Rehash() { salt_ = random_.Next(); }

  // Nothing if the two are under one leaf.
  std::optional<size_t> SpineFor(const Locator& from, const Locator& to) const;
  // When a datagram has crossed between a spine and the leaf of `host`. Nothing if the queue was
  // full, and kNever if the spine's trouble lost it.
  std::optional<Time> Cross(Leg leg, size_t spine, const Locator& host, size_t size, Ecn& ecn,
                            Time now);

 private:
  struct Spine {
    SpineTrouble trouble;
    Time until;
  };

  size_t LeafOf(const Locator& host) const;

  Shape shape_;
  std::vector<Spine> spines_;
  std::map<std::tuple<Leg, size_t, size_t>, Link> links_;  // By spine, and then by leaf.
  Random random_;
  uint64_t salt_;
};

}  // namespace holdfast::sim

#endif  // HOLDFAST_SIM_FABRIC_H_
