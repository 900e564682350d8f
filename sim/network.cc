#include "sim/network.h"

#include <algorithm>
#include <cerrno>
#include <deque>
#include <utility>

#include "base/random.h"
#include "base/subnet.h"
#include "base/text.h"
#include "transports/ip.h"
#include "wire/checksum.h"
#include "wire/handshake_packet.h"

namespace holdfast::sim {
namespace {

constexpr size_t kReceiveBatch = 64;
constexpr size_t kQuoted = 48;  // Of a datagram, in the report that its port is closed.
constexpr uint8_t kOutlets = 8;
constexpr int kOutletStep = 1000;
constexpr uint8_t kPrefixBits = 16;
constexpr uint8_t kHopsToSpine = 2;

// As receive offload does, a port joins datagrams of one size that came from one place together.
bool Continues(const TransportEvent& last, const TransportEvent& next) {
  const Burst& burst = last.burst;
  return last.error == 0 && next.error == 0 && last.waited == next.waited &&
         burst.peer == next.burst.peer && burst.outlet == next.burst.outlet &&
         burst.ecn == next.burst.ecn && !next.burst.bytes.empty() &&
         next.burst.bytes.size() <= burst.stride && burst.bytes.size() % burst.stride == 0;
}

bool IsHandshake(const Network::Datagram& datagram) {
  return wire::ApparentNonce(datagram.bytes).has_value();
}

class DigestingTransport final : public Transport {
 public:
  DigestingTransport(std::shared_ptr<Transport> inner, Network& network)
      : inner_(std::move(inner)), network_(network) {}

  Properties properties() const override { return inner_->properties(); }
  size_t Send(std::span<const Burst> bursts, Time now) override {
    for (const Burst& burst : bursts) network_.AddToDigest(wire::Hash(burst.bytes), now);
    return inner_->Send(bursts, now);
  }
  std::span<const TransportEvent> Receive(Time now) override {
    const std::span<const TransportEvent> events = inner_->Receive(now);
    for (const TransportEvent& event : events)
      network_.AddToDigest(wire::Hash(event.burst.bytes), now);
    return events;
  }
  uint64_t overflows() const override { return inner_->overflows(); }
  uint64_t refusals() const override { return inner_->refusals(); }
  Time Deadline(Time now) override { return inner_->Deadline(now); }

 private:
  std::shared_ptr<Transport> inner_;
  Network& network_;
};

}  // namespace

class Network::Port final : public Transport {
 public:
  Port(Network& network, const Locator& locator, std::function<void()> readable, std::string name)
      : network_(network),
        locator_(locator),
        name_(std::move(name)),
        readable_(std::move(readable)) {}
  Port(const Port&) = delete;
  Port& operator=(const Port&) = delete;
  ~Port() override {
    if (plugged_) network_.Unplug(locator_);
  }

  Properties properties() const override {
    const NetworkOptions& options = network_.options_;
    return {.locator = locator_,
            .max_datagram = options.max_datagram,
            .receive_buffer = options.receive_buffer,
            .usual_datagram = options.usual_datagram,
            .outlets = options.reports_sources ? kOutlets : uint8_t{1},
            .prefix_bits =
                options.spines > 0 ? static_cast<uint8_t>(AddressBits(locator_)) : kPrefixBits,
            .name = name_};
  }

  size_t Send(std::span<const Burst> bursts, Time now) override {
    size_t taken = 0;
    for (const Burst& burst : bursts) {
      for (size_t i = 0; i < burst.count(); ++i, ++taken) {
        if (network_.options_.busy > 0 && network_.random_.Chance(network_.options_.busy))
          return taken;
        if (plugged_)
          network_.Send({Outlet(burst.outlet),
                         burst.peer,
                         {burst[i].begin(), burst[i].end()},
                         burst.ecn,
                         burst.hop_limit},
                        now, std::max(frozen_until_, now) - now);
      }
    }
    return taken;
  }

  std::span<const TransportEvent> Receive(Time now) override {
    handed_over_.clear();
    events_.clear();
    // A processor that was doing something else has not saved up time.
    processor_free_ =
        std::max(processor_free_, now - int{kReceiveBatch} * network_.options_.time_per_datagram);
    for (; NextReady() <= now && events_.size() < kReceiveBatch; inbox_.pop_front()) {
      processor_free_ = NextReady();
      auto& [arrived, item] = inbox_.front();
      const std::vector<std::byte>& bytes = item.datagram.bytes;
      inbox_bytes_ -= bytes.size();
      const bool named = network_.options_.reports_sources || item.error != 0;
      TransportEvent event{{named ? item.datagram.from : Locator(), bytes, bytes.size(),
                            OutletAt(item.datagram.to), /*unsealed=*/false, item.datagram.ecn},
                           now - arrived,
                           item.error};
      if (!events_.empty() && Continues(events_.back(), event)) {
        handed_over_.back().insert(handed_over_.back().end(), bytes.begin(), bytes.end());
      } else {
        events_.push_back(event);
        handed_over_.push_back(std::move(item.datagram.bytes));
      }
      events_.back().burst.bytes = handed_over_.back();
    }
    return events_;
  }

  uint64_t overflows() const override { return overflows_; }
  Time Deadline(Time now) override { return std::max(NextReady(), now); }

 private:
  friend class Network;

  Time NextReady() const {
    return inbox_.empty() ? kNever
                          : std::max(processor_free_, inbox_.front().first) +
                                network_.options_.time_per_datagram;
  }

  Locator Outlet(uint8_t outlet) {
    if (outlet == 0) return locator_;
    const SocketAddress own = SocketAddress::From(locator_);
    const Locator other =
        own.WithPort(static_cast<uint16_t>(own.port() + outlet * kOutletStep)).ToLocator();
    network_.ports_.emplace(other, this);
    return other;
  }

  uint8_t OutletAt(const Locator& locator) const {
    if (locator == locator_) return 0;
    return static_cast<uint8_t>(
        (SocketAddress::From(locator).port() - SocketAddress::From(locator_).port()) / kOutletStep);
  }

  Network& network_;
  Locator locator_;
  std::string name_;

  std::function<void()> readable_;
  bool plugged_ = true;
  uint64_t bits_per_second_ = network_.options_.bits_per_second;
  Link inward_;
  Link outward_;  // Only a fabric has it.
  Policer policer_;
  Time processor_free_;
  Time frozen_until_;
  std::deque<std::pair<Time, InFlight>> inbox_;
  size_t inbox_bytes_ = 0;
  uint64_t overflows_ = 0;
  std::vector<std::vector<std::byte>> handed_over_;
  std::vector<TransportEvent> events_;
};

Network::Network(const NetworkOptions& options, uint64_t seed)
    : options_(options),
      random_(~seed),
      fabric_({options.spines,
               options.hosts_per_leaf,
               options.spine_bits_per_second != 0 ? options.spine_bits_per_second
                                                  : options.bits_per_second,
               {options.queue_bytes, options.mark_bytes}},
              Mix(seed, 1)) {}

void Network::Reroute(Duration latency) {
  options_.latency = latency;
  fabric_.Rehash();
}

Result<std::shared_ptr<Transport>> Network::Open(const Locator& locator,
                                                 std::function<void()> readable,
                                                 const std::string& name) {
  if (Find(locator) != nullptr)
    return SystemError("cannot listen on " + locator.ToString(), EADDRINUSE);
  auto port = std::make_shared<Port>(*this, locator, std::move(readable), name);
  ports_[locator] = port.get();
  return std::shared_ptr<Transport>(port);
}

void Network::Unplug(const Locator& locator) {
  Port* port = Find(locator);
  if (port == nullptr) return;
  port->plugged_ = false;
  port->inbox_.clear();
  absl::erase_if(ports_, [&](const auto& entry) { return entry.second == port; });
}

void Network::Freeze(const Locator& locator, Time until) {
  if (Port* port = Find(locator)) port->frozen_until_ = until;
}

void Network::SetRate(const Locator& locator, uint64_t bits_per_second) {
  Find(locator)->bits_per_second_ = bits_per_second;
}

Network::Port* Network::Find(const Locator& locator) const {
  const auto found = ports_.find(locator);
  return found == ports_.end() ? nullptr : found->second;
}

void Network::Send(Datagram datagram, Time now, Duration extra_delay) {
  AddToDigest(wire::Hash(datagram.bytes), now);
  if (filter_ && !filter_(datagram)) return;
  if (!fates_) return Launch(std::move(datagram), now, extra_delay);
  const Fate fate = fates_(datagram);
  std::vector<std::byte>& bytes = datagram.bytes;
  if (fate.flipped_bit && *fate.flipped_bit / 8 < bytes.size())
    bytes[*fate.flipped_bit / 8] ^= std::byte{1} << (*fate.flipped_bit % 8);
  bytes.resize(std::min(bytes.size(), fate.cut_to.value_or(bytes.size())));
  for (int copy = 1; copy < fate.copies; ++copy) Launch(datagram, now, extra_delay);
  const Duration delay = std::clamp<Duration>(fate.delay, {}, std::chrono::hours(1));
  if (fate.copies == 0) return;
  if (delay == Duration::zero()) return Launch(std::move(datagram), now, extra_delay);
  // It waits before the first link, which it would otherwise keep from those behind it.
  in_flight_.emplace(now + extra_delay + delay,
                     InFlight{.datagram = std::move(datagram), .stop = Stop::kSender});
}

std::shared_ptr<Transport> Network::Digesting(std::shared_ptr<Transport> transport) {
  return std::make_shared<DigestingTransport>(std::move(transport), *this);
}

void Network::Launch(Datagram datagram, Time now, Duration extra_delay) {
  Port* sender = fabric_.spines() > 0 ? Find(datagram.from) : nullptr;
  if (site_.Leave(datagram.from, datagram.to, IsHandshake(datagram), now) != Site::Fate::kPasses)
    return;
  if (sender == nullptr) return LeaveLastSwitch(std::move(datagram), now, extra_delay);
  if (const auto sent = sender->outward_.Pass(datagram.bytes.size(), datagram.ecn,
                                              sender->bits_per_second_, {}, now + extra_delay))
    in_flight_.emplace(*sent, InFlight{.datagram = std::move(datagram), .stop = Stop::kFirstLeaf});
}

void Network::Forward(InFlight item, Time now) {
  Datagram& datagram = item.datagram;
  if (item.stop == Stop::kSender) return Launch(std::move(datagram), now, {});
  const bool up = item.stop == Stop::kFirstLeaf;
  const std::optional<size_t> spine =
      up ? fabric_.SpineFor(datagram.from, datagram.to) : item.spine;
  if (spine && item.stop == Stop::kSpine && datagram.hop_limit == kHopsToSpine)
    return AnswerAsRouter(datagram, *spine, now);
  if (!spine || item.stop == Stop::kLastLeaf) return LeaveLastSwitch(std::move(datagram), now, {});
  const std::optional<Time> crossed =
      fabric_.Cross(up ? Fabric::Leg::kUp : Fabric::Leg::kDown, *spine,
                    up ? datagram.from : datagram.to, datagram.bytes.size(), datagram.ecn, now);
  if (!crossed) ++overflows_;
  if (crossed.value_or(kNever) == kNever) return;
  item.stop = up ? Stop::kSpine : Stop::kLastLeaf;
  item.spine = static_cast<uint16_t>(*spine);
  in_flight_.emplace(*crossed, std::move(item));
}

// Only spines answer, each as 10.255.N.N, with the two bytes of its number.
void Network::AnswerAsRouter(const Datagram& expired, size_t spine, Time now) {
  std::vector router{std::byte{10}, std::byte{255}, static_cast<std::byte>(spine >> 8),
                     static_cast<std::byte>(spine)};
  in_flight_.emplace(now + options_.latency,
                     InFlight{{expired.to, expired.from, std::move(router)}, ETIME});
}

void Network::LeaveLastSwitch(Datagram datagram, Time now, Duration extra_delay) {
  std::optional<Time> leaves = now;
  if (Port* port = Find(datagram.to)) {
    const size_t size = datagram.bytes.size();
    const uint64_t policed = options_.policed_bits_per_second;
    leaves = policed != 0 && !port->policer_.Admits(size, policed, now)
                 ? std::nullopt
                 : port->inward_.Pass(size, datagram.ecn, port->bits_per_second_,
                                      {options_.queue_bytes, options_.mark_bytes}, now);
  }
  if (!leaves) return void(++overflows_);
  in_flight_.emplace(*leaves + options_.latency + extra_delay, InFlight{std::move(datagram)});
}

void Network::DeliverDue(Time now) {
  while (next_arrival() <= now) {
    auto due = in_flight_.extract(in_flight_.begin());
    // A switch does not wait for the clock's next step.
    due.mapped().stop == Stop::kPort ? Arrive(std::move(due.mapped()), now)
                                     : Forward(std::move(due.mapped()), due.key());
  }
}

void Network::Arrive(InFlight item, Time now) {
  Datagram& datagram = item.datagram;
  const Site::Fate fate = site_.Arrive(datagram.from, datagram.to, IsHandshake(datagram), now);
  if (fate == Site::Fate::kVanishes) return;
  Port* port = fate == Site::Fate::kPasses ? Find(datagram.to) : nullptr;
  if (port == nullptr) {
    if (item.error != 0 || !options_.reports_closed_ports) return;
    std::vector<std::byte> quote = datagram.bytes;
    quote.resize(std::min(quote.size(), kQuoted));
    in_flight_.emplace(now + options_.latency,
                       InFlight{{datagram.to, datagram.from, std::move(quote)}, ECONNREFUSED});
  } else if (port->inbox_bytes_ + datagram.bytes.size() > options_.receive_buffer) {
    ++overflows_;
    ++port->overflows_;
  } else {
    port->inbox_bytes_ += datagram.bytes.size();
    port->inbox_.emplace_back(now, std::move(item));
    port->readable_();
  }
}

}  // namespace holdfast::sim
