#include "faults/dice.h"

#include <algorithm>

#include "base/subnet.h"

namespace holdfast {

namespace {

using Injected = Counters::Injected;

// A reordered datagram is held back by up to this, so that others overtake it.
constexpr Duration kMaxReorderDelay = std::chrono::microseconds(500);
// What would wait longer than this at a rate limit is dropped.
constexpr Duration kRateQueue = std::chrono::milliseconds(100);
constexpr size_t kWord = 2;

// Gilbert's model: runs of losses begin and end by chance, such that they have the rule's mean
// length and make up its share of the datagrams.
bool Loses(const FaultRule& rule, bool& in_burst, Random& random) {
  if (rule.burst == 1 || rule.loss == 0 || rule.loss == 1) return random.Chance(rule.loss);
  const double odds = rule.loss / (1 - rule.loss);
  const double begins = std::min(1.0, odds / static_cast<double>(rule.burst));
  in_burst = in_burst ? !random.Chance(begins / odds) : random.Chance(begins);
  return in_burst;
}

// An address that stands in for another of its interface, in another realm, has that one's number.
size_t RailOf(std::span<const Transport::Properties> interfaces, size_t place) {
  const Transport::Properties& one = interfaces[place];
  const auto first = std::ranges::find(interfaces, one.name, &Transport::Properties::name);
  return RealmOf(first->locator) != RealmOf(one.locator) ? first - interfaces.begin() : place;
}

}  // namespace

void Mishap::Damage(std::vector<std::byte>& datagram) const {
  if (flipped_bit) datagram[*flipped_bit / 8] ^= std::byte{1} << (*flipped_bit % 8);
  if (swapped_words) {
    std::byte* first = &datagram[kWord * swapped_words->first];
    std::swap_ranges(first, first + kWord, &datagram[kWord * swapped_words->second]);
  }
  if (cut_to) datagram.resize(*cut_to);
}

FaultDice::FaultDice(const Setup& setup)
    : tally_(setup.tally), epoch_(setup.epoch), seed_(setup.seed) {
  for (size_t index = 0; index < setup.rules.size(); ++index) {
    const FaultRule& rule = setup.rules[index];
    if (rule.on_process() || !rule.AppliesTo(setup.self)) continue;
    asks_for_kinds_ = asks_for_kinds_ || rule.kinds != 0;
    asks_for_peer_ = asks_for_peer_ || !rule.peers.empty();
    asks_for_flow_ = asks_for_flow_ || rule.paths > 1;
    dice_.push_back(Die{&rule, index, Random(Mix(setup.seed, index))});
  }
  Cover(setup.interfaces);
}

void FaultDice::Cover(std::span<const Transport::Properties> interfaces) {
  for (Die& die : dice_) {
    die.coverage.resize(interfaces.size());
    for (size_t place = 0; place < interfaces.size(); ++place) {
      const bool covered =
          die.rule->rails.Selects(RailOf(interfaces, place), interfaces[place].name);
      die.coverage[place][static_cast<size_t>(Direction::kOut)].covered = covered && die.rule->out;
      die.coverage[place][static_cast<size_t>(Direction::kIn)].covered = covered && die.rule->in;
    }
  }
}

bool FaultDice::Concerns(uint8_t interface, Direction direction) const {
  return std::any_of(dice_.begin(), dice_.end(), [&](const Die& die) {
    return die.coverage[interface][static_cast<size_t>(direction)].covered;
  });
}

Mishap FaultDice::Roll(const Passage& passage, Time now) {
  Mishap mishap;
  for (Die& die : dice_) {
    const FaultRule& rule = *die.rule;
    Coverage& coverage = die.coverage[passage.interface][static_cast<size_t>(passage.direction)];
    if (!coverage.covered || !rule.schedule.Covers(now - epoch_)) continue;
    if (rule.kinds != 0 && (passage.kinds & rule.kinds) == 0) continue;
    if (!rule.peers.empty() && !rule.peers.Selects(passage.peer)) continue;
    if (rule.paths > 1 && Mix(seed_, passage.flow) % rule.paths + 1 != rule.path) continue;
    if (!rule.schedule.Picks(++die.met)) continue;
    ++tally_.met[die.index];
    Strike(die, coverage, passage.size, now, mishap);
  }
  if (mishap.copies == 0 || mishap.damages())
    ++spoiled_[passage.interface][static_cast<size_t>(passage.direction)];
  return mishap;
}

void FaultDice::Strike(Die& die, Coverage& coverage, size_t size, Time now, Mishap& mishap) {
  const FaultRule& rule = *die.rule;
  Random random(die.seeds.Next());
  const auto counted = [&](bool struck, uint64_t Injected::*counter) {
    if (struck) tally_.Count(die.index, counter);
    return struck;
  };
  const auto up_to = [&](Duration most) {
    return Duration(static_cast<int64_t>(random.Below(most.count() + 1)));
  };

  const bool lost = Loses(rule, coverage.in_burst, random) || size > rule.largest ||
                    coverage.free_at > now + kRateQueue;
  if (mishap.copies == 0 || counted(lost, &Injected::dropped)) {
    mishap = {.copies = 0};
    return;
  }

  Duration delay = rule.delay + up_to(rule.jitter);
  if (rule.bits_per_second > 0) {
    coverage.free_at =
        std::max(coverage.free_at, now) + Duration(size * 8'000'000'000 / rule.bits_per_second);
    delay += coverage.free_at - now;
  }
  if (counted(delay > Duration{}, &Injected::delayed)) mishap.delay += delay;
  if (counted(random.Chance(rule.duplicate), &Injected::duplicated)) ++mishap.copies;
  if (counted(random.Chance(rule.reorder), &Injected::reordered))
    mishap.delay += up_to(kMaxReorderDelay);

  const size_t words = size / kWord;
  if (words < 2) return;
  if (counted(random.Chance(rule.corrupt), &Injected::corrupted))
    mishap.flipped_bit = random.Below(8 * size);
  if (counted(random.Chance(rule.swap), &Injected::swapped)) {
    const size_t first = random.Below(words);
    mishap.swapped_words = {first, (first + 1 + random.Below(words - 1)) % words};
  }
  if (counted(random.Chance(rule.truncate), &Injected::truncated))
    mishap.cut_to = random.Below(size);
}

}  // namespace holdfast
