#ifndef HOLDFAST_RELIABILITY_RESEND_BACKOFF_H_
#define HOLDFAST_RELIABILITY_RESEND_BACKOFF_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "holdfast/time.h"
#include "reliability/sent_range.h"

namespace holdfast {

// Slows one connection's resends while none of them gets through. It stands between the rails and
// the owner of the data, so it covers losses and copies alike, whichever rail each resend takes.
//
// Resends go in rounds, and a round fails with the first of its resends to be lost or copied. After
// more failures in a row than chance explains, a resend that fails is held. Each round then resends
// about one packet, and the rounds start ever further apart. Only the ack of a resend ends that:
// probes and new data may pass a path that drops this data. What is lost for the first time is
// never held.
//
// Held data counts as in flight, so the congestion windows bound it.
class ResendBackoff final : public SentRangeOwner {
 public:
  // At 60% loss, one lone packet in 3,500 is lost this often.
  static constexpr int kPromptRounds = 16;

  explicit ResendBackoff(SentRangeOwner& owner) : owner_(owner) {}

  bool active() const { return failures_ >= kPromptRounds; }
  // Bulk data and the rest are counted apart, so that neither uses up the other's window.
  uint64_t held_bytes(SentRange::Kind kind) const { return held_bytes_[Index(kind)]; }

  // Marks data that is being sent again, in a packet of this size.
  void OnResent(SentRange& sent_range, size_t packet_size, Time now);

  void OnAcked(const SentRange& sent_range) override;
  void OnLost(const SentRange& sent_range) override;
  // Nothing is left to resend, so the next loss starts afresh.
  void OnIdle() { failures_ = 0; }

  // Hands the owner what has been held long enough.
  void OnTime(Time now) {
    if (now >= deadline()) Release();
  }
  Time deadline() const { return held_.empty() ? kNever : active() ? next_round_ : Time(); }

 private:
  static size_t Index(SentRange::Kind kind) { return kind == SentRange::Kind::kBulk ? 1 : 0; }

  void Release();

  SentRangeOwner& owner_;
  std::vector<SentRange> held_;
  std::array<uint64_t, 2> held_bytes_{};
  uint32_t round_ = 1;
  int failures_ = 0;
  Time round_began_ = kNever;  // With its first resend.
  Time next_round_;
};

}  // namespace holdfast

#endif  // HOLDFAST_RELIABILITY_RESEND_BACKOFF_H_
