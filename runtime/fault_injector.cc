#include "runtime/fault_injector.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "base/text.h"
#include "transports/injecting_transport.h"

namespace holdfast {

namespace {

using Injected = Counters::Injected;

// Every process of a job is given one seed, and they must not all lose the same datagrams.
uint64_t SeedOf(uint64_t seed, const Address& self) {
  return self.rank ? Mix(seed, *self.rank) : seed;
}

}  // namespace

FaultInjector::FaultInjector(FaultRules rules, uint64_t seed, Engine& engine,
                             std::span<const Transport::Properties> interfaces, Platform& platform,
                             Time now, Announce announce)
    : rules_(std::move(rules)),
      engine_(engine),
      platform_(platform),
      announce_(std::move(announce)),
      tally_{
          .fired = std::vector<uint64_t>(rules_.size()),
          .on_first_firing = [this](size_t index) { platform_.OnRuleFired(rules_[index].text); }},
      dice_({rules_, tally_, engine.address(), interfaces, SeedOf(seed, engine.address()),
             platform.FaultEpoch(now)}),
      triggers_(rules_, engine.address(), platform.FaultEpoch(now), now) {}

std::shared_ptr<Transport> FaultInjector::Wrap(std::shared_ptr<Transport> transport,
                                               uint8_t interface) {
  if (!Concerns(interface)) return transport;
  return std::make_shared<InjectingTransport>(std::move(transport), dice_, engine_.inspector(),
                                              interface);
}

void FaultInjector::OnSend(PeerId peer, OperationId id, Time now) {
  if (!triggers_.watches_messages()) return;
  for (const size_t index : triggers_.OnMessage(*engine_.PeerAddress(peer), now)) {
    if (rules_[index].hold > Duration{}) {
      held_.emplace(now + rules_[index].hold, id);
      engine_.Suspend(id);
      tally_.Count(index, &Injected::held);
    }
    Strike(index, peer);
  }
}

void FaultInjector::OnTime(Time now) {
  for (const size_t index : triggers_.OnTime(now)) Strike(index, kAnyPeer);
  while (!held_.empty() && held_.begin()->first <= now)
    engine_.Resume(held_.extract(held_.begin()).mapped());
}

size_t FaultInjector::FailPeers(const FaultRule& rule, PeerId peer) {
  const Result<Address> only = engine_.PeerAddress(peer);
  std::vector<PeerId> chosen = engine_.survey().Peers();
  std::erase_if(chosen, [&](PeerId candidate) {
    const Address& address = engine_.survey().AddressOf(candidate);
    if (only.ok()) return address != *only;
    return !rule.peers.Selects(address) || address.incarnation == engine_.address().incarnation;
  });
  for (const PeerId id : chosen) engine_.Disconnect(id, "was failed by an injected fault");
  return chosen.size();
}

void FaultInjector::Strike(size_t index, PeerId peer) {
  const FaultRule& rule = rules_[index];
  if (rule.fail) {
    const size_t failed = FailPeers(rule, peer);
    for (size_t i = 0; i < failed; ++i) tally_.Count(index, &Injected::failed);
    if (failed > 0)
      announce_(absl::StrCat("injected fault ", Quoted(rule.text), ": failing peers"));
  }
  if (rule.pause > Duration{}) {
    tally_.Count(index, &Injected::paused);
    announce_(absl::StrCat("injected fault ", Quoted(rule.text), ": pausing this process"));
    if (const Status paused = platform_.PauseProcess(rule.pause); !paused.ok())
      announce_("the process was not paused: " + paused.message());
  }
  if (rule.kill) {
    tally_.Count(index, &Injected::killed);
    announce_(absl::StrCat("injected fault ", Quoted(rule.text), ": killing this process"));
    platform_.KillProcess();
  }
}

std::vector<Statistics::Rule> FaultInjector::Report() const {
  std::vector<Statistics::Rule> report;
  for (const FaultRule& rule : rules_) report.push_back({rule.text, tally_.fired[report.size()]});
  return report;
}

std::vector<std::string> FaultInjector::RulesThatNeverFired() const {
  std::vector<std::string> idle;
  for (size_t index = 0; index < rules_.size(); ++index) {
    if (tally_.fired[index] == 0 && rules_[index].AppliesTo(engine_.address()))
      idle.push_back(rules_[index].text);
  }
  return idle;
}

}  // namespace holdfast
