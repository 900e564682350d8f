#include "sim/campaign/generate_site.h"

#include <cstddef>

namespace holdfast::sim {
namespace {

constexpr uint64_t kMillisecond = 1'000'000;

class SiteGenerator {
 public:
  SiteGenerator(Random& random, uint64_t span, Setup& setup, std::vector<Step>& steps)
      : random_(random), span_(span), setup_(setup), steps_(steps) {}

  void Run() {
    if (Chance(8)) AddForgetting();
    if (Chance(8)) AddRejecting();
    if (Chance(10)) AddMoves();
    if (Chance(3)) AddLateRail();
    if (Chance(5)) setup_.distrust_icmp = 1;
  }

 private:
  bool Chance(uint64_t percent) { return random_.Below(100) < percent; }
  uint64_t Moment() { return random_.Below(span_) / 1000 * 1000; }
  uint64_t While() { return kMillisecond << random_.Below(12); }

  // The program pauses, at some point, for longer than the firewall remembers.
  void AddForgetting() {
    setup_.forget = (600 + random_.Below(2000)) * kMillisecond;
    setup_.nat = setup_.hide_sources == 0 && Chance(50) ? 1 : 0;
    const uint64_t from = Moment();
    const uint64_t pause = setup_.forget + While();
    for (Step& step : steps_) step.at += step.at >= from ? pause : 0;
  }

  void AddRejecting() {
    setup_.distrust_icmp = Chance(90) ? 1 : 0;
    for (uint64_t left = 1 + random_.Below(2); left > 0; --left) {
      steps_.push_back({.verb = Verb::kReject,
                        .at = Chance(30) ? 0 : Moment(),
                        .host = random_.Below(setup_.hosts),
                        .wait = While()});
    }
  }

  void AddMoves() {
    const uint64_t host = random_.Below(setup_.hosts);
    uint64_t at = Moment();
    for (uint64_t left = 1 + random_.Below(4); left > 0; --left) {
      const uint64_t rail = random_.Below(setup_.rails);
      if (Chance(60)) {
        steps_.push_back({.verb = Verb::kUnplug, .at = at, .host = host, .rail = rail});
        at += While();
      }
      steps_.push_back(
          {.verb = Verb::kPlug, .at = at, .host = host, .rail = rail, .address = random_.Below(3)});
      at += Moment() / 4;
    }
  }

  void AddLateRail() {
    for (uint64_t host = 0; host < setup_.hosts; ++host)
      steps_.push_back({.verb = Verb::kPlug, .at = Moment(), .host = host, .rail = setup_.rails});
  }

  Random& random_;
  uint64_t span_;
  Setup& setup_;
  std::vector<Step>& steps_;
};

}  // namespace

void AddSiteTroubles(Random& random, uint64_t span, Setup& setup, std::vector<Step>& steps) {
  SiteGenerator(random, span, setup, steps).Run();
}

}  // namespace holdfast::sim
