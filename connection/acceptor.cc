#include "connection/acceptor.h"

#include <algorithm>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "connection/refusals.h"
#include "wire/frames.h"

namespace holdfast {
namespace {

using Packet = wire::HandshakePacket;
using wire::Reason;

}  // namespace

void Acceptor::OnRequest(const Packet& packet, const wire::Verified& datagram, const Route& from,
                         Time now) {
  const Request request{packet, from, datagram.body().size() + wire::kChecksumSize};
  if (const Reason objection = Objection(packet, datagram); objection != Reason::kNone) {
    TurnAway(request, objection, now);
  } else if (packet.type == Packet::Type::kConfirm) {
    OnConfirm(request, now);
  } else {
    Challenge(request, self_.cookies().NewStamp(now));
  }
}

Reason Acceptor::Objection(const Packet& request, const wire::Verified& datagram) const {
  const Credential& own = self_.credential();
  if (!request.speaks_our_version()) return Reason::kOtherVersion;
  if (request.to != 0 && request.to != self_.incarnation()) return Reason::kOtherIncarnation;
  if (own.has_token() && !request.with_token) return Reason::kTokenNeeded;
  if (own.has_secret() != request.with_secret)
    return own.has_secret() ? Reason::kSecretNeeded : Reason::kNoSecretHere;
  if (!wire::IsProved(datagram, own.prover()))
    return own.has_secret() ? Reason::kOtherSecret : Reason::kTokenNeeded;
  return request.job != self_.job() ? Reason::kOtherJob : Reason::kNone;
}

void Acceptor::TurnAway(const Request& request, Reason objection, Time now) {
  ++(objection >= Reason::kTokenNeeded ? counters_.denied : counters_.stray);
  if (!refusals_.Allow(now)) return;
  Refuse(request, objection);
  if (const std::string why = ExplainToListener(objection, request.packet); !why.empty())
    log_.OnRefusedDialer(request.from, why, now);
}

void Acceptor::OnConfirm(const Request& request, Time now) {
  const Packet& confirm = request.packet;
  if (confirm.noise.size() < crypto::Noise::kOverhead) {
    ++counters_.malformed;
    return;
  }
  const wire::ConnectionId id =
      self_.credential().IdFor(std::span(confirm.noise).first(sizeof(crypto::Key)));
  if (const Connection* accepted = table_.FindByIncomingId(id)) {
    if (!accepted->unconfirmed_welcome().empty()) return Welcome(request, *accepted);
    ++counters_.duplicates;
    return;
  }

  const Connection* known = table_.FindByIncarnation(confirm.from);
  const bool dialing = known != nullptr && known->state() == Connection::State::kDialing;
  const bool ours_wins =
      dialing && known->has_been_challenged() && self_.incarnation() < confirm.from;
  if (ours_wins || confirm.from == self_.incarnation()) return;
  if (!self_.cookies().IsFresh(confirm.stamp, confirm.from, now)) {
    ++counters_.stray;
    return Refuse(request, Reason::kStaleCookie);
  }
  // Our welcome may have grown since the challenge, with a new interface.
  if (confirm.cookie != self_.cookies().CookieFor(confirm, confirm.stamp, request.from.remote) ||
      request.size < self_.welcome_size())
    return Challenge(request, confirm.stamp);
  listening_ || dialing ? Accept(request, id, now) : Refuse(request, Reason::kClosed);
}

void Acceptor::Accept(const Request& request, wire::ConnectionId id, Time now) {
  const Packet& confirm = request.packet;
  crypto::Noise noise = Handshaker::BeginNoise(self_.credential(), confirm);
  const auto payload = noise.ReadRequest(confirm.noise);
  std::optional<wire::Parameters> peer = payload ? wire::Parameters::From(*payload) : std::nullopt;
  if (!peer || !noise.Agree(self_.NewEphemeral())) {
    ++counters_.malformed;
    return;
  }
  // An incarnation is no secret, so one who claims a known peer's must have that peer's token too.
  if (const Connection* known = table_.FindByIncarnation(confirm.from);
      known != nullptr && known->address().token != Address::Token() &&
      !crypto::SameBytes(known->address().token, peer->token)) {
    ++counters_.denied;
    return;
  }

  // The observed address is preferred to the advertised one, which may be a guess or behind NAT.
  // The dialer may also have gained this interface since it wrote its parameters.
  const Locator& source = confirm.alternate_port ? confirm.locator : request.from.remote;
  if (source.kind() != request.from.remote.kind()) {
    ++counters_.malformed;
    return;
  }
  peer->locators.resize(std::max<size_t>(peer->locators.size(), confirm.interface + 1));
  peer->locators[confirm.interface] = source;
  Address address{confirm.from, peer->locators, confirm.host, confirm.rank, peer->token};
  Connection* connection = directory_.ForDialer(address, now);
  if (connection == nullptr) return Refuse(request, Reason::kFull);
  auto link = peer->lossless ? self_.AttachTo(LocalOf(peer->locators)) : nullptr;
  std::vector<std::byte> welcome =
      noise.WriteResponse(self_.Parameters(id, connection->Allow(), /*lossless=*/link != nullptr));
  auto ciphers = self_.CiphersFor(*peer, noise, Handshaker::Side::kListener);
  connection->Accept(std::move(address),
                     {id,
                      {request.from.interface, confirm.interface},
                      *std::move(peer),
                      std::move(ciphers),
                      std::move(link),
                      /*dialed=*/false,
                      self_.interfaces().notice().version},
                     std::move(welcome), now);
  Welcome(request, *connection);
}

void Acceptor::Challenge(const Request& request, uint64_t stamp) {
  Packet challenge = self_.Reply(request.packet, Packet::Type::kChallenge);
  challenge.stamp = stamp;
  challenge.cookie = self_.cookies().CookieFor(request.packet, stamp, request.from.remote);
  challenge.welcome_size = self_.welcome_size();
  if (self_.local_port() != nullptr) challenge.local = self_.local_locator();
  self_.SendAnswer(request.from, std::move(challenge), request.size);
}

void Acceptor::Welcome(const Request& request, const Connection& connection) {
  Packet welcome = self_.Reply(request.packet, Packet::Type::kWelcome);
  const wire::Bytes noise = connection.unconfirmed_welcome();
  welcome.noise.assign(noise.begin(), noise.end());
  self_.SendAnswer(request.from, std::move(welcome), request.size);
}

void Acceptor::Refuse(const Request& request, Reason reason) {
  Packet refusal = self_.Reply(request.packet, Packet::Type::kRefusal);
  refusal.reason = reason;
  self_.SendAnswer(request.from, std::move(refusal), request.size);
}

void Acceptor::OnStrayPacket(const wire::Packet& packet, const Route& from, Time now) {
  ++counters_.stray;
  // A keep-alive may cross a close, and its sender awaits nothing.
  if (packet.header.redundant) return;
  Locator sender = from.remote;
  if (sender == Locator()) {
    wire::FrameReader frames(packet.frames);
    const std::optional<wire::Frame> first = frames.Next();
    if (const auto* ping = first ? std::get_if<wire::PingFrame>(&*first) : nullptr)
      sender = ping->locator;
  }
  if (sender.kind() == self_.interfaces()[from.interface].locator.kind() &&
      packet.size() >= wire::Reset::kSize && resets_.Allow(now)) {
    self_.SendReset({sender, from.interface}, packet.header.connection, Reason::kUnknownConnection,
                    packet.header.rail);
  }
}

}  // namespace holdfast
