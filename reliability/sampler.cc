#include "reliability/sampler.h"

#include <arpa/inet.h>

#include <array>
#include <bit>
#include <chrono>
#include <utility>

#include "base/deadline.h"

namespace holdfast {

namespace {

using namespace std::chrono_literals;  // NOLINT(google-build-using-namespace)

// Every path begins with the same gateway, so that one tells nothing.
constexpr uint8_t kFirstHop = 2;
constexpr size_t kMaxHops = 8;
constexpr Duration kHeadStartOfLossyPaths = 100ms;
constexpr Duration kProbeAgainAfter = 250ms;
constexpr uint8_t kMaxDoublings = 10;

// The most that samples may be of one rail's packets, as a divisor.
constexpr uint64_t kUsualShare = 9;
constexpr uint64_t kShareWhenCurious = 3;
constexpr uint64_t kEnoughGaps = 48;
constexpr uint64_t kEnoughSamples = 16384;
// An outlet that has been silent this often is tried only in one round of so many.
constexpr uint8_t kSilencesToRest = 2;
constexpr uint64_t kRestingRounds = 32;

}  // namespace

void Sampler::OnLoss(uint8_t outlet, Time now) {
  paths_[outlet].lossy = true;
  first_loss_ = std::min(first_loss_, now);
}

bool Sampler::curious() const {
  return first_loss_ != kNever && gaps_ < kEnoughGaps && sampled_ < kEnoughSamples;
}

// Every other turn is for the paths that have had loss, if there are any.
uint8_t Sampler::NextOutlet() {
  if (just_opened_) return *std::exchange(just_opened_, std::nullopt);
  std::vector<uint8_t> lossy;
  for (size_t outlet = 0; outlet < paths_.size(); ++outlet) {
    if (paths_[outlet].lossy && paths_[outlet].answers)
      lossy.push_back(static_cast<uint8_t>(outlet));
  }
  for (;;) {
    const bool extra = turns_ % 2 == 1;
    const uint64_t turn = turns_++ / 2;
    if (extra && !lossy.empty()) return lossy[turn % lossy.size()];
    const auto outlet = static_cast<uint8_t>(turn % paths_.size());
    if (!extra &&
        (paths_[outlet].silences < kSilencesToRest || turn / paths_.size() % kRestingRounds == 0))
      return outlet;
  }
}

bool Sampler::WantsProbe(const Path& path, Time now) const {
  const size_t known = path.samples.hops.size();
  return path.answers && now >= path.next_probe && known < kMaxHops &&
         (known < longest_route_ || !path.probed) &&
         (path.lossy || now >= After(first_loss_, kHeadStartOfLossyPaths));
}

std::optional<Sampler::Train> Sampler::TakeTrain(PacketNumber first, Duration patience,
                                                 RailMeter& meter, Time now) {
  if (outstanding_ && now < outstanding_->sent + patience) return std::nullopt;
  if (outstanding_) Conclude(meter);
  // Or whichever connection sends first would take all of the endpoint's budget.
  if (sampled_ * (curious() ? kShareWhenCurious : kUsualShare) > meter.counters().sent)
    return std::nullopt;
  Train train{.outlet = NextOutlet()};
  Path& path = paths_[train.outlet];
  if (!path.answers) train.length = 1;
  if (WantsProbe(path, now)) {
    train.hop_limit = static_cast<uint8_t>(kFirstHop + path.samples.hops.size());
    path.probed = true;
    path.next_probe = now + kProbeAgainAfter * (1 << path.probes_in_vain);
    path.probes_in_vain = std::min<uint8_t>(path.probes_in_vain + 1, kMaxDoublings);
  }
  outstanding_ = {train, first, now};
  return train;
}

void Sampler::OnAck(const wire::AckFrame& ack, PacketNumber largest, RailMeter& meter) {
  if (!outstanding_ || largest < outstanding_->first) return;
  const uint8_t length = outstanding_->train.length;
  for (uint8_t place = 0; place < length; ++place) {
    if (ack.Names(outstanding_->first + place, largest)) outstanding_->acked |= 1U << place;
  }
  if (std::cmp_equal(std::bit_width(outstanding_->acked), length)) Conclude(meter);
}

void Sampler::Conclude(RailMeter& meter) {
  const Outstanding done = *outstanding_;
  outstanding_.reset();
  Path& path = paths_[done.train.outlet];
  path.answers = done.acked != 0;
  path.silences = path.answers ? 0 : std::min<uint8_t>(path.silences + 1, kSilencesToRest);
  if (!path.answers) return void(++meter.counters().trials);
  if (done.train.length == 1) just_opened_ = done.train.outlet;

  const uint32_t acked = done.acked >> std::countr_zero(done.acked);
  const uint64_t between = std::max<uint64_t>(std::bit_width(acked), 2) - 2;
  const uint64_t gaps = std::popcount(acked & ~(acked >> 1)) - 1;
  const uint64_t lost = std::bit_width(acked) - std::popcount(acked);
  meter.OnFates(between - lost, lost);
  path.samples.sampled += between;
  path.samples.gaps += gaps;
  sampled_ += between;
  gaps_ += gaps;
  if (gaps > 0) OnLoss(done.train.outlet, done.sent);
  // A path is traced for the losses that it has had, so those must not count against its routers.
  if (path.samples.hops.empty()) return;
  path.samples.traced_sampled += between;
  path.samples.traced_gaps += gaps;
}

void Sampler::OnHop(uint8_t outlet, wire::Bytes router) {
  std::array<char, INET6_ADDRSTRLEN> text{};
  if (outlet >= paths_.size() || !paths_[outlet].probed ||
      (router.size() != sizeof(in_addr) && router.size() != sizeof(in6_addr)))
    return;
  inet_ntop(router.size() == sizeof(in_addr) ? AF_INET : AF_INET6, router.data(), text.data(),
            text.size());
  Path& path = paths_[outlet];
  std::vector<std::string>& hops = path.samples.hops;
  if (std::ranges::count(hops, text.data()) > 0) return;
  hops.emplace_back(text.data());
  longest_route_ = std::max(longest_route_, hops.size());
  path.probed = false;
  path.probes_in_vain = 0;
  path.next_probe = {};
}

std::vector<PathSamples> Sampler::Statistics() const {
  std::vector<PathSamples> all;
  for (size_t outlet = 0; outlet < paths_.size(); ++outlet) {
    if (paths_[outlet].samples.sampled > 0)
      all.emplace_back(paths_[outlet].samples).outlet = static_cast<uint8_t>(outlet);
  }
  return all;
}

}  // namespace holdfast
