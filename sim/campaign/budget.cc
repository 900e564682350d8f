#include "sim/campaign/budget.h"

#include <algorithm>
#include <chrono>
#include <map>
#include <set>
#include <utility>
#include <vector>

#include "reliability/local_port.h"

namespace holdfast::sim {

namespace {

using namespace std::chrono_literals;  // NOLINT(google-build-using-namespace)

// A small packet and its ack, each with all its headers.
constexpr double kExchange = 200;
// A header, a pull or a reply, and a grant of credit.
constexpr double kPerOperation = 3 * kExchange;
// Framing and acks take a quarter of the smallest datagram. The rest is for copies to another rail,
// overflowing queues, and reordering that is taken for loss.
constexpr double kPerByte = 2;
// A retry that keeps failing is repeated at once, then ever more slowly, and then at this interval.
constexpr double kEarlyRetries = 32;
constexpr Duration kRetryInterval = 80ms;
// The least window, with the room that it leaves for short messages.
constexpr double kRetryDatagrams = 8;
constexpr double kLeastDatagram = 512;
constexpr Duration kLivenessInterval = 400ms;
constexpr double kOpeningAndClosing = 24 * kExchange;
constexpr double kFirstProbes = 8;

// Several rules together can ask for any number.
uint64_t Bytes(double amount) { return static_cast<uint64_t>(std::min(amount, 1e12)); }
double Ratio(Duration part, Duration whole) { return std::chrono::duration<double>(part) / whole; }

// How often a datagram must be sent, on average, to pass every rule that strikes at random. Rules
// that strike them all are paid for by time instead.
double Attempts(const Scenario& scenario) {
  double attempts = 1;
  for (const Step& step : scenario.steps) {
    if (step.verb == Verb::kImpair && step.loss < 100)
      attempts /= 1 - static_cast<double>(step.loss) / 100;
  }
  for (const FaultRule& rule : scenario.faults) {
    const double passes =
        (1 - rule.loss) * (1 - rule.corrupt) * (1 - rule.swap) * (1 - rule.truncate);
    if (passes > 0) attempts /= rule.in && rule.out ? passes * passes : passes;
  }
  return attempts;
}

}  // namespace

Budget BudgetOf(const Scenario& scenario, const Ledger& ledger, Duration elapsed, bool disturbed) {
  const Setup& setup = scenario.setup;
  Budget budget;
  // The bytes that each life has to exchange with each of its peers.
  std::map<std::pair<uint64_t, PeerId>, double> by_session;
  std::set<std::pair<size_t, size_t>> pairs;  // Their hosts.
  const auto load_of = [&](const Operation& operation) -> double& {
    pairs.emplace(operation.life->host, operation.peer.host);
    return by_session[{operation.life->incarnation, operation.peer.id}];
  };
  const auto add = [&](const Operation& operation, uint64_t size) {
    if (operation.state == Operation::State::kRefused) size = 0;
    budget.payload += size;
    load_of(operation) += static_cast<double>(size) + kPerOperation;
  };
  for (const Message& message : ledger.messages) add(message, message.size);
  for (const RmaOperation& rma : ledger.rma_operations)
    add(rma, rma.verb == Verb::kAdd ? 2 * rma.size : rma.size);
  for (const Receipt& receipt : ledger.receipts) {
    if (receipt.peer.id != kAnyPeer) load_of(receipt);
  }
  // These open a connection too, with nothing to carry.
  const auto watches = std::ranges::count_if(scenario.steps, [&](const Step& step) {
    return step.verb == Verb::kWatch || (step.verb == Verb::kProbe && step.peer != Step::kAnyone &&
                                         pairs.emplace(step.host, step.peer).second);
  });

  std::vector<double> datagrams(setup.rails, static_cast<double>(setup.datagram));  // By rail.
  if (setup.shared_memory != 0) datagrams.push_back(kMaxLocalDatagram);
  std::vector<double> loads(watches);
  for (const auto& [connection, load] : by_session) loads.push_back(load);

  const bool struck = disturbed || !scenario.faults.empty() || setup.forget != 0 ||
                      std::ranges::any_of(scenario.steps, &Step::befalls);
  const Duration calm = disturbed || scenario.has_lasting_faults() || scenario.is_untidy()
                            ? kForever
                            : scenario.calm();
  const double late_retries = struck ? Ratio(std::min(elapsed, calm), kRetryInterval) : 0;
  const double early_retries = struck ? kEarlyRetries : 0;
  const double signs_of_life =
      Ratio(elapsed, std::min(kLivenessInterval, Duration(setup.timeout) / 4 + 1ns));
  // On one subnet, each interface tries all of the peer's when its own partner is silent.
  const auto pairings = static_cast<double>(setup.one_subnet != 0 ? setup.rails : 1);
  const double attempts = Attempts(scenario);

  for (const double load : loads) {
    budget.data += Bytes(load * kPerByte * attempts);
    budget.upkeep += Bytes(2 * signs_of_life * kExchange);
    for (const double datagram : datagrams) {
      // A padded probe tries a rail that is not in use, or another datagram size.
      const bool padded = datagrams.size() > 1 || load > kLeastDatagram + kPerOperation;
      const double probes = pairings * (kExchange + (padded ? datagram : 0));
      budget.faults += Bytes(early_retries * (std::min(load, kRetryDatagrams * datagram) + probes) +
                             late_retries * (std::min(load, datagram) + probes));
      budget.upkeep += Bytes(kOpeningAndClosing + kFirstProbes * probes);
    }
  }
  return budget;
}

}  // namespace holdfast::sim
