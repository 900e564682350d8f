// For testing programs in virtual time. With Bazel, depend on //holdfast:simulation.

#ifndef HOLDFAST_SIMULATION_H_
#define HOLDFAST_SIMULATION_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "holdfast/domain.h"

namespace holdfast {

namespace sim {
class World;
}

struct SimulationOptions {
  uint64_t seed = 1;
  // Rules for every endpoint, in the language of docs/faults.md. A host's number is its rank, and
  // times run from the start of the simulation.
  std::string faults{};
  Duration latency = std::chrono::microseconds(10);  // One way.
  uint64_t bits_per_second = 10'000'000'000;         // Of each link.

  // Of each switch port. A queue drops what does not fit; and if `mark_bytes` is not 0, it sets
  // ECN's mark on what finds more than that waiting.
  size_t queue_bytes = size_t{4} << 20;
  size_t mark_bytes = 0;
  // If not 0, a policer drops what goes to any one host faster than this, beyond a burst of 64 KiB.
  uint64_t policed_bits_per_second = 0;
  Duration time_per_datagram{};  // That a host's processor takes to receive one.

  // With any spines, the hosts are under leaf switches, which hash each flow onto one spine.
  size_t spines = 0;
  size_t hosts_per_leaf = 1;
  uint64_t spine_bits_per_second = 0;  // Between a leaf and a spine. 0 is as `bits_per_second`.
};

// What is wrong with a spine. The default is nothing.
struct SpineTrouble {
  double loss = 0;               // From 0 to 1, at which it is cut.
  uint64_t bits_per_second = 0;  // If not 0, the rate of its links.
  Duration delay{};              // Added to the way through it.
};

// A datagram that is leaving its host, after the fault rules have had their say.
struct SimulatedDatagram {
  // Whether it holds a frame of this kind. The names are those of `kind` in docs/faults.md, such as
  // "data" or "ack". One that is encrypted holds none that can be told.
  bool Holds(std::string_view kind) const;

  size_t from = 0;  // The numbers of the two hosts; SIZE_MAX for an address that none has.
  size_t to = 0;
  std::span<const std::byte> bytes;
};

// What becomes of one datagram. The default is to deliver it.
struct Fate {
  static Fate Drop() { return {.copies = 0}; }
  static Fate Repeat() { return {.copies = 2}; }
  static Fate Delay(Duration time) { return {.delay = time}; }
  static Fate Cut(size_t size) { return {.cut_to = size}; }
  static Fate Damage(size_t bit) { return {.flipped_bit = bit}; }

  uint8_t copies = 1;
  Duration delay{};  // Of the last copy. It is taken as from 0 to an hour.
  // Beyond the datagram's end, these two do nothing.
  std::optional<size_t> cut_to{};
  std::optional<size_t> flipped_bit{};
};

using Fates = std::function<Fate(const SimulatedDatagram& datagram)>;

// Lets a fuzzer's input decide: each byte is the fate of one datagram, and once they run out all
// are delivered. The bytes are copied. docs/fuzzing.md says what each means.
Fates FatesFrom(const uint8_t* data, size_t size);

// Hosts on a simulated network and clock. Their domains and endpoints are the ones that production
// uses, and equal options and calls give an equal run, packet for packet.
//
// Time passes only in calls that block, here or on an endpoint, so a loop that polls must call
// RunFor(). It must outlive all that is opened in it, and only its programs may use it from other
// threads.
class Simulation {
 public:
  static Result<Simulation> Open(const SimulationOptions& options = {});

  // Hosts are numbered from 0. Host n is named "hostn", and its interface "railr" has the address
  // 10.r.0.(n+1). A number of rails outside 1 to Address::kMaxLocators is taken as the nearest.
  Domain AddHost(size_t rails = 1);

  // Runs a program that may block, such as one rank of a job. Programs and the caller take turns,
  // so they need no locks; but only one at a time may block in any one host. It must not throw.
  // The seed decides the order of programs that are ready at one moment.
  // Call Join() before anything that a program uses is destroyed.
  void Spawn(std::function<void()> program);
  // Runs until every program has returned. If `limit` passes first, it kills the hosts that they
  // are using, so that their calls fail and they can return, and fails with kTimedOut.
  //
  // A program that goes on regardless, after that or after any kill of its host, is unwound by an
  // exception of no standard type, which it must let pass.
  Status Join(Duration limit = std::chrono::hours(1));

  // Within a program, this is time spent computing.
  void RunFor(Duration duration);
  Duration elapsed() const;

  // The host's endpoints vanish without a word, and calls on them fail. It may open others.
  Status Kill(size_t host);
  Status Pause(size_t host, Duration duration);

  // Replaces the rules of the options, or of the last call; "" lifts them. Times and counts in the
  // new ones run from now, as do those of an endpoint's own rules.
  Status SetFaults(const std::string& faults);
  // `fates` is shown every datagram from now on. It must not call the simulation or its endpoints.
  // An empty one ends that.
  void SetFates(Fates fates);

  // It lasts until the next call for that spine.
  Status Impair(size_t spine, const SpineTrouble& trouble);
  // Routes change: each flow is hashed afresh, and the latency becomes this.
  Status Reroute(Duration latency);

  // Those of the present rules that have not fired so far, in any endpoint.
  std::vector<std::string> RulesThatNeverFired() const;
  // What the hosts have logged.
  const std::vector<std::string>& log() const;
  // Of every datagram and its time, those of custom transports too: equal digests mean equal runs.
  uint64_t digest() const;

 private:
  explicit Simulation(std::shared_ptr<sim::World> world) : world_(std::move(world)) {}

  std::shared_ptr<sim::World> world_;
};

}  // namespace holdfast

#endif  // HOLDFAST_SIMULATION_H_
