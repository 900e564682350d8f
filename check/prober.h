#ifndef HOLDFAST_CHECK_PROBER_H_
#define HOLDFAST_CHECK_PROBER_H_

#include <algorithm>
#include <array>
#include <bitset>
#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <vector>

#include "check/messages.h"
#include "holdfast/transport.h"

namespace holdfast::check {

// One host's part in a check. It reads no clock.
//
// First each flow sends short bursts, too thinly to fill any queue, so that whatever is lost is the
// link's doing. Then it sends a few long trains. The slowest link on the way spreads a train out,
// which the kernel's times of arrival show however busy the hosts are.
class Prober {
 public:
  static constexpr uint16_t kBursts = 128;
  static constexpr uint16_t kBurstLength = 8;
  static constexpr uint16_t kRoutes = 8;

  // The flows' ports index the transports. `token` tells this check's packets from all others.
  Prober(std::vector<std::shared_ptr<Transport>> transports, std::span<const Flow> flows,
         uint64_t token, Time now);

  // Receives, and sends what is due. Returns when to call it again, unless a transport is readable
  // sooner; or kNever, once it is done.
  Time Poll(Time now);
  bool has_sent_all() const { return DueTime(next_step_) == kNever; }
  // It listens until it is told so, since another host may have begun late.
  void OnAllHaveSent(Time now) { all_sent_ = std::min(all_sent_, now); }
  // `checksum_drops` says for each transport how many of its overflows were really UDP's checksum.
  std::vector<Measurement> Results(std::span<const uint64_t> checksum_drops) const;

 private:
  static constexpr uint16_t kTrains = 6;

  enum class Kind : uint16_t { kSmall, kFullSize, kTrain };
  struct Header {
    uint64_t token;
    uint32_t flow;
    Kind kind;
    uint16_t number;  // Counted through all the flow's bursts, or all its trains.
  };
  struct Outgoing {
    Flow flow;
    Locator to;
  };
  // The arrivals of a train's later packets.
  struct Spread {
    Time first = kNever;
    Time last;
    uint64_t packets = 0;
    uint64_t before_last = 0;  // Those that came before `last`.
  };
  struct Incoming {
    Flow flow;
    std::bitset<size_t{kBursts} * kBurstLength> arrived{};
    uint64_t damaged = 0;
    bool full_size = false;
    std::array<Spread, kTrains> trains{};
  };

  Time DueTime(size_t step) const;
  void SendStep(size_t step, Time now);
  void Send(const Outgoing& outgoing, Header first, size_t count, size_t size, uint8_t outlet,
            Time now);
  void OnDatagram(std::span<const std::byte> datagram, Time arrived);
  static Measurement Measure(const Incoming& incoming);

  std::vector<std::shared_ptr<Transport>> transports_;
  uint64_t token_;
  Time began_;
  Duration stagger_{};  // So that the hosts do not all send at once.
  Time last_active_;
  Time all_sent_ = kNever;
  size_t next_step_ = 0;
  std::vector<Outgoing> outgoing_;
  std::map<uint32_t, Incoming> incoming_;
  std::vector<uint64_t> overflows_;  // Of each transport, before the trains.
  std::vector<std::byte> bytes_;
};

}  // namespace holdfast::check

#endif  // HOLDFAST_CHECK_PROBER_H_
