#include "reliability/intake.h"

#include <algorithm>
#include <chrono>

namespace holdfast {
namespace {

using namespace std::chrono_literals;  // NOLINT(google-build-using-namespace)

constexpr Duration kQuiet = 20ms;
constexpr Duration kReviewInterval = 200us;
// So that reviews take under a hundredth of the time, however many are sending.
constexpr Duration kReviewIntervalForEach = 2us;
constexpr uint64_t kTrickle = 512;

}  // namespace

void Intake::OnProgress(Sender& sender, uint64_t left, Time now) {
  const uint64_t before = std::exchange(sender.left_, left);
  sender.progressed_ = now;
  if (left > 0 && left < before) return;
  if (before > 0) {
    senders_.Remove(sender);
    --expected_;
  }
  if (left == 0) return;
  sender.ticket_ = ++tickets_;
  senders_.PushBack(sender);
  ++expected_;
}

uint64_t Intake::ShareOf(const Sender& sender, size_t buffer, Time now) {
  if (now >= next_review_ || expected_ > expected_then_ + expected_then_ / 8) Review(now);
  const size_t senders = live_ + (sender.left_ > 0 ? 0 : 1);
  if (senders <= 1) return 0;
  // Some is kept back, for what is sent without being asked for.
  if (senders <= kAtOnce || sender.left_ == 0) return buffer * 3 / 4 / senders + 1;
  if (sender.place() > last_served_ && sender.ticket_ != eldest_ticket_) return kTrickle;
  // And more for one that begins its turn while the last one's bytes are still coming.
  const uint64_t room = buffer / 2;
  return (room - std::min(room / 2, (senders - kAtOnce) * kTrickle)) / kAtOnce + 1;
}

void Intake::Review(Time now) {
  places_.clear();
  for (const Sender* sender = senders_.front(); sender != nullptr;
       sender = senders_.After(*sender)) {
    // One whose packets are still in our socket is not quiet.
    if (now - sender->progressed_ < kQuiet + 2 * backlog_) places_.push_back(sender->place());
  }
  expected_then_ = expected_;
  live_ = places_.size();
  next_review_ =
      now + std::max(kReviewInterval, static_cast<int64_t>(expected_) * kReviewIntervalForEach);
  last_served_ = {UINT64_MAX, UINT64_MAX};
  if (live_ <= kAtOnce) return;
  eldest_ticket_ = places_.front().second;
  const auto last = places_.begin() + kAtOnce - 1;
  std::nth_element(places_.begin() + 1, last, places_.end());
  last_served_ = *last;
}

}  // namespace holdfast
