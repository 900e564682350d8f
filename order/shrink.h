// From the many choices of a run that failed to the few that matter, and what they did.

#ifndef HOLDFAST_ORDER_SHRINK_H_
#define HOLDFAST_ORDER_SHRINK_H_

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "order/journal.h"

namespace holdfast::order {

struct Effect {
  // Such as "at rank 0, rank 3's second message came after rank 1's fourth".
  std::string InWords() const;

  Choice choice;
  Message held;
  Message ahead;  // The last to pass it, if any did.
};

// Of those choices that held a message back in the run that left these journals.
std::vector<Effect> EffectsOf(const std::vector<Choice>& choices, const Journals& journals);

// Runs the job with some choices. If it fails as before, gives their effects.
using Trial = std::function<std::optional<std::vector<Effect>>(const std::vector<Choice>&)>;

// Returns the effects in the last trial that failed, or else `found`.
std::vector<Effect> Shrink(std::vector<Effect> found, const Trial& fails);

}  // namespace holdfast::order

#endif  // HOLDFAST_ORDER_SHRINK_H_
