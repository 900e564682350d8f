#include "runtime/saboteur.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "base/text.h"
#include "transports/injector.h"

namespace holdfast {

namespace {

using Injected = Counters::Injected;

// Every process of a job is given one seed, and they must not all lose the same datagrams.
uint64_t SeedOf(uint64_t seed, const Address& self) {
  return self.rank ? Mix(seed, *self.rank) : seed;
}

}  // namespace

Saboteur::Saboteur(FaultRules rules, uint64_t seed, Engine& engine,
                   std::span<const Transport::Properties> ports, Platform& platform, Time now,
                   Announce announce)
    : rules_(std::move(rules)),
      engine_(engine),
      platform_(platform),
      announce_(std::move(announce)),
      tally_{
          .fired = std::vector<uint64_t>(rules_.size()),
          .on_first_firing = [this](size_t index) { platform_.OnRuleFired(rules_[index].text); }},
      dice_({rules_, tally_, engine.address(), ports, SeedOf(seed, engine.address()),
             platform.FaultEpoch(now)},
            [&engine](const Passage& passage) {
              return engine.Correspondent(passage.datagram, passage.remote,
                                          passage.direction == Direction::kOut);
            }),
      triggers_(rules_, engine.address(), platform.FaultEpoch(now), now) {}

std::shared_ptr<Transport> Saboteur::Wrap(std::shared_ptr<Transport> transport, uint8_t port) {
  if (!dice_.Concerns(port, Direction::kOut) && !dice_.Concerns(port, Direction::kIn))
    return transport;
  return std::make_shared<Injector>(std::move(transport), dice_, port);
}

void Saboteur::OnSend(PeerId peer, OperationId send, Time now) {
  if (!triggers_.watches_messages()) return;
  for (const size_t index : triggers_.OnMessage(*engine_.PeerAddress(peer), now)) {
    if (rules_[index].hold > Duration{}) {
      engine_.HoldBack(send, now + rules_[index].hold);
      tally_.Count(index, &Injected::held);
    }
    Strike(index, peer);
  }
}

void Saboteur::OnTime(Time now) {
  for (const size_t index : triggers_.OnTime(now)) Strike(index, kAnyPeer);
}

void Saboteur::Strike(size_t index, PeerId peer) {
  const FaultRule& rule = rules_[index];
  if (rule.fail) {
    const Result<Address> only = engine_.PeerAddress(peer);
    const size_t failed = engine_.FailPeers([&](const Address& address) {
      if (only.ok()) return address == *only;
      return rule.peers.Selects(address) && address.incarnation != engine_.address().incarnation;
    });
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

std::vector<Statistics::Rule> Saboteur::Report() const {
  std::vector<Statistics::Rule> report;
  for (const FaultRule& rule : rules_) report.push_back({rule.text, tally_.fired[report.size()]});
  return report;
}

std::vector<std::string> Saboteur::RulesThatNeverFired() const {
  std::vector<std::string> idle;
  for (size_t index = 0; index < rules_.size(); ++index) {
    if (tally_.fired[index] == 0 && rules_[index].AppliesTo(engine_.address()))
      idle.push_back(rules_[index].text);
  }
  return idle;
}

}  // namespace holdfast
