#include "sim/campaign/generate_fabric.h"

#include <algorithm>

namespace holdfast::sim {
namespace {

constexpr uint64_t kMicrosecond = 1000;
constexpr uint64_t kMillisecond = 1000 * kMicrosecond;

class FabricGenerator {
 public:
  FabricGenerator(Random& random, uint64_t span, Setup& setup, std::vector<Step>& steps)
      : random_(random), span_(span), setup_(setup), steps_(steps) {}

  void Run() {
    const bool measured = Chance(6);
    if (measured) Measure();
    if (Chance(measured ? 40 : 20)) AddSpines();
    if (Chance(20)) setup_.mark = std::min(setup_.queue / 2, uint64_t{16'000} << random_.Below(4));
    if (Chance(measured ? 20 : 5))
      setup_.policed_megabits = setup_.megabits / (2 + random_.Below(3));
    if (Chance(10)) setup_.per_datagram = 250 << random_.Below(8);
    for (uint64_t left = Chance(measured ? 60 : 10) ? 1 + random_.Below(2) : 0; left > 0; --left) {
      steps_.push_back(
          {.verb = Verb::kReroute, .at = Moment(), .delay = setup_.latency * random_.Below(5) / 4});
    }
  }

 private:
  bool Chance(uint64_t percent) { return random_.Below(100) < percent; }
  uint64_t Moment() { return random_.Below(span_) / kMicrosecond * kMicrosecond; }

  // Slow and short enough that filling the path takes little time to simulate.
  void Measure() {
    setup_.measure = 1;
    setup_.megabits = 100;
    setup_.latency = std::min(setup_.latency, (1 + random_.Below(5)) * kMillisecond);
    steps_.push_back({.peer = 1, .size = 300'000});
    steps_.push_back({.verb = Verb::kReceive, .host = 1, .peer = 0, .size = 300'000});
  }

  void AddSpines() {
    setup_.spines = 1 + random_.Below(8);
    setup_.leaf_hosts = 1 + random_.Below(2);
    if (Chance(70)) setup_.spine_megabits = setup_.megabits / (1 + random_.Below(4));
    for (uint64_t left = random_.Below(4); left > 0; --left) {
      Step step{.verb = Verb::kImpair,
                .at = Moment(),
                .which = random_.Below(setup_.spines),
                .wait = kMillisecond << random_.Below(11)};
      if (Chance(70)) step.loss = Chance(50) ? 100 : 1 + random_.Below(30);
      if (Chance(30)) step.megabits = setup_.megabits / 20;
      if (Chance(30)) step.delay = 50 * kMicrosecond << random_.Below(8);
      steps_.push_back(step);
    }
  }

  Random& random_;
  uint64_t span_;
  Setup& setup_;
  std::vector<Step>& steps_;
};

}  // namespace

void AddFabric(Random& random, uint64_t span, Setup& setup, std::vector<Step>& steps) {
  FabricGenerator(random, span, setup, steps).Run();
}

}  // namespace holdfast::sim
