// The record that the oracle judges. It holds only what programs can know through the public API.

#ifndef HOLDFAST_SIM_CAMPAIGN_LEDGER_H_
#define HOLDFAST_SIM_CAMPAIGN_LEDGER_H_

#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <utility>
#include <vector>

#include "holdfast/message.h"
#include "holdfast/region.h"
#include "holdfast/remote.h"
#include "holdfast/time.h"
#include "sim/campaign/scenario.h"

namespace holdfast::sim {

using Buffer = std::vector<std::byte>;

// One endpoint, from its opening until it closes or is killed.
struct Life {
  size_t host = 0;
  uint64_t incarnation = 0;
  bool foreign = false;  // Of another job.
  bool ended = false;
  bool killed = false;
  bool closed_cleanly = false;
  std::set<Context> released;
};

// The other end, as a program named it. An alias names a host, and no one life.
struct Addressee {
  PeerId id = kAnyPeer;
  size_t host = 0;
  const Life* life = nullptr;
};

struct Operation {
  enum class State : uint8_t {
    kOutstanding,
    kRefused,  // It could not start.
    kCompleted,
    kDropped,  // Its request was destroyed, so its end is unknown.
  };

  virtual ~Operation() = default;

  Life* life = nullptr;
  Addressee peer;
  uint64_t serial = 0;  // Rises with each operation of its kind, from 1.
  Time posted;
  State state = State::kOutstanding;
  bool cancelled = false;
  Buffer buffer;
};

struct Receipt;

// Its serial decides its bytes, and travels as its immediate data or in the upper half of its tag.
struct Message : Operation {
  SendOptions options;
  uint64_t size = 0;

  StatusCode outcome = StatusCode::kOk;
  bool may_have_arrived = true;
  Time completed;

  const Receipt* taker = nullptr;
  PeerId seen_from{};         // The sender, as the taker knew it.
  uint64_t offset = 0;        // In the taker's buffer.
  bool payload_lost = false;  // The taker got only its header.
};

// A receive of any kind, a claim or a probe.
struct Receipt : Operation {
  Selector selector;
  bool many = false;
  Message* claimed = nullptr;  // Set if it receives through a claim.
};

// A put, a get, a fetch-and-add or a flush. A put or a get has a region of its own.
struct RmaOperation : Operation {
  Verb verb = Verb::kPut;
  uint64_t size = 0;
  bool flawed = false;
  bool announces = false;  // It has immediate data.
  uint64_t fence = 0;      // It follows those with lower serials.
  // It may follow these too: a fence through an alias holds for the peer once the two have merged.
  uint64_t fence_by_any_name = 0;
  bool succeeded = false;
  bool may_have_effect = true;
  uint64_t ticket = 0;
  int announcements = 0;
  Buffer memory;
  std::optional<Region> region;
  bool revoked = false;
};

// What every fetch-and-add to one host adds 1 to a prefix of.
struct Tallies {
  std::vector<uint64_t> counts = std::vector<uint64_t>(kMaxAtomicBytes / sizeof(uint64_t));
  std::optional<Region> region;
};

// All that the programs of one run did and saw. Records never move.
struct Ledger {
  std::deque<Life> lives;
  std::deque<Message> messages;
  std::deque<Receipt> receipts;
  std::deque<RmaOperation> rma_operations;
  std::map<size_t, Tallies> tallies;             // By host.
  std::set<std::pair<size_t, size_t>> removals;  // Of hosts, the lower first.
};

}  // namespace holdfast::sim

#endif  // HOLDFAST_SIM_CAMPAIGN_LEDGER_H_
