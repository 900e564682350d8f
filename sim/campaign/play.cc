#include "sim/campaign/play.h"

#include <algorithm>
#include <bitset>
#include <deque>
#include <map>
#include <set>

#include "absl/strings/str_cat.h"
#include "base/counter_fields.h"
#include "base/subnet.h"
#include "base/text.h"
#include "faults/parser.h"
#include "sim/campaign/actor.h"
#include "sim/campaign/budget.h"
#include "sim/campaign/moves.h"
#include "sim/campaign/throughput.h"
#include "wire/datagram_kinds.h"
#include "wire/packet.h"

namespace holdfast::sim {

namespace {

using namespace std::chrono_literals;  // NOLINT(google-build-using-namespace)

// Beyond the peer timeout, which is what it may take to find that a peer is dead.
constexpr Duration kPatience = 2min;
constexpr size_t kStepsBetweenChecks = 16;

NetworkOptions NetworkOf(const Scenario& scenario) {
  const Setup& setup = scenario.setup;
  return {.latency = Duration(setup.latency),
          .bits_per_second = setup.megabits * 1'000'000,
          .queue_bytes = setup.queue,
          .max_datagram = setup.datagram,
          .usual_datagram = std::min<size_t>(setup.datagram, NetworkOptions().usual_datagram),
          .receive_buffer = setup.buffer,
          .reports_sources = setup.hide_sources == 0,
          .reports_closed_ports = setup.hide_refusals == 0,
          .busy = static_cast<double>(setup.busy) / 100,
          .forgetful = scenario.is_untidy(),
          .shared_memory = setup.shared_memory != 0,
          .mark_bytes = setup.mark,
          .policed_bits_per_second = setup.policed_megabits * 1'000'000,
          .time_per_datagram = Duration(setup.per_datagram),
          .spines = setup.spines,
          .hosts_per_leaf = setup.leaf_hosts,
          .spine_bits_per_second = setup.spine_megabits * 1'000'000};
}

Locator LocatorOf(const std::string& address) {
  return Address::Resolve(address + ":0")->locators.front();
}

class Player {
 public:
  explicit Player(const Scenario& scenario) : scenario_(scenario), setup_(scenario.setup) {}
  ~Player() {
    for (size_t host = 0; host < current_.size(); ++host) world_.Kill(host);
    world_.SetObserver({});
  }

  Outcome Run(const std::function<void(World&)>& prepare) {
    if (prepare) prepare(world_);
    for (const auto phase :
         {&Player::Open, &Player::TakeSteps, &Player::Drain, &Player::CheckRailsReturn,
          &Player::CheckThroughput, &Player::CheckQuiet, &Player::Close}) {
      if (!oracle_.breach()) (this->*phase)();
    }
    Totals totals{oracle_.delivered(), world_.elapsed(),
                  Mix(world_.network().digest(), oracle_.digest())};
    for (const Actor& actor : actors_) AddCounters(actor.counters(), totals.counters);
    for (size_t place = 0; place < scenario_.faults.size(); ++place) {
      totals.fired[place] =
          world_.Fired(scenario_.faults.rbegin()[static_cast<ptrdiff_t>(place)].text);
    }
    oracle_.Require(totals.counters.malformed == 0, "protocol",
                    "an endpoint sent what another found malformed");
    return {totals, oracle_.breach(), world_.log()};
  }

 private:
  void Open() {
    world_.SetJobFaults(FormatFaults(scenario_.faults));
    for (size_t host = 0; host < setup_.hosts; ++host) {
      std::vector<std::string> addresses;
      for (size_t rail = 0; rail < setup_.rails; ++rail) {
        addresses.push_back(AddressOf(setup_, host, rail));
        if (host == 0 && setup_.forget != 0)
          world_.network().site().Protect(LocatorOf(addresses.back()),
                                          {Duration(setup_.forget), setup_.nat != 0});
      }
      domains_.push_back(world_.AddHost(addresses));
      current_.push_back(&actors_.emplace_back(stage_, domains_[host], host, false));
    }
    world_.SetObserver({.polled = [this](size_t host) { current_[host]->Reap(); },
                        .killed =
                            [this](size_t host) {
                              for (Life& life : ledger_.lives) {
                                if (life.host == host) life.ended = life.killed = true;
                              }
                            }});
  }

  // A paused host's steps wait for it.
  void TakeSteps() {
    std::multimap<Time, const Step*> agenda;
    const Time start = world_.now();
    for (const Step& step : scenario_.steps) agenda.emplace(start + Duration(step.at), &step);
    while (!agenda.empty() && !oracle_.breach()) {
      auto next = agenda.extract(agenda.begin());
      if (next.key() > world_.now()) world_.RunFor(next.key() - world_.now());
      const Step& step = *next.mapped();
      if (step.befalls()) {
        Befall(step);
      } else if (next.key() = world_.paused_until(step.host); next.key() > world_.now()) {
        agenda.insert(std::move(next));
      } else if (step.verb == Verb::kRestart) {
        Restart(step);
      } else {
        current_[step.host]->Do(step);
      }
      if (agenda.size() % kStepsBetweenChecks == 0) CheckMemory();
    }
    world_.RunFor(scenario_.calm() - std::min(scenario_.calm(), world_.elapsed()) +
                  100 * scenario_.latency());
  }

  void Befall(const Step& step) {
    if (step.verb == Verb::kReroute)
      return world_.network().Reroute(Duration(setup_.latency + step.delay));
    if (step.verb == Verb::kImpair) {
      const SpineTrouble trouble{static_cast<double>(step.loss) / 100, step.megabits * 1'000'000,
                                 Duration(step.delay)};
      return world_.network().fabric().Impair(step.which, trouble,
                                              world_.now() + Duration(step.wait));
    }
    if (step.verb == Verb::kReject) {
      for (size_t rail = 0; rail < setup_.rails; ++rail) {
        world_.network().site().Reject(LocatorOf(AddressOf(setup_, step.host, rail)),
                                       world_.now() + Duration(step.wait));
      }
      return;
    }
    for (size_t host = 0; host < setup_.hosts; ++host) {
      if (host != step.host && LeavesPublishedAddresses(scenario_, step.host) &&
          !current_[step.host]->HasHeard(current_[host]->life()))
        ledger_.removals.insert(std::minmax<size_t>(host, step.host));
    }
    world_.Readdress(
        step.host, step.rail,
        step.verb == Verb::kPlug ? AddressOf(setup_, step.host, step.rail, step.address) : "");
    unplugged_[step.host].set(step.rail, step.verb == Verb::kUnplug);
  }

  // A program could not start on a host with no address.
  void Restart(const Step& step) {
    if (unplugged_[step.host].any()) return;
    if (!current_[step.host]->life().ended) world_.Kill(step.host);
    world_.RunFor({});
    current_[step.host]->ReapAll();
    current_[step.host] =
        &actors_.emplace_back(stage_, domains_[step.host], step.host, step.foreign != 0);
  }

  bool Has(Verb verb) const { return std::ranges::count(scenario_.steps, verb, &Step::verb) > 0; }

  void ReapAll() {
    for (Actor* actor : current_) actor->ReapAll();
  }

  void AwaitAll() {
    const Time give_up = world_.now() + Duration(setup_.timeout) + kPatience;
    for (Duration step = 100us; !oracle_.breach(); step += step / 2) {
      ReapAll();
      CheckProportion();
      const std::optional<std::string> awaited = oracle_.Awaited();
      if (!awaited) return;
      oracle_.Require(world_.now() < give_up, "progress", *awaited);
      world_.RunFor(step);
    }
  }

  // A paused program cannot say what it has received.
  void CheckMemory() {
    for (size_t host = 0; host < current_.size(); ++host) {
      if (world_.paused_until(host) > world_.now()) return;
    }
    ReapAll();
    oracle_.CheckMemory();
  }

  void CheckProportion() {
    // The closes at the end of the run are no disturbance.
    if (!closing_) disturbed_ = !oracle_.undisturbed();
    uint64_t sent = 0;
    for (const Actor& actor : actors_) sent += actor.BytesSent();
    const Budget budget = BudgetOf(scenario_, ledger_, world_.elapsed(), disturbed_);
    oracle_.Require(sent <= budget.total(), "proportion",
                    absl::StrCat(sent, " bytes were sent to deliver ", budget.payload,
                                 ", where at most ", budget.total(), " may be"));
  }

  void Drain() {
    CheckMemory();
    std::set<Context> contexts{0};
    for (const Message& message : ledger_.messages) contexts.insert(message.options.context);
    for (Actor* actor : current_) actor->Drain({contexts.begin(), contexts.end()});
    AwaitAll();
    // The oracle awaits no message that a dropped receive could have taken. The others among those
    // may still be at their senders, and a close would abandon them.
    for (bool coming = Has(Verb::kDrop); coming && !oracle_.breach();) {
      const uint64_t before = oracle_.delivered();
      world_.RunFor(1s + 10 * scenario_.latency());
      AwaitAll();
      coming = oracle_.delivered() != before;
    }
    for (Actor* actor : current_) actor->CancelReceives();
    oracle_.OnAllCancelled();
    AwaitAll();
  }

  // Keeps a connection busy for the time that a healed rail may take to return, and then loads it.
  void CheckRailsReturn() {
    const bool rails_struck =
        std::any_of(scenario_.faults.begin(), scenario_.faults.end(),
                    [](const FaultRule& rule) { return !rule.rails.empty(); });
    // From the network, encrypted data cannot be told from a probe.
    if (setup_.rails < 2 || setup_.hosts < 2 || setup_.encrypt != 0 || setup_.shared_memory != 0 ||
        !rails_struck || scenario_.has_lasting_faults() || scenario_.is_untidy() ||
        !oracle_.undisturbed())
      return;
    const Time paused_until = world_.paused_until(0);
    const Duration round_trip = 2 * scenario_.latency();
    for (Duration busy{}; busy < 3s + 40 * round_trip; busy += 100ms) {
      current_[0]->Do({.peer = 1, .size = 2000, .form = Step::kTried});
      world_.RunFor(100ms);
    }
    std::vector<Locator> unused = current_[1]->address().locators;
    world_.network().SetFilter([&](const Network::Datagram& datagram) {
      if (!unused.empty() && (KindsOf(datagram.bytes) & kBulkKind) != 0)
        std::erase_if(unused,
                      [&](const Locator& one) { return SameHostAddress(one, datagram.to); });
      return true;
    });
    current_[0]->Do({.peer = 1, .size = unused.size() * 400'000});
    AwaitAll();
    world_.network().SetFilter(nullptr);
    // These very messages can trigger a pause.
    if (unused.empty() || !oracle_.undisturbed() || world_.paused_until(0) != paused_until) return;
    oracle_.Require(
        false, "rails",
        "the rail to " + unused.front().ToString() + " carries no data, though it has healed");
  }

  // How long a message from host 0 to host 1 takes, which is received once it has been announced.
  Duration TimeToSend(uint64_t size) {
    const Time began = world_.now();
    const uint64_t before = oracle_.delivered();
    current_[0]->Do({.peer = 1, .size = size});
    static_cast<void>(world_.RunUntil([&] { return oracle_.delivered() > before; }, kPatience));
    const Duration took = world_.now() - began;
    AwaitAll();
    return took;
  }

  void CheckThroughput() {
    if (setup_.measure == 0 || setup_.hosts < 2 || scenario_.has_lasting_faults() ||
        scenario_.is_untidy() || !oracle_.undisturbed() ||
        std::ranges::any_of(scenario_.faults, &FaultRule::on_process))
      return;
    const ThroughputTest test = ThroughputTestFor(scenario_, world_.network().options().latency);
    TimeToSend(test.warm_up);
    const Duration took = TimeToSend(test.size);
    oracle_.Require(took <= test.allowed, "throughput",
                    absl::StrCat(test.size, " bytes took ", FormatDuration(took),
                                 " after the faults had healed, where ",
                                 FormatDuration(test.allowed), " is allowed"));
  }

  void CheckQuiet() {
    if (Has(Verb::kWatch) || !oracle_.undisturbed()) return;
    bool quiet = false;
    for (const Time give_up = world_.now() + kPatience; !quiet && world_.now() < give_up;) {
      const uint64_t before = world_.network().digest();
      size_t keep_alives = 0;
      size_t others = 0;
      world_.network().SetFilter([&](const Network::Datagram& datagram) {
        ++(wire::LooksRedundant(datagram.bytes) ? keep_alives : others);
        return true;
      });
      world_.RunFor(2s);
      world_.network().SetFilter(nullptr);
      // One that NAT gives a new port draws a challenge and its ack.
      quiet = scenario_.is_untidy() ? others <= 2 * setup_.nat * keep_alives
                                    : world_.network().digest() == before;
    }
    oracle_.Require(quiet || !oracle_.undisturbed(), "quiet", "idle endpoints keep sending");
  }

  void Close() {
    oracle_.CheckDeliveries();
    CheckProportion();
    closing_ = true;
    const bool undisturbed = oracle_.undisturbed();
    for (Actor* actor : current_) {
      const Status closed = actor->Close(Duration(setup_.timeout));
      oracle_.Require(closed.ok() || !undisturbed, "false alarm",
                      "a close failed: " + closed.message());
    }
    oracle_.CheckAll();
    for (Actor& actor : actors_) actor.Reap();
    rma_oracle_.CheckAll();
    CheckProportion();
  }

  const Scenario& scenario_;
  const Setup& setup_;
  World world_{setup_.seed, NetworkOf(scenario_)};
  Ledger ledger_;
  Oracle oracle_{scenario_, ledger_};
  RmaOracle rma_oracle_{oracle_, ledger_};
  std::vector<Domain> domains_;
  const Actor::Stage stage_{
      setup_,
      world_,
      ledger_,
      oracle_,
      rma_oracle_,
      domains_,
      [this](size_t host) -> const Actor& { return *current_[host]; },
      std::ranges::any_of(scenario_.steps, [](const Step& step) { return step.alias > 0; })};
  std::deque<Actor> actors_;
  std::vector<Actor*> current_;
  std::map<size_t, std::bitset<8>> unplugged_;  // By host, and then by rail.
  bool closing_ = false;
  bool disturbed_ = false;
};

}  // namespace

void Totals::Add(const Totals& other) {
  delivered += other.delivered;
  simulated += other.simulated;
  fired |= other.fired;
  digest = Mix(digest, other.digest);
  AddCounters(other.counters, counters);
}

Outcome Play(const Scenario& scenario, const std::function<void(World&)>& prepare) {
  return Player(scenario).Run(prepare);
}

}  // namespace holdfast::sim
