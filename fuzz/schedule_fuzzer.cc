// Two endpoints exchange messages while the input drops, delays, repeats, replays and damages the
// datagrams between them. The simulator's oracle judges the run.

#include <utility>
#include <vector>

#include "base/check.h"
#include "fuzzer/FuzzedDataProvider.h"
#include "sim/campaign/play.h"

namespace holdfast {

namespace {

using sim::Network;

sim::Scenario ChooseScenario(FuzzedDataProvider& input) {
  const auto up_to = [&](uint64_t most) { return input.ConsumeIntegralInRange<uint64_t>(0, most); };
  sim::Scenario scenario{.setup = {.rails = 1 + up_to(1),
                                   .timeout = 3'600'000'000'000,
                                   .unexpected_bytes = Limits::kMinBytes}};
  for (uint64_t at = 0, left = 1 + up_to(7); left > 0; --left, at += 20'000 * up_to(7)) {
    const uint64_t host = up_to(1);
    scenario.steps.push_back(
        {.verb = input.PickValueInArray({sim::Verb::kSend, sim::Verb::kSend, sim::Verb::kReceive,
                                         sim::Verb::kClaim, sim::Verb::kPut, sim::Verb::kGet,
                                         sim::Verb::kAdd, sim::Verb::kFence, sim::Verb::kFlush,
                                         sim::Verb::kDeregister}),
         .at = at,
         .host = host,
         .peer = 1 - host,
         .tag = up_to(1),
         .size = input.PickValueInArray<uint64_t>(
             {0, 64, 65, 1024, 1500, 5000, 20'000, 65'536, 65'537}),
         .level = up_to(2)});
  }
  return scenario;
}

// Each byte of input decides the fate of one datagram. When they run out, the network is perfect.
class Schedule {
 public:
  Schedule(FuzzedDataProvider& input, sim::World& world) : input_(input), world_(world) {}

  bool operator()(Network::Datagram& datagram) {
    if (resending_ || input_.remaining_bytes() == 0) return true;
    const uint8_t choice = input_.ConsumeIntegral<uint8_t>();
    const size_t amount = choice >> 3;
    seen_.push_back(datagram);
    switch (choice & 7) {
      case 1:
        return false;
      case 2:
        Resend(datagram, Duration(1000 << amount / 2));
        return false;
      case 3:
        Resend(datagram, Duration(1000 << amount / 2));
        return true;
      case 4:
        Resend(seen_[amount * seen_.size() / 32], {});
        return true;
      case 5:
        datagram.bytes[amount * datagram.bytes.size() / 32] ^= std::byte{1} << amount % 8;
        return true;
      case 6:
        datagram.bytes.resize(amount * datagram.bytes.size() / 32);
        return true;
      default:
        return true;
    }
  }

 private:
  void Resend(const Network::Datagram& datagram, Duration delay) {
    resending_ = true;
    world_.network().Send(datagram, world_.now(), delay);
    resending_ = false;
  }

  FuzzedDataProvider& input_;
  sim::World& world_;
  std::vector<Network::Datagram> seen_;
  bool resending_ = false;
};

void PlayUnderSchedule(FuzzedDataProvider& input) {
  const sim::Outcome outcome = sim::Play(ChooseScenario(input), [&](sim::World& world) {
    world.network().SetFilter(Schedule(input, world));
  });
  // The budget of bytes is worked out from fault rules, and knows nothing of what a schedule
  // destroys.
  if (outcome.breach && outcome.breach->promise != "proportion")
    Check(false, outcome.breach->detail.c_str());
}

}  // namespace

}  // namespace holdfast

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  FuzzedDataProvider input(data, size);
  holdfast::PlayUnderSchedule(input);
  return 0;
}
