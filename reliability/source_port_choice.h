#ifndef HOLDFAST_RELIABILITY_SOURCE_PORT_CHOICE_H_
#define HOLDFAST_RELIABILITY_SOURCE_PORT_CHOICE_H_

#include <chrono>
#include <cstdint>
#include <utility>

#include "holdfast/time.h"

namespace holdfast {

// Which of an interface's source ports one rail sends from. Switches and bonds hash a flow onto a
// path by its ports, so a rail that has fallen silent tries each source port in turn, and keeps the
// one at which an ack arrives. It tries source port 0 again now and then, since acks ride on data
// only there.
class SourcePortChoice {
 public:
  explicit SourcePortChoice(uint8_t source_ports) : source_ports_(source_ports) {}

  uint8_t count() const { return source_ports_; }
  uint8_t current() const { return current_; }

  void BeginAt(uint8_t port) { Keep(port % source_ports_); }

  // For one probe.
  uint8_t TryAnother() {
    searching_ = true;
    return tried_ = static_cast<uint8_t>((tried_ + 1) % source_ports_);
  }
  // The search begins again, with the current port.
  void SearchAfresh() {
    tried_ = static_cast<uint8_t>((current_ + source_ports_ - 1) % source_ports_);
  }
  // Whether to send a ping from source port 0 now.
  bool TryMainPort(Time now) {
    if (current_ == 0) return false;
    if (next_try_of_main_ == kNever) next_try_of_main_ = now + kMainPortInterval;
    if (now < next_try_of_main_) return false;
    next_try_of_main_ = now + kMainPortInterval;
    return true;
  }

  // The source port for acks to a peer that is trying its alternate ports. The cause may be that
  // our acks are being lost. So our port changes whenever the peer's does, and is 0 every other
  // time.
  uint8_t for_acks_to_alternate() const {
    return peer_tries_ % 2 == 1 || source_ports_ == 1
               ? 0
               : static_cast<uint8_t>(1 + peer_tries_ / 2 % (source_ports_ - 1));
  }
  void OnPeerTriedAnother() { ++peer_tries_; }

  void OnAck(uint8_t arrived_at, Duration ack_delay) {
    const bool searched = std::exchange(searching_, false);
    if (searched || arrived_at == 0) Keep(arrived_at);
    // The silence was the peer's, and no port's.
    if (searched && ack_delay >= kBusyPeer) next_try_of_main_ = {};
  }

 private:
  static constexpr Duration kMainPortInterval = std::chrono::milliseconds(250);
  static constexpr Duration kBusyPeer = std::chrono::microseconds(250);

  void Keep(uint8_t port) {
    tried_ = current_ = port;
    next_try_of_main_ = kNever;
  }

  uint8_t source_ports_;
  uint8_t current_ = 0;
  uint8_t tried_ = 0;
  uint8_t peer_tries_ = 0;
  bool searching_ = false;
  Time next_try_of_main_;
};

}  // namespace holdfast

#endif  // HOLDFAST_RELIABILITY_SOURCE_PORT_CHOICE_H_
