#ifndef HOLDFAST_SIM_CAMPAIGN_SCENARIO_H_
#define HOLDFAST_SIM_CAMPAIGN_SCENARIO_H_

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "faults/rule.h"
#include "holdfast/limits.h"
#include "holdfast/status.h"

namespace holdfast::sim {

enum class Verb : uint8_t {
  kSend,
  kReceive,
  kReceiveMany,
  kClaim,
  kProbe,
  kCancel,
  kDrop,
  kRelease,
  kWatch,
  kRemove,
  kClose,
  kRestart,
  kPut,
  kGet,
  kAdd,
  kFence,
  kFlush,
  kDeregister,
  // These befall the network or the host, and are not its program's doing.
  kImpair,
  kReroute,
  kReject,
  kUnplug,
  kPlug,
};

// One thing that one host's program does. Any list of steps is a valid workload, so that any can
// be left out. Every field is a number, and times are in nanoseconds.
struct Step {
  static constexpr uint64_t kAnyone = 1000;
  enum Form : uint64_t { kPosted, kRequested, kCopied, kTried };
  enum Flaw : uint64_t { kSound, kWrongKey, kOutOfBounds, kForbidden };

  bool befalls() const { return verb >= Verb::kImpair; }
  bool moves() const { return verb == Verb::kUnplug || verb == Verb::kPlug; }
  friend bool operator==(const Step&, const Step&) = default;

  Verb verb = Verb::kSend;
  uint64_t at = 0;
  uint64_t host = 0;
  uint64_t peer = kAnyone;
  uint64_t alias = 0;  // If n, the peer is named by the host and port of its nth rail.
  uint64_t context = 0;
  uint64_t tag = 0;
  uint64_t ignore = 0;
  uint64_t exact = 0;  // If 1, a receive heeds the upper half of the tag too.
  uint64_t size = 0;
  uint64_t parts = 1;
  uint64_t level = 0;
  uint64_t form = kPosted;
  uint64_t bare = 0;  // If 1, a send or a put has no immediate data.
  uint64_t count = 1;
  uint64_t which = 0;      // Of the outstanding operations, from the newest; or of the spines.
  uint64_t wait = 0;       // For a close; or how long a firewall rejects, or a spine is impaired.
  uint64_t foreign = 0;    // If 1, a restart joins another job.
  uint64_t flaw = kSound;  // Of a put or a get.
  uint64_t rail = 0;       // That loses its address, or gets one.
  uint64_t address = 0;    // Which one it gets. 0 is its first.
  // Of a spine that is impaired: as in SpineTrouble, with the loss as a percentage.
  uint64_t loss = 0;
  uint64_t megabits = 0;
  uint64_t delay = 0;  // Or what new routes add to the setup's latency.
};

struct Setup {
  friend bool operator==(const Setup&, const Setup&) = default;

  uint64_t seed = 0;
  uint64_t hosts = 2;
  uint64_t rails = 1;
  uint64_t one_subnet = 0;
  uint64_t latency = 10'000;
  uint64_t megabits = 10'000;
  uint64_t queue = 4 << 20;
  uint64_t datagram = 1472;
  uint64_t buffer = 4 << 20;
  uint64_t hide_sources = 0;
  uint64_t hide_refusals = 0;
  // If 1, the hosts share memory. If 2, they know so from each other's addresses.
  uint64_t shared_memory = 0;
  uint64_t busy = 0;  // A percentage.
  uint64_t timeout = 60'000'000'000;
  uint64_t operations = Limits().operations;
  uint64_t send_bytes = Limits().send_bytes;
  uint64_t unexpected_bytes = Limits().unexpected_bytes;
  uint64_t unexpected_messages = Limits().unexpected_messages;
  uint64_t peers = Limits().peers;
  uint64_t secret = 0;   // If 1, the hosts share one.
  uint64_t encrypt = 0;  // If n, every nth host asks for encryption.
  uint64_t distrust_icmp = 0;
  uint64_t forget = 0;  // If not 0, host 0 is behind a firewall that forgets a flow idle this long.
  uint64_t nat = 0;     // If 1, a flow that it learns anew gets another port.
  // As in SimulationOptions.
  uint64_t mark = 0;
  uint64_t policed_megabits = 0;
  uint64_t per_datagram = 0;
  uint64_t spines = 0;
  uint64_t leaf_hosts = 1;
  uint64_t spine_megabits = 0;
  uint64_t measure = 0;  // If 1, throughput is judged once all is calm.
};

// All that decides a simulated run. docs/simulation.md has its file format.
struct Scenario {
  static constexpr size_t kMaxFileSize = 1 << 20;

  static Result<Scenario> Parse(std::string_view text);
  std::string Format() const;
  // Whether it is within the limits on what one run may ask for.
  Status CheckSize() const;

  // When the steps are over, and so is every fault that ever will be.
  Duration calm() const;
  bool has_lasting_faults() const;
  // The longest that it ever is.
  Duration latency() const;
  // Whether a firewall forgets or rejects, or an address changes.
  bool is_untidy() const;

  friend bool operator==(const Scenario&, const Scenario&) = default;

  Setup setup;
  FaultRules faults;
  std::vector<Step> steps;  // In order of time.
};

// How one number is written, read and shrunk.
template <typename Record>
struct Field {
  const char* name;
  uint64_t Record::*member;
  uint64_t least;
  uint64_t most;
  bool is_time = false;
  std::span<const char* const> words;  // If there are any, they stand for 0, 1 and so on.
};

std::span<const Field<Setup>> SetupFields();
std::span<const Field<Step>> StepFields();

}  // namespace holdfast::sim

#endif  // HOLDFAST_SIM_CAMPAIGN_SCENARIO_H_
