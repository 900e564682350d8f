// Fuzzes a small protocol that has a bug. docs/fuzzing.md takes it from here to an input that
// replays.
//
// A client asks a bank to add to its balance, and asks again if no answer comes in time. holdfast
// delivers each request exactly once, but the bank takes the second for another deposit.

#include <array>
#include <chrono>
#include <cstdio>
#include <cstdlib>

#include "holdfast/simulation.h"

namespace {

using holdfast::Endpoint;

constexpr int kDeposits = 3;
constexpr int kGoodbye = -1;
constexpr std::chrono::milliseconds kTimeout(50);

int Bank(Endpoint& endpoint) {
  for (int balance = 0;; ++balance) {
    std::array<int, 1> deposit{};
    const holdfast::Completion request = endpoint.Receive(deposit);
    if (!request.status.ok() || deposit[0] == kGoodbye) return balance;
    static_cast<void>(
        endpoint.Send(request.message.peer, {}, {.tag = static_cast<holdfast::Tag>(deposit[0])}));
  }
}

void Client(Endpoint& endpoint, const holdfast::Address& address) {
  const holdfast::PeerId bank = *endpoint.AddPeer(address);
  for (int number = 0; number < kDeposits; ++number) {
    holdfast::Request answer =
        endpoint.StartReceive({}, {.tag = static_cast<holdfast::Tag>(number)});
    const std::array deposit{number};
    while (endpoint.Send(bank, deposit).status.ok() && !answer.WaitFor(kTimeout)) {
    }
  }
  const std::array goodbye{kGoodbye};
  static_cast<void>(endpoint.Send(bank, goodbye));
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  holdfast::Simulation simulation = *holdfast::Simulation::Open();
  simulation.SetFates(holdfast::FatesFrom(data, size));
  Endpoint bank = *simulation.AddHost().OpenEndpoint();
  Endpoint client = *simulation.AddHost().OpenEndpoint();
  int balance = 0;
  simulation.Spawn([&] { balance = Bank(bank); });
  simulation.Spawn([&] { Client(client, bank.address()); });
  if (simulation.Join().ok() && balance == kDeposits) return 0;
  std::fprintf(stderr, "the balance is %d after %d deposits\n", balance, kDeposits);
  std::abort();
}
