#ifndef HOLDFAST_FAULTS_RULE_H_
#define HOLDFAST_FAULTS_RULE_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "holdfast/address.h"
#include "holdfast/status.h"
#include "holdfast/time.h"

namespace holdfast {

enum class Direction : uint8_t { kOut, kIn };

// From `first` to `last`, inclusive.
struct Span {
  bool Contains(uint64_t number) const { return first <= number && number <= last; }
  friend bool operator==(const Span&, const Span&) = default;

  uint64_t first = 0;
  uint64_t last = 0;
};

// Ranks, hosts, peers or rails, by number or by name. An empty one selects everything.
struct Selection {
  bool empty() const { return numbers.empty() && patterns.empty(); }
  // A pattern may match the whole name, or what comes before its first dot.
  bool Selects(std::optional<uint64_t> number, const std::string& name) const;
  // By its rank, its host's name or an IP address.
  bool Selects(const Address& peer) const;
  friend bool operator==(const Selection&, const Selection&) = default;

  std::vector<Span> numbers;
  std::vector<std::string> patterns;
};

// When a rule applies. Times run from the opening of the endpoint. What is counted, from 1, is the
// datagrams or messages that meet the rule's other conditions.
struct Schedule {
  bool Covers(Duration time) const;
  bool Picks(uint64_t count) const;
  // The first start of a window at or after `time`; kForever if there is none.
  Duration NextStart(Duration time) const;
  friend bool operator==(const Schedule&, const Schedule&) = default;

  Duration at{};
  Duration lasts = kForever;
  Duration period{};  // Zero if the window does not repeat.
  std::optional<Span> nth;
  uint64_t stride = 0;  // Zero if `nth` does not repeat.
};

// One line of the fault language, which docs/faults.md describes. Its faults are all to datagrams,
// or all to the process.
struct FaultRule {
  bool on_process() const {
    return kill || fail || pause > Duration{} || hold > Duration{} || tamper;
  }
  // Of a rule on the process: whether it fires at messages, and not at moments.
  bool on_messages() const {
    return schedule.nth || schedule.stride > 0 || hold > Duration{} || tamper || chance ||
           !tags.empty() || sizes || in;
  }
  // Whether it has a condition, which a job may fail to meet.
  bool aimed() const;

  bool AppliesTo(const Address& self) const {
    return ranks.Selects(self.rank, "") && hosts.Selects(std::nullopt, self.host);
  }
  friend bool operator==(const FaultRule&, const FaultRule&) = default;

  std::string text;  // On one line and tidied. It reads back as this rule.

  // To datagrams. Probabilities are from 0 to 1.
  double loss = 0;
  uint64_t burst = 1;  // The mean length of a run of losses.
  double duplicate = 0;
  double reorder = 0;
  double corrupt = 0;
  double swap = 0;
  double truncate = 0;
  Duration delay{};
  Duration jitter{};
  uint64_t bits_per_second = 0;
  uint64_t largest = UINT64_MAX;  // Larger datagrams vanish.

  // To the process.
  bool kill = false;
  bool fail = false;
  Duration pause{};
  Duration hold{};
  Duration longest_hold{};       // Each hold lasts from `hold` to this.
  std::optional<double> tamper;  // A probability.

  // Conditions.
  Selection ranks;
  bool random_rank = false;  // One of those is to be chosen: see ChooseVictims().
  Selection hosts;
  Selection peers;
  Selection rails;
  uint32_t path = 1;  // Flows are hashed onto `paths` of them, numbered from 1.
  uint32_t paths = 1;
  bool out = true;
  bool in = false;
  uint32_t kinds = 0;  // Bits of wire/datagram_kinds.h; 0 for any.
  Selection tags;      // MPI's, and the name "collective" for all that are negative.
  std::optional<Span> sizes;
  std::optional<double> chance;
  bool once = false;
  Schedule schedule;
};

using FaultRules = std::vector<FaultRule>;

// Gives each rule with a random rank one rank, the same in every process that has this seed.
// `ranks` is how many the job has, if that is known.
Status ChooseVictims(FaultRules& rules, uint64_t seed, std::optional<uint32_t> ranks);

}  // namespace holdfast

#endif  // HOLDFAST_FAULTS_RULE_H_
