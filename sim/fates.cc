// What a test needs to decide the fates of datagrams.

#include <algorithm>
#include <chrono>
#include <vector>

#include "holdfast/simulation.h"
#include "wire/datagram_kinds.h"

namespace holdfast {
namespace {

// The low three bits say what, and the rest how much.
Fate FateOf(uint8_t choice, size_t size) {
  constexpr size_t kSteps = 32;
  const size_t amount = choice >> 3;
  const Duration delay = std::chrono::microseconds(uint64_t{1} << (amount * 3 / 4));
  switch (choice & 7) {
    case 1:
      return Fate::Drop();
    case 2:
      return Fate::Delay(delay);
    case 3:
      return {.copies = 2, .delay = delay};
    case 4:
      return Fate::Damage(8 * (amount * size / kSteps) + amount % 8);
    case 5:
      return Fate::Cut(amount * size / kSteps);
    default:
      return {};
  }
}

}  // namespace

bool SimulatedDatagram::Holds(std::string_view kind) const {
  const uint32_t kinds = KindsOf(bytes);
  return std::ranges::any_of(kKindNames, [&](const KindName& one) {
    return kind == one.name && (kinds & one.kinds) != 0;
  });
}

Fates FatesFrom(const uint8_t* data, size_t size) {
  return [choices = std::vector(data, data + size), next = size_t{0},
          outage = 0](const SimulatedDatagram& datagram) mutable {
    if (outage == 0 && next == choices.size()) return Fate();
    // holdfast mends a single loss within a round trip, so only a run of them shows to a program.
    if (outage == 0 && (choices[next] & 7) == 6) outage = 2 + 2 * (choices[next++] >> 3);
    if (outage == 0) return FateOf(choices[next++], datagram.bytes.size());
    --outage;
    return Fate::Drop();
  };
}

}  // namespace holdfast
