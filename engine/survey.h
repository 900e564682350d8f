#ifndef HOLDFAST_ENGINE_SURVEY_H_
#define HOLDFAST_ENGINE_SURVEY_H_

#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "connection/connection_table.h"
#include "connection/event_log.h"
#include "holdfast/links.h"
#include "messaging/mailbox.h"
#include "messaging/sender.h"
#include "onesided/rma_initiator.h"

namespace holdfast {

// An operation that has not ended.
struct PendingOperation {
  OperationId id{};
  const char* kind = "";
  const Connection* connection = nullptr;  // Null for a receive from anyone.
  Context context = 0;
  Tag tag = 0;
  uint64_t size = 0;
  const char* held_back_by = nullptr;  // The peer's limit that it waits at.
};

// Reads an engine's state for statistics, and changes nothing. Each call walks all connections, and
// what it returns is valid until the engine is next called.
class Survey {
 public:
  Survey(const ConnectionTable& connections, const Sender& sender, const Mailbox& mailbox,
         const RmaInitiator& initiator, const EventLog& log)
      : connections_(connections),
        sender_(sender),
        mailbox_(mailbox),
        initiator_(initiator),
        log_(log) {}

  // Those that have not closed or merged.
  std::vector<PeerId> Peers() const;
  const Address& AddressOf(PeerId peer) const { return connections_.Find(peer)->address(); }
  // One more than the highest rank of any peer.
  uint32_t RanksKnown() const;

  std::vector<LinkStatistics> Links(Time now) const;
  // What the peers that are no longer known had counted, by interface.
  const std::vector<LinkCounters>& forgotten() const { return connections_.forgotten(); }
  const Ring<EventLog::RailChange>& rail_changes() const { return log_.rail_changes(); }

  // The oldest send and one-sided operation of each peer, and the oldest few receives.
  std::vector<PendingOperation> Pending() const;
  // In words, such as "peer ... to take a message of 8 bytes with tag 0x7". Empty if nothing is.
  std::string AwaitedByClose() const;
  // Whether every active connection waits for its peer's program to receive, and not for the
  // network, and that peer is one of those chosen.
  bool AwaitsOnlyPrograms(absl::FunctionRef<bool(const Address&)> chosen) const;

 private:
  const ConnectionTable& connections_;
  const Sender& sender_;
  const Mailbox& mailbox_;
  const RmaInitiator& initiator_;
  const EventLog& log_;
};

}  // namespace holdfast

#endif  // HOLDFAST_ENGINE_SURVEY_H_
