#ifndef HOLDFAST_REGION_H_
#define HOLDFAST_REGION_H_

#include <memory>
#include <optional>
#include <utility>

#include "holdfast/remote.h"

namespace holdfast {

class DomainCore;

struct RegionOptions {
  // What peers may do. An atomic needs to read if it has results, and to write unless it is kRead.
  bool readable = true;
  bool writable = true;
  // By default it is random, so that the key of an earlier region is refused.
  std::optional<RegionKey> key{};
  // The offset by which peers name its first byte. With its address here, they use addresses.
  uint64_t first_offset = 0;
};

// Memory that the peers of a domain's endpoints may use, until this is destroyed or Deregister()
// returns. From then on nothing reads or writes it, and what was under way fails at its initiator.
class Region {
 public:
  Region(Region&&) noexcept = default;
  Region& operator=(Region other) noexcept {
    domain_.swap(other.domain_);
    std::swap(key_, other.key_);
    return *this;
  }
  ~Region() { Deregister(); }

  RegionKey key() const { return key_; }
  void Deregister();

 private:
  friend class Domain;
  Region(std::shared_ptr<DomainCore> domain, RegionKey key)
      : domain_(std::move(domain)), key_(key) {}

  std::shared_ptr<DomainCore> domain_;
  RegionKey key_;
};

}  // namespace holdfast

#endif  // HOLDFAST_REGION_H_
