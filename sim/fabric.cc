#include "sim/fabric.h"

#include <span>

#include "base/subnet.h"
#include "wire/checksum.h"

namespace holdfast::sim {

size_t Fabric::LeafOf(const Locator& host) const {
  const std::span<const std::byte> last = host.bytes().first(AddressBits(host) / 8).last(2);
  return (256 * static_cast<size_t>(last[0]) + static_cast<size_t>(last[1]) - 1) /
         shape_.hosts_per_leaf;
}

std::optional<size_t> Fabric::SpineFor(const Locator& from, const Locator& to) const {
  if (RealmOf(to) >= Realm::kLocal || LeafOf(from) == LeafOf(to)) return std::nullopt;
  return Mix(Mix(salt_, wire::Hash(from.bytes())), wire::Hash(to.bytes())) % spines_.size();
}

std::optional<Time> Fabric::Cross(Leg leg, size_t spine, const Locator& host, size_t size, Ecn& ecn,
                                  Time now) {
  const SpineTrouble trouble = now < spines_[spine].until ? spines_[spine].trouble : SpineTrouble();
  const uint64_t rate =
      trouble.bits_per_second != 0 ? trouble.bits_per_second : shape_.bits_per_second;
  const std::optional<Time> crossed =
      links_[{leg, spine, LeafOf(host)}].Pass(size, ecn, rate, shape_.queue, now);
  if (!crossed || leg == Leg::kDown) return crossed;
  return random_.Chance(trouble.loss) ? kNever : *crossed + trouble.delay;
}

}  // namespace holdfast::sim
