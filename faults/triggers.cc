#include "faults/triggers.h"

#include <algorithm>

namespace holdfast {

ProcessTriggers::ProcessTriggers(const FaultRules& rules, const Address& self, Time epoch, Time now)
    : rules_(rules), epoch_(epoch) {
  for (size_t index = 0; index < rules.size(); ++index) {
    const FaultRule& rule = rules[index];
    if (!rule.on_process() || !rule.AppliesTo(self)) continue;
    if (rule.schedule.nth || rule.hold > Duration{}) {
      counting_.push_back({index});
    } else {
      timed_.push_back({index, NextMoment(index, now)});
    }
  }
}

Time ProcessTriggers::deadline() const {
  Time deadline = kNever;
  for (const Timed& timed : timed_) deadline = std::min(deadline, timed.next);
  return deadline;
}

std::vector<size_t> ProcessTriggers::OnTime(Time now) {
  std::vector<size_t> fired;
  for (Timed& timed : timed_) {
    if (now < timed.next) continue;
    timed.next = NextMoment(timed.index, now + Duration(1));
    fired.push_back(timed.index);
  }
  return fired;
}

std::vector<size_t> ProcessTriggers::OnMessage(const Address& peer, Time now) {
  std::vector<size_t> fired;
  for (Counting& counting : counting_) {
    const FaultRule& rule = rules_[counting.index];
    if (rule.schedule.Covers(now - epoch_) && rule.peers.Selects(peer) &&
        rule.schedule.Picks(++counting.met)) {
      fired.push_back(counting.index);
    }
  }
  return fired;
}

}  // namespace holdfast
