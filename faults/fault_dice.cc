#include "faults/fault_dice.h"

#include <chrono>

namespace holdfast {
namespace {

// A reordered datagram is held back by up to this, so that others overtake it.
constexpr Duration kMaxReorderDelay = std::chrono::microseconds(500);

}  // namespace

Mishap FaultDice::Roll(size_t datagram_size) {
  Random random(seeds_.Next());
  const auto strikes = [&](double probability, uint64_t& counter) {
    const bool struck = random.Chance(probability);
    counter += struck ? 1 : 0;
    return struck;
  };
  const auto up_to = [&](Duration most) {
    return Duration(static_cast<int64_t>(random.Below(most.count() + 1)));
  };

  if (strikes(spec_.loss, injected_.dropped)) return {.copies = 0};
  Mishap mishap{.delay = spec_.delay + up_to(spec_.jitter)};
  if (mishap.delay > Duration{}) ++injected_.delayed;
  if (strikes(spec_.duplicate, injected_.duplicated)) mishap.copies = 2;
  if (strikes(spec_.reorder, injected_.reordered)) mishap.delay += up_to(kMaxReorderDelay);
  if (strikes(spec_.corrupt, injected_.corrupted))
    mishap.flipped_bit = random.Below(8 * datagram_size);
  if (strikes(spec_.truncate, injected_.truncated)) mishap.cut_to = random.Below(datagram_size);
  return mishap;
}

}  // namespace holdfast
