#include "check/prober.h"

#include <algorithm>
#include <chrono>
#include <cstring>
#include <utility>

#include "base/deadline.h"
#include "base/random.h"
#include "transports/ip.h"
#include "wire/checksum.h"

namespace holdfast::check {

namespace {

using namespace std::chrono_literals;  // NOLINT(google-build-using-namespace)

constexpr Duration kTimeForBursts = 1600ms;
constexpr Duration kPause = 200ms;
constexpr Duration kTimeForTrains = 1600ms;
constexpr Duration kQuietToEnd = 400ms;
constexpr Duration kLongest = 30s;

constexpr size_t kSmallSize = 600;
constexpr uint16_t kBurstsForEachFullSize = 7;  // So that they go round the routes.
constexpr uint16_t kTrainLength = 144;
// A rate limiter lets this much pass at once.
constexpr uint16_t kHeadOfTrain = 30;
constexpr uint64_t kLeastSpread = 6;  // In packets.

}  // namespace

Prober::Prober(std::vector<std::shared_ptr<Transport>> transports, std::span<const Flow> flows,
               uint64_t token, Time now)
    : transports_(std::move(transports)),
      token_(token),
      began_(now),
      last_active_(now),
      overflows_(transports_.size()) {
  for (const Flow& flow : flows) {
    if (flow.to.empty()) {
      incoming_.emplace(flow.id, Incoming{flow});
    } else if (const Result<SocketAddress> to = SocketAddress::Resolve(flow.to); to.ok()) {
      outgoing_.push_back({flow, to->ToLocator()});
      stagger_ = Duration(Mix(flow.id, 0) % Duration(kPause / 2).count());
    }
  }
}

// The flows take turns, with one burst or one train each.
Time Prober::DueTime(size_t step) const {
  const auto bursts = static_cast<int64_t>(kBursts * outgoing_.size());
  const auto trains = static_cast<int64_t>(kTrains * outgoing_.size());
  const auto at = static_cast<int64_t>(step);
  if (at >= bursts + trains) return kNever;
  return began_ + stagger_ +
         (at < bursts ? kTimeForBursts * at / bursts
                      : kTimeForBursts + kPause + kTimeForTrains * (at - bursts) / trains);
}

void Prober::SendStep(size_t step, Time now) {
  const Outgoing& outgoing = outgoing_[step % outgoing_.size()];
  const Flow& flow = outgoing.flow;
  const Transport::Properties own = transports_[flow.port]->properties();
  const size_t round = step / outgoing_.size();
  const auto outlet = static_cast<uint8_t>(flow.routed ? round % kRoutes % own.outlets : 0);
  if (round >= kBursts) {
    const auto number = static_cast<uint16_t>((round - kBursts) * kTrainLength);
    return Send(outgoing, {token_, flow.id, Kind::kTrain, number}, kTrainLength,
                Transport::kMinDatagram, outlet, now);
  }
  Send(outgoing, {token_, flow.id, Kind::kSmall, static_cast<uint16_t>(round * kBurstLength)},
       kBurstLength, kSmallSize, outlet, now);
  if (round % kBurstsForEachFullSize == 0)
    Send(outgoing, {token_, flow.id, Kind::kFullSize, 0}, 1, flow.datagram, outlet, now);
}

void Prober::Send(const Outgoing& outgoing, Header first, size_t count, size_t size, uint8_t outlet,
                  Time now) {
  bytes_.assign(count * size, std::byte{0xa6});
  for (size_t index = 0; index < count; ++index, ++first.number) {
    const std::span<std::byte> datagram = std::span(bytes_).subspan(index * size, size);
    std::memcpy(datagram.data(), &first, sizeof first);
    wire::Seal(datagram);
  }
  const Burst burst{outgoing.to, bytes_, size, outlet};
  transports_[outgoing.flow.port]->Send({&burst, 1}, now);
}

void Prober::OnDatagram(std::span<const std::byte> datagram, Time arrived) {
  Header header{};
  if (datagram.size() < sizeof header) return;
  std::memcpy(&header, datagram.data(), sizeof header);
  const auto found = incoming_.find(header.flow);
  if (header.token != token_ || found == incoming_.end()) return;
  last_active_ = std::max(last_active_, arrived);
  Incoming& incoming = found->second;
  if (!wire::Verified::From(datagram)) {
    if (header.kind == Kind::kSmall) ++incoming.damaged;
  } else if (header.kind == Kind::kFullSize) {
    incoming.full_size = true;
  } else if (header.kind == Kind::kSmall && header.number < incoming.arrived.size()) {
    incoming.arrived.set(header.number);
  } else if (header.number < kTrains * kTrainLength &&
             header.number % kTrainLength >= kHeadOfTrain) {
    // Packets that receive offload has joined bear the time of the first.
    Spread& spread = incoming.trains[header.number / kTrainLength];
    spread.first = std::min(spread.first, arrived);
    if (arrived > spread.last) spread.before_last = spread.packets;
    spread.last = std::max(spread.last, arrived);
    ++spread.packets;
  }
}

Time Prober::Poll(Time now) {
  for (size_t port = 0; port < transports_.size(); ++port) {
    Transport& transport = *transports_[port];
    // The waits that it measures end now, so the clock must be read again before the next batch.
    for (const TransportEvent& event : transport.Receive(now)) {
      for (size_t i = 0; event.error == 0 && i < event.burst.count(); ++i)
        OnDatagram(event.burst[i], now - event.waited);
    }
    if (next_step_ <= kBursts * outgoing_.size()) overflows_[port] = transport.overflows();
  }
  // One at a time, so that a host that was held up does not fill a queue.
  if (DueTime(next_step_) <= now) {
    SendStep(next_step_++, now);
    last_active_ = now;
  }
  if (const Time due = DueTime(next_step_); due != kNever) return due;
  const Time end =
      std::min(After(std::max(last_active_, all_sent_), kQuietToEnd), began_ + kLongest);
  return now >= end ? kNever : end;
}

Measurement Prober::Measure(const Incoming& incoming) {
  Measurement result{
      .flow = incoming.flow.id, .damaged = incoming.damaged, .full_size = incoming.full_size};
  const size_t routes = incoming.flow.routed && incoming.arrived.any() ? kRoutes : 1;
  const auto route_of = [&](size_t number) { return number / kBurstLength % routes; };
  std::bitset<kRoutes> alive;
  for (size_t number = 0; number < incoming.arrived.size(); ++number) {
    if (incoming.arrived[number] || routes == 1) alive.set(route_of(number));
  }
  result.dead_routes = routes - alive.count();
  bool in_gap = false;
  for (size_t number = 0; number < incoming.arrived.size(); ++number) {
    if (!alive[route_of(number)]) continue;
    ++(incoming.arrived[number] ? result.received : result.missing);
    if (!std::exchange(in_gap, !incoming.arrived[number]) && in_gap) ++result.gaps;
  }

  std::vector<double> rates;
  for (const Spread& spread : incoming.trains) {
    if (spread.before_last < kLeastSpread) continue;
    rates.push_back(8.0 * Transport::kMinDatagram * static_cast<double>(spread.before_last) /
                    std::chrono::duration<double>(spread.last - spread.first).count());
  }
  // A busy host mostly slows a train, and seldom seems to hasten one.
  std::sort(rates.begin(), rates.end());
  if (!rates.empty()) result.bits_per_second = rates[(rates.size() - 1) * 4 / 5];
  return result;
}

std::vector<Measurement> Prober::Results(std::span<const uint64_t> checksum_drops) const {
  std::vector<Measurement> results;
  std::vector<uint64_t> gaps(transports_.size());
  for (const auto& [id, incoming] : incoming_)
    gaps[incoming.flow.port] += results.emplace_back(Measure(incoming)).gaps;
  for (Measurement& result : results) {
    const size_t port = incoming_.at(result.flow).flow.port;
    if (result.gaps == 0) continue;
    const uint64_t damaged = std::min(checksum_drops[port], overflows_[port]);
    result.damaged += std::min(result.gaps, damaged * result.gaps / gaps[port]);
    result.gaps -= std::min(result.gaps, (overflows_[port] - damaged) * result.gaps / gaps[port]);
  }
  return results;
}

}  // namespace holdfast::check
