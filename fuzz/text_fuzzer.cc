// Reads arbitrary bytes as fault rules, a scenario, an address and a list of interfaces. What is
// accepted must read the same after being written again. HOST:PORT is left out: it asks the
// resolver.

#include <algorithm>
#include <string>

#include "absl/strings/ascii.h"
#include "base/check.h"
#include "base/text.h"
#include "faults/dice.h"
#include "faults/parser.h"
#include "faults/triggers.h"
#include "fuzzer/FuzzedDataProvider.h"
#include "order/order.h"
#include "sim/campaign/scenario.h"
#include "transports/interfaces.h"

namespace holdfast {

namespace {

void CheckRefusal(const Status& status) {
  const std::string message = status.message();
  Check(!message.empty() && std::all_of(message.begin(), message.end(), absl::ascii_isprint),
        "a refusal is plain text");
}

void Exercise(const FaultRules& rules) {
  const Address self{.locators = {Locator()}, .host = "node1", .rank = 1};
  const std::vector<Transport::Properties> interfaces{{.name = "eth0"}};
  FaultTally tally{.fired = std::vector<uint64_t>(rules.size())};
  FaultDice dice({rules, tally, self, interfaces, 1, Time()});
  ProcessTriggers triggers({rules, tally, self, 1, Time()}, Time());
  for (Time now{Duration(1)}; now < Time(std::chrono::years(10)); now += 9 * (now - Time())) {
    std::vector<std::byte> datagram(tally.injected.corrupted % 7 * 200);
    dice.Roll({.size = datagram.size(), .peer = self}, now).Damage(datagram);
    triggers.OnTransfer({self, Direction::kOut, 7, 8}, now);
    triggers.OnTime(now);
    Check(triggers.deadline() > now, "a trigger that has fired moves on");
  }
}

void ReadFaults(const std::string& text) {
  const Result<FaultRules> rules = ParseFaults(text);
  if (!rules.ok()) return CheckRefusal(rules.status());
  const Result<FaultRules> again = ParseFaults(FormatFaults(*rules));
  Check(again.ok() && *again == *rules, "rules read back as they were written");
  Exercise(*rules);
}

void ReadScenario(const std::string& text) {
  const Result<sim::Scenario> scenario = sim::Scenario::Parse(text);
  if (!scenario.ok()) return CheckRefusal(scenario.status());
  const Result<sim::Scenario> again = sim::Scenario::Parse(scenario->Format());
  Check(again.ok() && *again == *scenario && scenario->calm() >= Duration::zero(),
        "a scenario reads back as it was written");
}

void ReadOrder(const std::string& text) {
  const Result<order::Order> read = order::Order::Parse(text);
  if (!read.ok()) return CheckRefusal(read.status());
  const Result<order::Order> again = order::Order::Parse(read->Format());
  Check(again.ok() && again->Format() == read->Format(), "an order reads back as it was written");
}

void ReadAddress(std::string bytes) {
  bytes.resize(Address::kSize);
  const Result<Address> address = Address::FromBytes(std::as_bytes(std::span(bytes)));
  if (!address.ok()) return CheckRefusal(address.status());
  const Result<Address> again = Address::FromBytes(address->ToBytes());
  Check(again.ok() && *again == *address, "an address reads back as it was written");
  CheckRefusal({StatusCode::kPeerLost, Describe(*address)});
}

void ReadAll(FuzzedDataProvider& input) {
  const std::string text = input.ConsumeRemainingBytesAsString();
  ReadFaults(text);
  ReadScenario(text);
  ReadOrder(text);
  ReadAddress(text);
  if (const auto chosen = SelectInterfaces(text, {}); !chosen.ok()) CheckRefusal(chosen.status());
}

}  // namespace

}  // namespace holdfast

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  FuzzedDataProvider input(data, size);
  holdfast::ReadAll(input);
  return 0;
}
