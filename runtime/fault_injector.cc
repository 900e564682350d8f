#include "runtime/fault_injector.h"

#include <array>
#include <bit>
#include <mutex>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/mpi_tag.h"
#include "base/text.h"
#include "transports/injecting_transport.h"

namespace holdfast {

namespace {

using Injected = Counters::Injected;

// Every process of a job is given one seed, and they must not all lose the same datagrams.
uint64_t SeedOf(uint64_t seed, const Address& self) {
  return self.rank ? Mix(seed, *self.rank) : seed;
}

// One count for all of a rank's endpoints that are open at once: Open MPI opens two.
std::shared_ptr<std::atomic<uint64_t>> CountOfProcess(uint32_t rank, const std::string& rule) {
  static auto& mutex = *new std::mutex;
  static auto& counts =
      *new std::map<std::pair<uint32_t, std::string>, std::weak_ptr<std::atomic<uint64_t>>>;
  const std::lock_guard lock(mutex);
  std::shared_ptr<std::atomic<uint64_t>> count = counts[{rank, rule}].lock();
  if (!count) counts[{rank, rule}] = count = std::make_shared<std::atomic<uint64_t>>();
  return count;
}

}  // namespace

FaultInjector::FaultInjector(Setup setup, Time now)
    : rules_(std::move(setup.rules)),
      run_dir_(std::move(setup.run_dir)),
      engine_(setup.engine),
      platform_(setup.platform),
      announce_(std::move(setup.announce)),
      tally_{
          .fired = std::vector<uint64_t>(rules_.size()),
          .on_first_firing = [this](size_t index) { platform_.OnRuleFired(rules_[index].text); }},
      dice_({rules_, tally_, engine_.address(), setup.interfaces,
             SeedOf(setup.seed, engine_.address()), setup.epoch}),
      triggers_(
          {rules_, tally_, engine_.address(), SeedOf(setup.seed, engine_.address()), setup.epoch},
          now),
      spent_(rules_.size()),
      pauses_(rules_.size()) {
  const std::optional<uint32_t> rank = engine_.address().rank;
  for (size_t index = 0; index < rules_.size() && rank && platform_.real(); ++index) {
    if (rules_[index].pause > Duration{})
      pauses_[index].process = CountOfProcess(*rank, rules_[index].text);
  }
  ObserveReceives();
}

void FaultInjector::ObserveReceives() {
  if (triggers_.Watches(Direction::kIn))
    engine_.ObserveReceives(std::bind_front(&FaultInjector::OnReceive, this));
}

void FaultInjector::Succeed(std::unique_ptr<FaultInjector> earlier) {
  tally_.injected = earlier->tally_.injected;
  held_ = std::move(earlier->held_);
  earlier.reset();
  ObserveReceives();
}

std::shared_ptr<Transport> FaultInjector::Wrap(std::shared_ptr<Transport> transport,
                                               uint8_t interface) {
  if (!Concerns(interface)) return transport;
  return std::make_shared<InjectingTransport>(std::move(transport), dice_, engine_.inspector(),
                                              interface);
}

bool FaultInjector::MayFire(size_t index) {
  if (!rules_[index].once) return true;
  if (spent_[index]) return false;
  spent_[index] = true;
  return platform_.ClaimOnce(rules_[index].text, run_dir_);
}

Transfer FaultInjector::TransferOf(const Address& peer, Direction direction, std::optional<Tag> tag,
                                   uint64_t size) const {
  if (tag && (*tag & librarys_tag_bits_) != 0) tag = kCollectiveBit;
  return {peer, direction, tag, size};
}

Status FaultInjector::BeforeSend(PeerId peer, std::optional<Tag> tag, uint64_t size, Time now) {
  const Result<Address> address = engine_.PeerAddress(peer);
  if (!address.ok()) return {};
  for (const auto& firing :
       triggers_.Foresee(TransferOf(*address, Direction::kOut, tag, size), now)) {
    if (!rules_[firing.rule].kill || !MayFire(firing.rule)) continue;
    Strike(firing.rule, peer);
    return {StatusCode::kClosed, "this process was killed"};
  }
  return {};
}

void FaultInjector::OnSend(PeerId peer, std::optional<Tag> tag, uint64_t size, OperationId id,
                           Time now) {
  for (auto& [index, random] : triggers_.OnTransfer(
           TransferOf(*engine_.PeerAddress(peer), Direction::kOut, tag, size), now)) {
    const FaultRule& rule = rules_[index];
    if (!MayFire(index)) continue;
    if (rule.hold > Duration{}) {
      const Duration more(random.Below((rule.longest_hold - rule.hold).count() + 1));
      held_.emplace(now + rule.hold + more, id);
      engine_.Suspend(id);
      tally_.Count(index, &Injected::held);
    }
    Strike(index, peer);
  }
}

// The engine is in the middle of a step, so all but the tampering itself waits for OnTime().
void FaultInjector::OnReceive(const Completion& completion, ScatterList<std::byte>& buffers) {
  const MessageInfo& message = completion.message;
  const Result<Address> peer = engine_.PeerAddress(message.peer);
  if (!peer.ok()) return;
  for (auto& [index, random] : triggers_.OnTransfer(
           TransferOf(*peer, Direction::kIn, message.tag, completion.received), platform_.Now())) {
    if (!MayFire(index)) continue;
    due_.emplace_back(index, message.peer);
    if (!rules_[index].tamper) continue;
    const uint64_t bit = random.Below(8 * completion.received);
    std::array<std::byte, 1> byte{};
    buffers.CopyOut(bit / 8, byte);
    byte[0] ^= std::byte{1} << (bit % 8);
    buffers.CopyIn(bit / 8, byte);
    tally_.Count(index, &Injected::tampered);
    tamperings_.push_back(absl::StrCat(
        "injected fault ", Quoted(rules_[index].text), ": flipped bit ", bit % 8, " of byte ",
        bit / 8, " of a message of ", Counted(completion.received, "byte"), " with tag ",
        MpiTagOf(message.tag), " from ", Describe(*peer)));
  }
}

void FaultInjector::OnTime(Time now) {
  for (const std::string& line : std::exchange(tamperings_, {}))
    announce_(line, /*save=*/std::has_single_bit(++tamperings_announced_));
  for (const auto& [index, peer] : std::exchange(due_, {})) Strike(index, peer);
  for (const auto& firing : triggers_.OnTime(now)) {
    if (MayFire(firing.rule)) Strike(firing.rule, kAnyPeer);
  }
  while (!held_.empty() && held_.begin()->first <= now)
    engine_.Resume(held_.extract(held_.begin()).mapped());
}

bool FaultInjector::IsFirstToPause(size_t index) {
  Pauses& pauses = pauses_[index];
  uint64_t before = pauses.own++;
  return !pauses.process || pauses.process->compare_exchange_strong(before, pauses.own);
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
      announce_(absl::StrCat("injected fault ", Quoted(rule.text), ": failing peers"),
                /*save=*/true);
  }
  if (rule.pause > Duration{} && IsFirstToPause(index)) {
    tally_.Count(index, &Injected::paused);
    announce_(absl::StrCat("injected fault ", Quoted(rule.text), ": pausing this process"),
              /*save=*/true);
    if (const Status paused = platform_.PauseProcess(rule.pause); !paused.ok())
      announce_("the process was not paused: " + paused.message(), /*save=*/false);
  }
  if (rule.kill) {
    tally_.Count(index, &Injected::killed);
    announce_(absl::StrCat("injected fault ", Quoted(rule.text), ": killing this process"),
              /*save=*/true);
    platform_.KillProcess();
    engine_.Abort("is out of reach: this process was killed");  // In a simulation.
  }
}

std::vector<Statistics::Rule> FaultInjector::Report() const {
  std::vector<Statistics::Rule> report;
  for (const FaultRule& rule : rules_)
    report.push_back({rule.text, tally_.fired[report.size()], tally_.met[report.size()]});
  return report;
}

std::vector<std::string> FaultInjector::RulesThatNeverFired() const {
  std::vector<std::string> idle;
  for (size_t index = 0; index < rules_.size(); ++index) {
    if (tally_.fired[index] + pauses_[index].own == 0 && rules_[index].AppliesTo(engine_.address()))
      idle.push_back(rules_[index].text);
  }
  return idle;
}

}  // namespace holdfast
