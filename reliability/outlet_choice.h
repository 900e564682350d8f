#ifndef HOLDFAST_RELIABILITY_OUTLET_CHOICE_H_
#define HOLDFAST_RELIABILITY_OUTLET_CHOICE_H_

#include <chrono>
#include <cstdint>

#include "holdfast/time.h"

namespace holdfast {

// Which of a port's outlets one rail sends from. Switches and bonds hash a flow onto a path by its
// ports, so a rail that has fallen silent tries each outlet in turn, and keeps the one at which an
// ack arrives. It tries outlet 0 again now and then, since acks ride on data only there.
class OutletChoice {
 public:
  explicit OutletChoice(uint8_t outlets) : outlets_(outlets) {}

  uint8_t current() const { return current_; }

  // For one probe.
  uint8_t TryAnother() {
    searching_ = true;
    return tried_ = static_cast<uint8_t>((tried_ + 1) % outlets_);
  }
  // Whether to send a ping from outlet 0 now.
  bool TryHome(Time now) {
    if (current_ == 0 || now < next_try_home_) return false;
    next_try_home_ = now + kHomeInterval;
    return true;
  }

  // For acks to a peer that has taken a detour. While it searches, its trouble may be that our acks
  // are lost, so each new outlet of its is answered from another of ours, and every other one from
  // 0.
  uint8_t for_detour() const {
    return peer_tries_ % 2 == 1 || outlets_ == 1
               ? 0
               : static_cast<uint8_t>(1 + peer_tries_ / 2 % (outlets_ - 1));
  }
  void OnPeerTriedAnother() { ++peer_tries_; }

  void OnAck(uint8_t arrived_at) {
    if (searching_ || arrived_at == 0) tried_ = current_ = arrived_at;
    searching_ = false;
  }

 private:
  static constexpr Duration kHomeInterval = std::chrono::milliseconds(250);

  uint8_t outlets_;
  uint8_t current_ = 0;
  uint8_t tried_ = 0;
  uint8_t peer_tries_ = 0;
  bool searching_ = false;
  Time next_try_home_;
};

}  // namespace holdfast

#endif  // HOLDFAST_RELIABILITY_OUTLET_CHOICE_H_
