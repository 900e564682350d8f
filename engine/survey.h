#ifndef HOLDFAST_ENGINE_SURVEY_H_
#define HOLDFAST_ENGINE_SURVEY_H_

#include <cstdint>
#include <string>
#include <vector>

#include "engine/parts.h"
#include "holdfast/links.h"

namespace holdfast {

// An operation that has not ended.
struct PendingOperation {
  OperationId id{};
  const char* kind = "";
  const Peer* peer = nullptr;  // Null for a receive from anyone.
  Context context = 0;
  Tag tag = 0;
  uint64_t size = 0;
  const char* held_back_by = nullptr;  // The peer's limit that it waits at.
};

// Reads an engine's state for statistics, and changes nothing. Each call walks all peers, and what
// it returns is valid until the engine is next called.
class Survey {
 public:
  explicit Survey(const EngineParts& parts) : parts_(parts) {}

  std::vector<LinkStatistics> Links(Time now) const;
  // The oldest send and one-sided operation of each peer, and the oldest few receives.
  std::vector<PendingOperation> Pending() const;
  // In words, such as "peer ... to take a message of 8 bytes with tag 0x7". Empty if nothing is.
  std::string AwaitedByClose() const;
  // What the peers that are no longer known had counted, by interface.
  const std::vector<LinkCounters>& forgotten() const { return parts_.peers.forgotten(); }
  // One more than the highest rank of any peer.
  uint32_t RanksKnown() const;
  const Address& AddressOf(PeerId peer) const { return parts_.peers.Find(peer)->address; }
  const Ring<EventLog::RailChange>& rail_changes() const { return parts_.log.rail_changes(); }

 private:
  const EngineParts& parts_;
};

}  // namespace holdfast

#endif  // HOLDFAST_ENGINE_SURVEY_H_
