#ifndef HOLDFAST_ENGINE_EVENT_LOG_H_
#define HOLDFAST_ENGINE_EVENT_LOG_H_

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/rate_limit.h"
#include "base/ring.h"
#include "engine/peer.h"
#include "engine/peer_table.h"
#include "reliability/handshake.h"
#include "reliability/rail_set.h"

namespace holdfast {

// Puts trouble into words. A failing port troubles every peer at once, so each kind of line about a
// port has its own rate limit, and cannot crowd out the others. Its owner takes the lines away.
class EventLog {
 public:
  struct RailChange {
    Time time;
    RailEvent::Kind kind = RailEvent::Kind::kLeft;
    uint8_t port = 0;
    std::string peer_host;
    size_t datagram_size = 0;
  };

  struct Line {
    std::string text;
    bool reports_loss = false;  // It must not be left out.
  };

  EventLog(const Identity& self, const PeerTable& peers)
      : self_(self), peers_(peers), limits_(self.ports.size()) {}

  bool pending() const { return !lines_.empty() || (any_loss() && losses_wait_until_ == Time()); }
  std::vector<Line> Take(Time now);
  // When OnTime() will make a line pending.
  Time deadline() const { return any_loss() ? losses_wait_until_ : kNever; }
  void OnTime(Time now) {
    if (now >= losses_wait_until_) losses_wait_until_ = {};
  }
  // The latest kMaxChanges, whether they were logged or not.
  const Ring<RailChange>& rail_changes() const { return rail_changes_; }

  void OnRail(const Peer& peer, const RailEvent& event, Time now);
  // `sender` is null if the transport cannot tell.
  void OnDamage(const Peer* sender, const Route& from, Time now);
  void OnSilence(const Peer& peer, const std::string& what, Time now);
  void OnHeardAgain(const Peer& peer, Time now);
  void OnHeldBack(const Peer& peer, const char* limit, Time now);
  void OnQueueFull(const Peer& peer, Time now);
  void OnEnded(const Peer& peer) { lines_.push_back({peer.fate.message()}); }

  // Every message that is given up is counted in some line. One line a second sums them up, and
  // describes the first.
  void OnSendGivenUp(const MessageInfo& message, std::string_view cause);
  void OnArrivalGivenUp(const MessageInfo& message, std::string_view cause);
  // For the close, after which there is no later line. `failure` is that of a one-sided operation.
  void Conclude(const Status& failure);

 private:
  static constexpr size_t kMaxChanges = 64;
  static constexpr int kBurst = 4;
  static constexpr Duration kInterval = std::chrono::seconds(10);

  struct Topic {
    RateLimit limit{kBurst, kInterval};
    uint64_t left_out = 0;
  };
  struct PortTopics {
    std::array<Topic, 3> rail;  // By RailEvent::Kind.
    Topic damage{{1, std::chrono::minutes(1)}};
  };

  struct Losses {
    uint64_t count = 0;
    std::string first;
  };

  bool any_loss() const { return sends_.count + arrivals_.count > 0; }
  void Count(Losses& losses, const char* direction, const MessageInfo& message,
             std::string_view cause);
  void ReportLosses();
  void Add(Topic& topic, Time now, absl::FunctionRef<std::string()> line);
  std::string NameOf(uint8_t port) const;

  const Identity& self_;
  const PeerTable& peers_;
  std::vector<PortTopics> limits_;
  Topic silence_;
  Topic heard_again_;
  Topic held_back_;
  Losses sends_;
  Losses arrivals_;
  Time losses_wait_until_;
  std::vector<Line> lines_;
  Ring<RailChange> rail_changes_;
};

}  // namespace holdfast

#endif  // HOLDFAST_ENGINE_EVENT_LOG_H_
