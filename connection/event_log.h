#ifndef HOLDFAST_CONNECTION_EVENT_LOG_H_
#define HOLDFAST_CONNECTION_EVENT_LOG_H_

#include <array>
#include <chrono>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "base/rate_limit.h"
#include "base/ring.h"
#include "holdfast/status.h"
#include "holdfast/transport.h"
#include "reliability/rail_set.h"
#include "reliability/route.h"

namespace holdfast {

// Puts trouble into words. Its owner takes the lines away.
//
// A failing interface troubles every peer at once. So each kind of line about an interface has its
// own limit on its rate, and cannot crowd out the others.
class EventLog {
 public:
  // How long silence, or a wait at a limit, lasts before it is logged.
  static constexpr Duration kLongWait = std::chrono::seconds(8);

  struct RailChange {
    Time time;
    RailEvent::Kind kind = RailEvent::Kind::kDown;
    uint8_t interface = 0;
    std::string peer_host;
    size_t datagram_size = 0;
  };

  // The interfaces outlive the log.
  explicit EventLog(const OwnInterfaces& interfaces) : interfaces_(interfaces) {}

  bool pending() const { return !lines_.empty(); }
  std::vector<std::string> Take() { return std::exchange(lines_, {}); }
  // The latest kMaxChanges, whether they were logged or not.
  const Ring<RailChange>& rail_changes() const { return rail_changes_; }

  void OnRail(const Address& peer, const RailEvent& event, Time now);
  // `sender` is null if the transport cannot tell.
  void OnCorrupt(const Address* sender, const Route& from, Time now);
  void OnRefusedDialer(const Route& from, const std::string& why, Time now);
  void OnSilence(const Address& peer, absl::FunctionRef<std::string()> what, Time now);
  // A peer is silent, and the host's settings may be why. Their advice is given once.
  void OnStall();
  void OnHeardAgain(const Address& peer, Time now);
  void OnLost(const Status& ended) { lines_.push_back(ended.message()); }
  // `limit` is the peer's, by its name in Limits.
  void OnHeldBack(const Address& peer, const char* limit, Time now);
  void OnQueueFull(const Address& peer, Time now);

 private:
  static constexpr size_t kMaxChanges = 64;
  static constexpr int kBurst = 4;
  static constexpr Duration kInterval = std::chrono::seconds(10);

  struct Topic {
    RateLimit limit{kBurst, kInterval};
    uint64_t left_out = 0;
  };
  struct InterfaceTopics {
    std::array<Topic, 3> rail;  // By RailEvent::Kind.
    Topic corruption{{1, std::chrono::minutes(1)}};
  };

  void Add(Topic& topic, Time now, absl::FunctionRef<std::string()> line);
  std::string NameOf(uint8_t interface) const;

  const OwnInterfaces& interfaces_;
  std::array<InterfaceTopics, Address::kMaxLocators> topics_;
  bool advised_ = false;
  Topic refused_dialer_{{1, std::chrono::minutes(1)}};
  Topic silence_;
  Topic heard_again_;
  Topic held_back_;
  std::vector<std::string> lines_;
  Ring<RailChange> rail_changes_;
};

}  // namespace holdfast

#endif  // HOLDFAST_CONNECTION_EVENT_LOG_H_
