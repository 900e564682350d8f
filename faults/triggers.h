#ifndef HOLDFAST_FAULTS_TRIGGERS_H_
#define HOLDFAST_FAULTS_TRIGGERS_H_

#include <cstddef>
#include <cstdint>
#include <vector>

#include "base/deadline.h"
#include "faults/rule.h"

namespace holdfast {

// Says when the rules that act on one process fire. What they then do is for its owner.
//
// A rule that counts messages, and any that holds them, fires as a message is sent. The others fire
// at moments; one that was missed, as during a pause, fires once and late.
class ProcessTriggers {
 public:
  // The rules outlive this. Their times run from `epoch`, and moments before `now` are past.
  ProcessTriggers(const FaultRules& rules, const Address& self, Time epoch, Time now);

  bool watches_messages() const { return !counting_.empty(); }
  Time deadline() const;

  // Each returns the places of the rules that fire.
  std::vector<size_t> OnTime(Time now);
  std::vector<size_t> OnMessage(const Address& peer, Time now);

 private:
  struct Timed {
    size_t index;
    Time next;
  };
  struct Counting {
    size_t index;
    uint64_t met = 0;
  };

  Time NextMoment(size_t index, Time from) const {
    return After(epoch_, rules_[index].schedule.NextStart(from - epoch_));
  }

  const FaultRules& rules_;
  Time epoch_;
  std::vector<Timed> timed_;
  std::vector<Counting> counting_;
};

}  // namespace holdfast

#endif  // HOLDFAST_FAULTS_TRIGGERS_H_
