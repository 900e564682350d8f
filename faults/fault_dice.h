#ifndef HOLDFAST_FAULTS_FAULT_DICE_H_
#define HOLDFAST_FAULTS_FAULT_DICE_H_

#include <cstddef>
#include <cstdint>
#include <optional>

#include "base/random.h"
#include "faults/fault_spec.h"
#include "holdfast/counters.h"
#include "holdfast/time.h"

namespace holdfast {

// What is to become of one datagram.
struct Mishap {
  bool harmless() const { return copies == 1 && !flipped_bit && !cut_to && delay == Duration{}; }

  int copies = 1;  // 0 if it is dropped.
  std::optional<size_t> flipped_bit;
  std::optional<size_t> cut_to;
  Duration delay{};
};

// Decides mishaps. Whether the nth datagram meets a fault depends only on the seed and on n.
class FaultDice {
 public:
  FaultDice(const FaultSpec& spec, uint64_t seed) : spec_(spec), seeds_(seed) {}

  Mishap Roll(size_t datagram_size);
  const Counters::Injected& injected() const { return injected_; }

 private:
  FaultSpec spec_;
  Random seeds_;
  Counters::Injected injected_;
};

}  // namespace holdfast

#endif  // HOLDFAST_FAULTS_FAULT_DICE_H_
