#ifndef HOLDFAST_FAULTS_TRIGGERS_H_
#define HOLDFAST_FAULTS_TRIGGERS_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "base/deadline.h"
#include "base/random.h"
#include "faults/rule.h"
#include "faults/tally.h"
#include "holdfast/message.h"

namespace holdfast {

// A message that is about to be sent, or has been received; or a one-sided operation.
struct Transfer {
  Address peer;
  Direction direction = Direction::kOut;
  std::optional<Tag> tag;  // A one-sided operation has none.
  uint64_t size = 0;
};

// Says when the rules that act on one process fire. What they then do is for its owner.
//
// Some fire at messages: whether the nth that meets a rule does so depends only on the seed, the
// rule's place and n. The others fire at moments; one that was missed, as during a pause, fires
// once and late.
class ProcessTriggers {
 public:
  struct Setup {
    const FaultRules& rules;  // They and the tally outlive the triggers.
    FaultTally& tally;
    const Address& self;
    uint64_t seed;
    Time epoch;  // From which the rules' times run.
  };
  struct Firing {
    size_t rule;
    Random random;  // For what it has yet to decide.
  };

  // Moments before `now` are past.
  ProcessTriggers(const Setup& setup, Time now);

  bool Watches(Direction direction) const { return direction == Direction::kOut ? out_ : in_; }
  Time deadline() const;

  std::vector<Firing> OnTime(Time now);
  // Those that OnTransfer() would give. It counts nothing.
  std::vector<Firing> Foresee(const Transfer& transfer, Time now) const;
  std::vector<Firing> OnTransfer(const Transfer& transfer, Time now);

 private:
  struct Timed {
    size_t index;
    Time next;
  };
  struct Counting {
    size_t index;
    uint64_t met = 0;
  };

  bool Meets(const FaultRule& rule, const Transfer& transfer, Time now) const;
  Time NextMoment(size_t index, Time from) const {
    return After(epoch_, rules_[index].schedule.NextStart(from - epoch_));
  }

  const FaultRules& rules_;
  FaultTally& tally_;
  uint64_t seed_;
  Time epoch_;
  std::vector<Timed> timed_;
  std::vector<Counting> counting_;
  bool out_ = false;
  bool in_ = false;
};

}  // namespace holdfast

#endif  // HOLDFAST_FAULTS_TRIGGERS_H_
