#include "engine/event_log.h"

#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "base/text.h"
#include "reliability/pairing.h"

namespace holdfast {
namespace {

std::string PeerAt(const Peer& peer, const Locator& locator) {
  return "peer " +
         Describe({.locators = {locator}, .host = peer.address.host, .rank = peer.address.rank});
}

}  // namespace

void EventLog::Add(Topic& topic, Time now, absl::FunctionRef<std::string()> line) {
  if (!topic.limit.Allow(now)) {
    ++topic.left_out;
    return;
  }
  lines_.push_back({line()});
  std::string& added = lines_.back().text;
  if (topic.left_out > 0)
    absl::StrAppend(&added, " (and ", std::exchange(topic.left_out, 0), " more such)");
}

std::vector<EventLog::Line> EventLog::Take(Time now) {
  if (any_loss() && losses_wait_until_ == Time()) {
    ReportLosses();
    losses_wait_until_ = now + std::chrono::seconds(1);
  }
  return std::exchange(lines_, {});
}

void EventLog::OnSendGivenUp(const MessageInfo& message, std::string_view cause) {
  Count(sends_, "to", message, cause);
}

void EventLog::OnArrivalGivenUp(const MessageInfo& message, std::string_view cause) {
  Count(arrivals_, "from", message, cause);
}

void EventLog::Count(Losses& losses, const char* direction, const MessageInfo& message,
                     std::string_view cause) {
  if (losses.count++ > 0) return;
  const Peer* peer = peers_.Find(message.peer);
  losses.first = absl::StrFormat(
      "%s with tag %#x %s %s: %s", Counted(message.size, "byte"), message.tag, direction,
      peer != nullptr ? "peer " + Describe(peer->address) : "an unknown peer", std::string(cause));
}

void EventLog::ReportLosses() {
  for (Losses* losses : {&sends_, &arrivals_}) {
    const auto [count, first] = std::exchange(*losses, {});
    if (count == 0) continue;
    lines_.push_back({absl::StrCat("gave up ", Counted(count, "message"),
                                   count == 1 ? ", of " : "; the first, of ", first),
                      /*reports_loss=*/true});
  }
}

void EventLog::Conclude(const Status& failure) {
  ReportLosses();
  if (!failure.ok())
    lines_.push_back(
        {"gave up a one-sided operation: " + failure.message(), /*reports_loss=*/true});
}

std::string EventLog::NameOf(uint8_t port) const {
  const Transport::Properties& properties = self_.ports[port];
  return properties.name.empty() ? properties.locator.ToString() : properties.name;
}

void EventLog::OnRail(const Peer& peer, const RailEvent& event, Time now) {
  if (rail_changes_.size() == kMaxChanges) rail_changes_.PopFront();
  rail_changes_.PushBack({now, event.kind, event.port, peer.address.host, event.datagram_size});
  Add(limits_[event.port].rail[static_cast<size_t>(event.kind)], now, [&] {
    const std::string rail =
        absl::StrCat("the rail from ", NameOf(event.port), " to ", PeerAt(peer, event.remote));
    if (event.kind == RailEvent::Kind::kLeft) return rail + " is down; using the others";
    if (event.kind == RailEvent::Kind::kReturned) return rail + " is back in use";
    return absl::StrCat(rail, " has a new MTU: datagrams of up to ", event.datagram_size, " bytes");
  });
}

void EventLog::OnDamage(const Peer* sender, const Route& from, Time now) {
  Add(limits_[from.port].damage, now, [&] {
    return absl::StrCat("dropped a corrupt datagram on ", NameOf(from.port),
                        sender != nullptr
                            ? " from " + PeerAt(*sender, from.remote != Locator()
                                                             ? from.remote
                                                             : sender->address.locators.front())
                            : "");
  });
}

void EventLog::OnSilence(const Peer& peer, const std::string& what, Time now) {
  Add(silence_, now, [&] {
    const auto describe = [&](std::string* out, const Pairing& pairing) {
      const Transport::Properties& port = self_.ports[pairing.id.from];
      absl::StrAppend(out, "from ", port.name, port.name.empty() ? "" : " ",
                      port.locator.ToString(), " to ",
                      peer.address.locators[pairing.id.to].ToString());
    };
    const bool ip = self_.ports.front().locator.kind() != Locator::Kind::kOpaque;
    return absl::StrCat(
        "peer ", Describe(peer.address), " ", what, "; still trying ", ip ? "UDP " : "",
        absl::StrJoin(PairPorts(self_.ports, peer.address.locators), ", ", describe));
  });
}

void EventLog::OnHeardAgain(const Peer& peer, Time now) {
  Add(heard_again_, now,
      [&] { return absl::StrCat("peer ", Describe(peer.address), " answers again"); });
}

void EventLog::OnHeldBack(const Peer& peer, const char* limit, Time now) {
  Add(held_back_, now, [&] {
    return absl::StrCat("sends to peer ", Describe(peer.address),
                        " are held back until it receives what it has: it is at its limit ", limit,
                        ", which FI_HOLDFAST_", absl::AsciiStrToUpper(limit), " sets");
  });
}

void EventLog::OnQueueFull(const Peer& peer, Time now) {
  Add(held_back_, now, [&] {
    return absl::StrCat("one-sided operations of peer ", Describe(peer.address),
                        " are held back until this program reads its completion queue, which is at "
                        "its limit (Limits::operations)");
  });
}

}  // namespace holdfast
