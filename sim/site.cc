#include "sim/site.h"

#include "transports/ip.h"

namespace holdfast::sim {
namespace {

// Above the ports that endpoints and their outlets take.
constexpr uint16_t kFirstOutsidePort = 52'000;
constexpr uint16_t kOutsidePorts = 13'000;

}  // namespace

std::string Site::HostOf(const Locator& locator) {
  return SocketAddress::From(locator).WithPort(0).ToLocator().ToString();
}

void Site::SetAbsent(const Locator& address, bool absent) {
  absent ? void(absent_.insert(HostOf(address))) : void(absent_.erase(HostOf(address)));
}

Site::Fate Site::FateAt(const Locator& own, Time now) const {
  if (absent_.empty() && rejecting_.empty()) return Fate::kPasses;
  const std::string host = HostOf(own);
  if (absent_.contains(host)) return Fate::kVanishes;
  const auto rejecting = rejecting_.find(host);
  return rejecting != rejecting_.end() && now < rejecting->second ? Fate::kRejected : Fate::kPasses;
}

void Site::Remember(const Flow& flow, const Locator& far) {
  by_inside_[{flow.inside.ToString(), far.ToString()}] = flow;
  by_outside_[{flow.outside.ToString(), far.ToString()}] = flow.inside;
}

Site::Fate Site::Leave(Locator& from, const Locator& to, bool handshake, Time now) {
  // A sender's own firewall makes the call fail, and sends no ICMP.
  if (FateAt(from, now) != Fate::kPasses) return Fate::kVanishes;
  const auto guard = guards_.empty() ? guards_.end() : guards_.find(HostOf(from));
  if (guard == guards_.end()) return Fate::kPasses;
  const auto known = by_inside_.find({from.ToString(), to.ToString()});
  Flow flow{from, from, now};
  if (known != by_inside_.end() && now - known->second.used <= guard->second.memory) {
    flow.outside = known->second.outside;
  } else if (guard->second.translates && !handshake) {
    const auto port = static_cast<uint16_t>(kFirstOutsidePort + translations_++ % kOutsidePorts);
    flow.outside = SocketAddress::From(from).WithPort(port).ToLocator();
  }
  Remember(flow, to);
  from = flow.outside;
  return Fate::kPasses;
}

Site::Fate Site::Arrive(const Locator& from, Locator& to, bool handshake, Time now) {
  if (const Fate fate = FateAt(to, now); fate != Fate::kPasses) return fate;
  const auto guard = guards_.empty() ? guards_.end() : guards_.find(HostOf(to));
  if (guard == guards_.end()) return Fate::kPasses;
  const auto inside = by_outside_.find({to.ToString(), from.ToString()});
  Flow* flow = inside == by_outside_.end()
                   ? nullptr
                   : &by_inside_.at({inside->second.ToString(), from.ToString()});
  if (flow != nullptr && flow->outside == to && now - flow->used <= guard->second.memory) {
    flow->used = now;
    to = flow->inside;
    return Fate::kPasses;
  }
  if (!handshake || SocketAddress::From(to).port() >= kFirstOutsidePort) return Fate::kVanishes;
  Remember({to, to, now}, from);
  return Fate::kPasses;
}

}  // namespace holdfast::sim
