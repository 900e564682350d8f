#include "order/shrink.h"

#include <algorithm>
#include <set>
#include <tuple>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/text.h"

namespace holdfast::order {
namespace {

class Shrinker {
 public:
  Shrinker(std::vector<Effect> found, const Trial& fails)
      : best_(std::move(found)), fails_(fails) {}

  std::vector<Effect> Run() {
    RemoveChunks();
    while (Merge()) RemoveChunks();
    return best_;
  }

 private:
  bool Try(const std::vector<Choice>& choices) {
    std::optional<std::vector<Effect>> effects = fails_(choices);
    if (!effects) return false;
    best_ = *std::move(effects);
    return true;
  }

  // Delta debugging: without each half, then each quarter, down to each one.
  void RemoveChunks() {
    for (size_t chunk = (best_.size() + 1) / 2; chunk > 0;
         chunk = chunk == 1 ? 0 : (chunk + 1) / 2) {
      for (size_t begin = 0; begin < best_.size();) {
        std::vector<Choice> rest;
        for (size_t place = 0; place < best_.size(); ++place) {
          if (place < begin || place >= begin + chunk) rest.push_back(best_[place].choice);
        }
        if (!Try(rest)) begin += chunk;
      }
    }
  }

  // Several wildcards that pass over one message may come to no more than its being late.
  bool Merge() {
    const auto key = [](const Effect& one) {
      return std::tuple(one.choice.process, one.held.source, one.held.number);
    };
    std::set<decltype(key(best_.front()))> tried;
    for (const Effect& effect : std::vector(best_)) {
      if (!tried.insert(key(effect)).second) continue;
      Choice late{Choice::Kind::kLate, effect.choice.process, effect.held.source,
                  effect.held.number};
      std::vector<Choice> merged;
      for (const Effect& other : best_) {
        if (key(other) == key(effect)) {
          late.patience += other.choice.patience;
        } else {
          merged.push_back(other.choice);
        }
      }
      merged.push_back(late);
      if (merged.size() < best_.size() && Try(merged)) return true;
    }
    return false;
  }

  std::vector<Effect> best_;
  const Trial& fails_;
};

}  // namespace

std::string Effect::InWords() const {
  return absl::StrCat("at ", Describe(choice.process), ", rank ", held.source, "'s ",
                      Ordinal(held.number), " message came ",
                      ahead.source >= 0
                          ? absl::StrCat("after rank ", ahead.source, "'s ", Ordinal(ahead.number))
                          : FormatDuration(choice.patience) + " late");
}

std::vector<Effect> EffectsOf(const std::vector<Choice>& choices, const Journals& journals) {
  std::vector<Effect> effects;
  std::map<Process, uint64_t> places;
  for (const Choice& choice : choices) {
    const uint64_t place = places[choice.process]++;
    const auto journal = journals.find(choice.process);
    if (journal == journals.end()) continue;
    std::optional<Effect> effect;
    for (const Overtaking& one : journal->second.overtakings) {
      if (one.choice == place && (!effect || one.ahead.source >= 0))
        effect = {choice, one.held, one.ahead};
    }
    if (effect) effects.push_back(*effect);
  }
  return effects;
}

std::vector<Effect> Shrink(std::vector<Effect> found, const Trial& fails) {
  return Shrinker(std::move(found), fails).Run();
}

}  // namespace holdfast::order
