#include "connection/acceptor.h"

#include <optional>
#include <utility>
#include <variant>

#include "wire/frames.h"

namespace holdfast {
namespace {

using Packet = wire::HandshakePacket;
using Reason = Packet::Reason;

}  // namespace

void Acceptor::OnRequest(const Packet& request, const Route& from, Time now) {
  if (const Reason objection = self_.Objection(request); objection != Reason::kNone) {
    ++counters_.stray;
    Refuse(request, from, objection);
  } else if (request.type == Packet::Type::kConfirm) {
    OnConfirm(request, from, now);
  } else {
    Packet challenge = self_.Reply(request, Packet::Type::kChallenge);
    challenge.cookie = self_.CookieFor(request);
    self_.Send(from, challenge);
  }
}

void Acceptor::OnConfirm(const Packet& confirm, const Route& from, Time now) {
  const auto welcome = [&] { self_.Send(from, self_.Reply(confirm, Packet::Type::kWelcome)); };
  const Connection* known = table_.FindByIncarnation(confirm.from);
  if (known != nullptr && known->has_accepted(confirm)) return welcome();

  const bool dialing = known != nullptr && known->state() == Connection::State::kDialing;
  const bool ours_wins =
      dialing && known->has_been_challenged() && self_.incarnation() < confirm.from;
  if (ours_wins || confirm.from == self_.incarnation()) return;
  if (confirm.cookie != self_.CookieFor(confirm))
    return Refuse(confirm, from, Reason::kStaleCookie);
  if (!listening_ && !dialing) return Refuse(confirm, from, Reason::kClosed);

  // The observed address is preferred to the advertised one, which may be a guess or behind NAT.
  Address address{confirm.from, confirm.locators, confirm.host, confirm.rank};
  if (!confirm.alternate_port) address.locators[confirm.interface] = from.remote;
  Connection* connection = directory_.ForDialer(address, now);
  if (connection == nullptr) return Refuse(confirm, from, Reason::kFull);
  connection->Accept(confirm, std::move(address), from.interface, now);
  welcome();
}

void Acceptor::Refuse(const Packet& request, const Route& from, Reason reason) {
  self_.Send(from, self_.Reply(request, Packet::Type::kRefusal, reason));
}

void Acceptor::OnStrayPacket(const wire::Packet& packet, const Route& from, Time now) {
  ++counters_.stray;
  Locator sender = from.remote;
  if (sender == Locator()) {
    wire::FrameReader frames(packet.frames);
    const std::optional<wire::Frame> first = frames.Next();
    if (const auto* ping = first ? std::get_if<wire::PingFrame>(&*first) : nullptr)
      sender = ping->locator;
  }
  if (sender.kind() != self_.interfaces()[from.interface].locator.kind() || !resets_.Allow(now))
    return;
  Packet reset = self_.Reset(packet.header.connection, Reason::kUnknownConnection);
  reset.cookie = packet.header.rail.ToByte();
  self_.Send({sender, from.interface}, reset);
}

}  // namespace holdfast
