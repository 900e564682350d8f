#include "reliability/whereabouts.h"

#include <algorithm>
#include <chrono>

namespace holdfast {
namespace {

using namespace std::chrono_literals;  // NOLINT(google-build-using-namespace)

constexpr int kChallengeTries = 6;
constexpr Duration kLeastWait = 5ms;
// A connection that has had nothing acked has only a guess at its round trip.
constexpr Duration kLeastWaitUnmeasured = 120ms;

// Later tries of a notice take the less likely rails too. A peer that is still silent after a
// minute may be gone, and is tried seldom.
constexpr int kTriesBeforeSpares = 3;
constexpr int kTriesBeforeLastResorts = 6;
constexpr int kTriesBeforePatience = 64;

Duration WaitAfter(int tries) {
  if (tries >= kTriesBeforePatience) return 16s;
  return std::min<Duration>(kLeastWait * (1 << std::min(tries, 8)), 1s);
}

}  // namespace

void Whereabouts::OnOtherSource(TrackedRail& rail, const Locator& source) {
  Suspect(rail, source, kChallengeTries);
}

void Whereabouts::OnNotice(const wire::NoticeFrame& notice) {
  if (notice.version <= peer_version_) return;
  peer_version_ = notice.version;
  for (const auto& rail : rails_.all()) {
    const size_t place = rail->id().to;
    if (place < notice.locators.size() && notice.locators[place] != rails_.Published(*rail))
      Suspect(*rail, notice.locators[place], kChallengeTries);
  }
  for (size_t place = 0; place < notice.locators.size(); ++place) {
    if (notice.locators[place] != Locator())
      recipient_.OnPeerLocator(place, notice.locators[place]);
  }
  rails_.OnNotice(notice);
  any_astray_ = true;
}

void Whereabouts::Suspect(TrackedRail& rail, const Locator& place, int tries) {
  if (place == rail.remote() || place.kind() != own_[rail.id().from].locator.kind() || rail.local())
    return;
  const Challenge challenge{&rail, place, tries};
  const auto pending = std::ranges::find(challenges_, &rail, &Challenge::rail);
  if (pending == challenges_.end()) {
    challenges_.push_back(challenge);
  } else if (pending->place != place) {
    *pending = challenge;
  }
  deadline_ = {};
}

void Whereabouts::SuspectPublished() {
  any_astray_ = false;
  for (const auto& rail : rails_.all()) {
    const Locator& published = rails_.Published(*rail);
    if (published == rail->remote()) continue;
    any_astray_ = true;
    const bool silent =
        rail->stalled_since() != kNever ? rail->probe_due() : rail->path_probe_due();
    if (silent && std::ranges::count(challenges_, rail.get(), &Challenge::rail) == 0)
      Suspect(*rail, published, 1);
  }
}

void Whereabouts::Settle(TrackedRail& rail, const wire::AckFrame& ack) {
  const PacketNumber largest = rail.next_number().Unwrap(ack.largest);
  if (std::ranges::any_of(notices_, [&](const Sent& sent) {
        return sent.rail == &rail && ack.Names(sent.number, largest);
      })) {
    notices_.clear();
    next_notice_ = kNever;
  }
  const auto challenge = std::ranges::find(challenges_, &rail, &Challenge::rail);
  if (challenge == challenges_.end() || !challenge->number ||
      !ack.Names(*challenge->number, largest))
    return;
  rail.MoveTo(challenge->place);
  challenges_.erase(challenge);
  any_astray_ = true;
  // A NAT may keep the new way open only briefly, and only to the port that the challenge left by.
  if (!rail.flowing()) rail.source_ports().SearchAfresh();
  if (rail.stalled_since() != kNever) rail.ProbeAfresh();
  recipient_.OnPeerLocator(rail.id().to, rail.remote());
}

void Whereabouts::Send(Time now, PacketizerFor packetizer) {
  if (version_ != own_.notice().version) {
    version_ = own_.notice().version;
    tries_ = 0;
    next_notice_ = now;
  }
  if (now >= next_notice_) SendNotices(now, packetizer);
  if (any_astray_) SuspectPublished();

  std::erase_if(challenges_,
                [&](const Challenge& one) { return one.tries_left == 0 && now >= one.next_try; });
  deadline_ = next_notice_;
  for (Challenge& one : challenges_) {
    if (now >= one.next_try) {
      --one.tries_left;
      const Rail& primary = rails_.primary();
      one.wait = std::max({2 * one.wait, 2 * primary.round_trip().timeout(),
                           primary.last_proof() == Time() ? kLeastWaitUnmeasured : kLeastWait});
      one.next_try = now + one.wait;
      one.number =
          packetizer(*one.rail).SendChallenge(own_[one.rail->id().from].locator, one.place);
    }
    deadline_ = std::min(deadline_, one.next_try);
  }
}

void Whereabouts::SendNotices(Time now, PacketizerFor packetizer) {
  using enum Pairing::Rank;
  const Pairing::Rank rank = tries_ < kTriesBeforeSpares        ? kLikely
                             : tries_ < kTriesBeforeLastResorts ? kSpare
                                                                : kLastResort;
  rails_.Widen(rank);
  notices_.clear();
  for (const auto& rail : rails_.all()) {
    const OwnInterface& from = own_[rail->id().from];
    if (!from.usable || (rail->rank > rank && !rail->state.in_use())) continue;
    if (const auto number = packetizer(*rail).SendNotice(from.locator, own_.notice()))
      notices_.push_back({rail.get(), *number});
  }
  next_notice_ = now + std::max(WaitAfter(tries_), 2 * rails_.primary().round_trip().timeout());
  tries_ = std::min(tries_ + 1, kTriesBeforePatience);
}

}  // namespace holdfast
