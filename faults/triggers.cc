#include "faults/triggers.h"

#include <algorithm>

#include "base/mpi_tag.h"

namespace holdfast {
namespace {

bool SelectsTag(const FaultRule& rule, std::optional<Tag> tag) {
  if (!tag) return rule.tags.empty();
  if (MpiTagOf(*tag) >= 0) return rule.tags.Selects(MpiTagOf(*tag), "");
  // An MPI library sets itself up through collectives, and would crash or hang on the damage.
  return rule.tags.empty() ? !rule.tamper : rule.tags.Selects(std::nullopt, "collective");
}

}  // namespace

ProcessTriggers::ProcessTriggers(const Setup& setup, Time now)
    : rules_(setup.rules), tally_(setup.tally), seed_(setup.seed), epoch_(setup.epoch) {
  for (size_t index = 0; index < rules_.size(); ++index) {
    const FaultRule& rule = rules_[index];
    if (!rule.on_process() || !rule.AppliesTo(setup.self)) continue;
    if (rule.on_messages()) {
      counting_.push_back({index});
      out_ = out_ || rule.out;
      in_ = in_ || rule.in;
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

std::vector<ProcessTriggers::Firing> ProcessTriggers::OnTime(Time now) {
  std::vector<Firing> fired;
  for (Timed& timed : timed_) {
    if (now < timed.next) continue;
    timed.next = NextMoment(timed.index, now + Duration(1));
    ++tally_.met[timed.index];
    fired.push_back({timed.index, Random(seed_)});
  }
  return fired;
}

bool ProcessTriggers::Meets(const FaultRule& rule, const Transfer& transfer, Time now) const {
  return (transfer.direction == Direction::kOut ? rule.out : rule.in) &&
         rule.schedule.Covers(now - epoch_) && rule.peers.Selects(transfer.peer) &&
         SelectsTag(rule, transfer.tag) && (!rule.sizes || rule.sizes->Contains(transfer.size)) &&
         (!rule.tamper || transfer.size > 0);
}

std::vector<ProcessTriggers::Firing> ProcessTriggers::Foresee(const Transfer& transfer,
                                                              Time now) const {
  std::vector<Firing> fired;
  for (const Counting& counting : counting_) {
    const FaultRule& rule = rules_[counting.index];
    Random random(Mix(Mix(seed_, counting.index), counting.met));
    if (Meets(rule, transfer, now) && rule.schedule.Picks(counting.met + 1) &&
        random.Chance(rule.chance.value_or(1) * rule.tamper.value_or(1)))
      fired.push_back({counting.index, random});
  }
  return fired;
}

std::vector<ProcessTriggers::Firing> ProcessTriggers::OnTransfer(const Transfer& transfer,
                                                                 Time now) {
  std::vector<Firing> fired = Foresee(transfer, now);
  for (Counting& counting : counting_) {
    const FaultRule& rule = rules_[counting.index];
    if (Meets(rule, transfer, now) && rule.schedule.Picks(++counting.met))
      ++tally_.met[counting.index];
  }
  return fired;
}

}  // namespace holdfast
