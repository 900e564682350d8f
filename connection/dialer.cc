#include "connection/dialer.h"

#include <algorithm>
#include <chrono>
#include <functional>
#include <utility>
#include <vector>

#include "base/subnet.h"
#include "reliability/round_trip.h"

namespace holdfast {
namespace {

using Type = wire::HandshakePacket::Type;

// Long enough for the queue at a listener that thousands dial at once, and for both sides' work
// with public keys on a busy host.
constexpr Duration kFirstRetry = std::chrono::milliseconds(2);
constexpr int kTriesBeforeSpares = 2;       // 5 ms.
constexpr int kTriesBeforeLastResorts = 7;  // About 60 ms.
// Among thousands of connections through a fabric with a dead spine, a few would otherwise meet it
// at try after try, and the whole job would wait for them.
constexpr int kHedgedTries = 3;
constexpr int kRoutesAtOnce = 3;
constexpr int kMaxCountedTries = 1000;

}  // namespace

void Dialer::Try(const Address& peer, Time now) {
  using enum Pairing::Rank;
  const Pairing::Rank rank = tries_ < kTriesBeforeSpares        ? kLikely
                             : tries_ < kTriesBeforeLastResorts ? kSpare
                                                                : kLastResort;
  if (challenged()) Send(peer, {rail()});
  if (!challenged() || rank > kLikely) {
    for (const Pairing& pairing : PairInterfaces(self_.interfaces().all(), peer.locators)) {
      if (pairing.rank <= rank && !(challenged() && pairing.id == rail())) Send(peer, pairing);
    }
  }

  next_try_ = now + BackOff(kFirstRetry, tries_);
  // The count wraps to a large number, so the wait stays long and the source port keeps changing.
  tries_ = tries_ < kMaxCountedTries ? tries_ + 1 : kMaxCountedTries / 2;
}

void Dialer::Send(const Address& peer, const Pairing& pairing) {
  const wire::RailId rail = pairing.id;
  Packet packet = challenged() ? confirming_->confirm : self_.Make(Type::kHello);
  packet.to = peer.incarnation;
  packet.nonce = nonce_;
  packet.rail = rail;
  const OwnInterface& interface = self_.interfaces()[rail.from];
  // Beyond a router, the route is the likeliest fault, so other source ports are tried at once.
  const bool routed = IsRouted(interface, peer.locators[rail.to]);
  const int ports = SourcePortsFor(interface, pairing.rank);
  const int hedged = routed && ports >= kRoutesAtOnce ? std::min(tries_, kHedgedTries) : 0;
  const int last = answered_at_ + hedged * (kRoutesAtOnce - 1) +
                   std::max(tries_ - (routed ? 0 : kTriesBeforeLastResorts), 0);
  const int count = hedged > 0 && hedged == tries_ ? kRoutesAtOnce : 1;
  for (int port = last + 1 - count; port <= last; ++port) {
    self_.SendRequest({peer.locators[rail.to], rail.from, static_cast<uint8_t>(port % ports)},
                      packet, credential_, challenged() ? confirming_->size : Packet::kHelloSize);
  }
}

void Dialer::OnFirstChallenge(const Packet& challenge, const wire::Allowances& allowances) {
  Packet confirm = self_.Reply(challenge, Type::kConfirm);
  crypto::KeyPair ephemeral = self_.NewEphemeral();
  crypto::Noise noise = Handshaker::BeginNoise(credential_, confirm);
  const wire::ConnectionId id = wire::Reverse(credential_.IdFor(ephemeral.public_key()));
  local_link_ = self_.AttachTo(challenge.local);
  confirm.noise = noise.WriteRequest(
      ephemeral, self_.Parameters(id, allowances, /*lossless=*/local_link_ != nullptr));
  confirming_ = std::make_unique<Confirming>(Confirming{std::move(confirm), challenge.welcome_size,
                                                        std::move(ephemeral), noise, id,
                                                        self_.interfaces().notice().version});
  StartTriesAfresh();
}

void Dialer::OnLaterChallenge(const Packet& challenge) {
  Packet& confirm = confirming_->confirm;
  if (challenge.stamp != confirm.stamp ||
      (challenge.cookie == confirm.cookie && challenge.welcome_size <= confirming_->size))
    return;
  confirming_->size = std::max<size_t>(confirming_->size, challenge.welcome_size);
  confirm.cookie = challenge.cookie;
  confirm.rail = challenge.rail;
  StartTriesAfresh();
}

void Dialer::StartTriesAfresh() {
  ruled_out_.reset();
  next_try_ = {};
  tries_ = 0;
}

std::optional<Agreement> Dialer::OnWelcome(const Packet& welcome) {
  if (!challenged()) return std::nullopt;
  crypto::Noise noise = confirming_->noise;
  const auto payload = noise.ReadResponse(confirming_->ephemeral, welcome.noise);
  std::optional<wire::Parameters> peer = payload ? wire::Parameters::From(*payload) : std::nullopt;
  if (!peer || (peer->lossless && (!local_link_ || LocalOf(peer->locators) == Locator())))
    return std::nullopt;
  // The listener may have gained this interface since it wrote its parameters.
  peer->locators.resize(std::max<size_t>(peer->locators.size(), welcome.interface + 1));
  if (!peer->lossless) local_link_.reset();
  auto ciphers = self_.CiphersFor(*peer, noise, Handshaker::Side::kDialer);
  return Agreement{incoming_id(),          {welcome.rail.from, welcome.interface},
                   *std::move(peer),       std::move(ciphers),
                   std::move(local_link_), /*dialed=*/true,
                   confirming_->told,      answered_at_};
}

Dialer::RuledOut Dialer::RuleOut(const Address& peer, const Locator& remote) {
  const std::span<const OwnInterface> own = self_.interfaces().all();
  const auto everywhere_if = [](bool so) { return so ? RuledOut::kEverywhere : RuledOut::kNotYet; };
  // The published part of a local locator can fit another host by chance.
  if (IsLocal(remote)) return everywhere_if(IsOnThisHost(own, peer.locators));
  const auto found = std::ranges::find(peer.locators, remote);
  // An endpoint that listens on every interface may answer from another address.
  if (found == peer.locators.end())
    return everywhere_if(std::ranges::count_if(peer.locators, std::not_fn(IsLocal)) == 1);
  ruled_out_.set(found - peer.locators.begin());
  // The likeliest come first.
  for (const Pairing& pairing : PairNetworkInterfaces(own, peer.locators)) {
    if (ruled_out_.test(pairing.id.to)) continue;
    return pairing.rank == Pairing::Rank::kLikely ? RuledOut::kNotYet : RuledOut::kWhereLikely;
  }
  return RuledOut::kEverywhere;
}

}  // namespace holdfast
