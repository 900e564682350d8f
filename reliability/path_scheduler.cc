#include "reliability/path_scheduler.h"

#include <algorithm>
#include <chrono>

#include "base/deadline.h"

namespace holdfast {
namespace {

using namespace std::chrono_literals;  // NOLINT(google-build-using-namespace)

// Differences below these are noise.
constexpr Duration kPrimaryMargin = 20us;
constexpr Duration kShareMargin = 100us;
constexpr Duration kTurnMargin = 300us;  // Sending one batch can take this long.
constexpr Duration kUnreadMargin = 2ms;
constexpr double kLossMargin = 0.02;

// Below this backlog equal rails do not take turns, so that acks can ride on replies.
constexpr uint64_t kBulkBacklog = 16 << 10;
constexpr uint64_t kTurnBytes = 256 << 10;

// The round trip that a packet can expect, with the wait for its resends.
Duration DelayOf(const Rail& rail) {
  const double resends = rail.loss() / std::max(1 - rail.loss(), 0.05);
  return rail.round_trip().smoothed() +
         std::chrono::duration_cast<Duration>(resends * rail.round_trip().timeout());
}

bool Slower(const Rail& rail, const Rail& than, Duration margin) {
  return DelayOf(rail) > DelayOf(than) * 3 / 2 + margin;
}

bool Lossier(const Rail& rail, const Rail& than) {
  return rail.loss() > 2 * than.loss() + kLossMargin;
}

bool Worse(const TrackedRail& rail, const TrackedRail& than, Duration margin) {
  if (rail.local() || than.local()) return than.local();
  if (rail.last_resort() != than.last_resort()) return rail.last_resort();
  return Slower(rail, than, margin) || (Lossier(rail, than) && !Slower(than, rail, margin));
}

}  // namespace

void PathScheduler::Schedule(uint64_t backlog, Time now) {
  ChoosePrimary(backlog >= kBulkBacklog ? kTurnMargin : kPrimaryMargin);
  if (backlog >= kBulkBacklog) TakeTurns();

  const bool primary_is_idle = backlog == 0 && now >= CopyTime();
  for (const auto& rail : rails_) {
    if (rail.get() == primary_) continue;
    if (primary_is_idle) {
      rail->CopySentBy(now - CopyAfter(*rail));
    } else if (Lossier(*rail, *primary_)) {
      rail->CopySentBy(now - 2 * rail->round_trip().timeout() - kShareMargin);
    }
  }
}

void PathScheduler::OnPeerData(TrackedRail& rail) {
  if (&rail != primary_ && rail.flowing() && !Worse(rail, *primary_, kPrimaryMargin))
    primary_ = &rail;
}

void PathScheduler::ChoosePrimary(Duration margin) {
  for (const auto& rail : rails_) {
    if (rail.get() != primary_ && rail->flowing() &&
        (!primary_->flowing() || Worse(*primary_, *rail, margin)))
      primary_ = rail.get();
  }
}

void PathScheduler::TakeTurns() {
  if (primary_->bytes_sent() < primary_->turn_ends) return;
  for (const auto& rail : rails_) {
    if (rail->bytes_sent() < rail->turn_ends && rail->flowing() &&
        !Worse(*rail, *primary_, kTurnMargin)) {
      primary_ = rail.get();
      return;
    }
  }
  for (const auto& rail : rails_) rail->turn_ends = rail->bytes_sent() + kTurnBytes;
}

uint64_t PathScheduler::BacklogThreshold(const TrackedRail& rail) const {
  if (!rail.flowing() || primary_->local() || rail.last_resort()) return kNoShare;
  const bool primary_has_room = primary_->SendTime(SentRange::Kind::kBulk) != kNever;
  if (primary_has_room && Lossier(rail, *primary_)) return kNoShare;
  if (!Slower(rail, *primary_, kShareMargin)) return 0;
  // What the primary delivers while one packet crosses this rail.
  return primary_->DeliveredIn(DelayOf(rail));
}

// On a rail as good as the primary, a late ack most likely means that the peer has yet to read it.
Duration PathScheduler::CopyAfter(const TrackedRail& rail) const {
  const bool suspect = Worse(rail, *primary_, kTurnMargin);
  return 2 * primary_->round_trip().timeout() +
         (suspect ? kShareMargin : kUnreadMargin + 2 * rail.peer_lag());
}

Time PathScheduler::CopyTime() const {
  if (rails_.size() == 1 || primary_->awaiting_acks()) return kNever;
  Time first = kNever;
  for (const auto& rail : rails_)
    first = std::min(first, After(rail->OldestUncopied(), CopyAfter(*rail)));
  return first;
}

}  // namespace holdfast
