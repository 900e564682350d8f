#include "sim/campaign/shrink.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace holdfast::sim {

namespace {

class Shrinker {
 public:
  Shrinker(Scenario scenario, const std::function<bool(const Scenario&)>& fails)
      : best_(std::move(scenario)), fails_(fails) {}

  Scenario Run() {
    for (Scenario before; before != best_;) {
      before = best_;
      Thin(&Scenario::steps);
      Thin(&Scenario::faults);
      SimplifySetup();
      SimplifySteps();
    }
    return best_;
  }

 private:
  template <typename Change>
  bool Try(Change change) {
    Scenario candidate = best_;
    change(candidate);
    // Only what can be written and read back is of any use.
    const Result<Scenario> valid = Scenario::Parse(candidate.Format());
    if (!valid.ok() || *valid != candidate || candidate == best_ || !fails_(candidate))
      return false;
    best_ = std::move(candidate);
    return true;
  }

  // Removes halves, then quarters, and so on.
  template <typename Item>
  void Thin(std::vector<Item> Scenario::*items) {
    for (size_t length = std::bit_ceil((best_.*items).size()); length > 0; length /= 2) {
      for (size_t first = 0; first < (best_.*items).size();) {
        const auto remove = [&](Scenario& scenario) {
          std::vector<Item>& all = scenario.*items;
          all.erase(all.begin() + first, all.begin() + std::min(first + length, all.size()));
        };
        if (!Try(remove)) first += length;
      }
    }
  }

  void SimplifySetup() {
    for (const Field<Setup>& field : SetupFields()) {
      // With fewer rails, a lasting fault might leave no path, and any run would fail.
      if (field.member == &Setup::rails && best_.has_lasting_faults()) continue;
      Try([&](Scenario& scenario) { scenario.setup.*field.member = Setup().*field.member; });
    }
  }

  void SimplifySteps() {
    for (size_t index = 0; index < best_.steps.size(); ++index) {
      for (const Field<Step>& field : StepFields()) {
        Try([&](Scenario& scenario) {
          scenario.steps[index].*field.member = Step().*field.member;
        });
      }
      for (const auto amount : {&Step::size, &Step::count}) {
        while (Try([&](Scenario& scenario) { scenario.steps[index].*amount /= 2; })) {
        }
      }
    }
  }

  Scenario best_;
  const std::function<bool(const Scenario&)>& fails_;
};

}  // namespace

Scenario Shrink(Scenario scenario, const std::function<bool(const Scenario&)>& fails) {
  return Shrinker(std::move(scenario), fails).Run();
}

}  // namespace holdfast::sim
