#ifndef HOLDFAST_RELIABILITY_RESEND_BACKOFF_H_
#define HOLDFAST_RELIABILITY_RESEND_BACKOFF_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "holdfast/time.h"
#include "reliability/cargo.h"

namespace holdfast {

// Slows one session's resends while none of them gets through. It stands between the rails and the
// owner of the cargo, so it covers losses and copies alike, whichever rail each resend takes.
//
// Resends go in rounds, and a round fails with the first of its resends to be lost or copied. After
// more failures in a row than chance explains, a resend that fails is held. Each round then resends
// about one packet, and the rounds start ever further apart. Only the ack of a resend ends that:
// probes and new data may pass a path that drops this cargo. What is lost for the first time is
// never held.
//
// Held cargo counts as in flight, so the congestion windows bound it.
class ResendBackoff final : public CargoOwner {
 public:
  // At 60% loss, one lone packet in 3,500 is lost this often.
  static constexpr int kPromptRounds = 16;

  explicit ResendBackoff(CargoOwner& owner) : owner_(owner) {}

  bool active() const { return failures_ >= kPromptRounds; }
  // Bulk data and the rest are counted apart, so that neither uses up the other's window.
  uint64_t held_bytes(Cargo::Kind kind) const { return held_bytes_[Index(kind)]; }

  // Marks cargo that is being sent again, in a packet of this size.
  void OnResent(Cargo& cargo, size_t packet_size, Time now);

  void OnAcked(const Cargo& cargo) override;
  void OnLost(const Cargo& cargo) override;
  // Nothing is left to resend, so the next loss starts afresh.
  void OnIdle() { failures_ = 0; }

  // Hands the owner what has been held long enough.
  void OnTime(Time now) {
    if (now >= deadline()) Release();
  }
  Time deadline() const { return held_.empty() ? kNever : active() ? next_round_ : Time(); }

 private:
  static size_t Index(Cargo::Kind kind) { return kind == Cargo::Kind::kBulk ? 1 : 0; }

  void Release();

  CargoOwner& owner_;
  std::vector<Cargo> held_;
  std::array<uint64_t, 2> held_bytes_{};
  uint32_t round_ = 1;
  int failures_ = 0;
  Time round_began_ = kNever;  // With its first resend.
  Time next_round_;
};

}  // namespace holdfast

#endif  // HOLDFAST_RELIABILITY_RESEND_BACKOFF_H_
