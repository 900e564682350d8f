#include "connection/event_log.h"

#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "base/text.h"

namespace holdfast {
namespace {

std::string PeerAt(const Address& peer, const Locator& locator) {
  return "peer " + Describe({.locators = {locator}, .host = peer.host, .rank = peer.rank});
}

}  // namespace

void EventLog::Add(Topic& topic, Time now, absl::FunctionRef<std::string()> line) {
  if (!topic.limit.Allow(now)) {
    ++topic.left_out;
    return;
  }
  std::string& added = lines_.emplace_back(line());
  if (topic.left_out > 0)
    absl::StrAppend(&added, " (and ", std::exchange(topic.left_out, 0), " more such)");
}

std::string EventLog::NameOf(uint8_t interface) const {
  const OwnInterface& properties = interfaces_[interface];
  return properties.name.empty() ? properties.locator.ToString() : properties.name;
}

void EventLog::OnRail(const Address& peer, const RailEvent& event, Time now) {
  if (rail_changes_.size() == kMaxChanges) rail_changes_.PopFront();
  rail_changes_.PushBack({now, event.kind, event.interface, peer.host, event.datagram_size});
  Add(topics_[event.interface].rail[static_cast<size_t>(event.kind)], now, [&] {
    const std::string rail =
        absl::StrCat("the rail from ", NameOf(event.interface), " to ", PeerAt(peer, event.remote));
    if (event.kind == RailEvent::Kind::kDown) return rail + " is down; using the others";
    if (event.kind == RailEvent::Kind::kReturned) return rail + " is back in use";
    return absl::StrCat(rail, " has a new MTU: datagrams of up to ", event.datagram_size, " bytes");
  });
}

void EventLog::OnCorrupt(const Address* sender, const Route& from, Time now) {
  Add(topics_[from.interface].corruption, now, [&] {
    return absl::StrCat(
        "dropped a corrupt datagram on ", NameOf(from.interface),
        sender != nullptr
            ? " from " +
                  PeerAt(*sender, from.remote != Locator() ? from.remote : sender->locators.front())
            : "");
  });
}

void EventLog::OnRefusedDialer(const Route& from, const std::string& why, Time now) {
  Add(refused_dialer_, now, [&] {
    return absl::StrCat("refused a connection from ", from.remote.ToString(), ", which ", why);
  });
}

void EventLog::OnSilence(const Address& peer, absl::FunctionRef<std::string()> what, Time now) {
  Add(silence_, now, [&] { return absl::StrCat("peer ", Describe(peer), " ", what()); });
}

void EventLog::OnStall() {
  for (const OwnInterface& interface : interfaces_.all()) {
    if (!interface.advice.empty() && !std::exchange(advised_, true))
      lines_.push_back("a peer is silent. " + interface.advice);
  }
}

void EventLog::OnHeardAgain(const Address& peer, Time now) {
  Add(heard_again_, now, [&] { return absl::StrCat("peer ", Describe(peer), " answers again"); });
}

void EventLog::OnHeldBack(const Address& peer, const char* limit, Time now) {
  Add(held_back_, now, [&] {
    return absl::StrCat("sends to peer ", Describe(peer),
                        " are held back until it receives what it has: it is at its limit ", limit,
                        ", which FI_HOLDFAST_", absl::AsciiStrToUpper(limit), " sets");
  });
}

void EventLog::OnQueueFull(const Address& peer, Time now) {
  Add(held_back_, now, [&] {
    return absl::StrCat("one-sided operations of peer ", Describe(peer),
                        " are held back until this program reads its completion queue, which is at "
                        "its limit (Limits::operations)");
  });
}

}  // namespace holdfast
