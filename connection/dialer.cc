#include "connection/dialer.h"

#include <algorithm>
#include <chrono>
#include <utility>
#include <vector>

#include "base/subnet.h"
#include "reliability/pairing.h"
#include "reliability/round_trip.h"

namespace holdfast {
namespace {

using Type = wire::HandshakePacket::Type;

// Long enough for the queue at a listener that thousands dial at once, and for both sides' work
// with public keys on a busy host.
constexpr Duration kFirstRetry = std::chrono::milliseconds(2);
constexpr int kTriesBeforeSpares = 2;          // 5 ms.
constexpr int kTriesBeforeAlternatePorts = 7;  // About 60 ms.
constexpr int kMaxCountedTries = 1000;

}  // namespace

void Dialer::Try(const Address& peer, Time now) {
  const bool early = tries_ < kTriesBeforeSpares;
  if (challenged()) Send(peer, rail());
  if (!challenged() || !early) {
    for (const Pairing& pairing : PairInterfaces(self_.interfaces(), peer.locators)) {
      if (!(pairing.spare && early) && !(challenged() && pairing.id == rail()))
        Send(peer, pairing.id);
    }
  }

  next_try_ = now + BackOff(kFirstRetry, tries_);
  // The count wraps to a large number, so the wait stays long and the source port keeps changing.
  tries_ = tries_ < kMaxCountedTries ? tries_ + 1 : kMaxCountedTries / 2;
}

void Dialer::Send(const Address& peer, wire::RailId rail) {
  Packet packet = challenged() ? confirming_->confirm : self_.Make(Type::kHello);
  packet.to = peer.incarnation;
  packet.nonce = nonce_;
  packet.rail = rail;
  const int source_port =
      std::max(tries_ - kTriesBeforeAlternatePorts, 0) % self_.interfaces()[rail.from].outlets;
  self_.SendRequest({peer.locators[rail.to], rail.from, static_cast<uint8_t>(source_port)},
                    std::move(packet), credential_,
                    challenged() ? confirming_->size : Packet::kHelloSize);
}

void Dialer::OnFirstChallenge(const Packet& challenge, const wire::Allowances& allowances) {
  Packet confirm = self_.Reply(challenge, Type::kConfirm);
  crypto::KeyPair ephemeral = self_.NewEphemeral();
  crypto::Noise noise = Handshaker::BeginNoise(credential_, confirm);
  const wire::ConnectionId id = wire::Reverse(credential_.IdFor(ephemeral.public_key()));
  local_link_ = self_.AttachTo(challenge.local);
  confirm.noise = noise.WriteRequest(
      ephemeral, self_.Parameters(id, allowances, /*lossless=*/local_link_ != nullptr));
  confirming_ = std::make_unique<Confirming>(
      Confirming{std::move(confirm), challenge.welcome_size, std::move(ephemeral), noise, id});
  StartTriesAfresh();
}

void Dialer::OnLaterChallenge(const Packet& challenge) {
  Packet& confirm = confirming_->confirm;
  if (challenge.stamp != confirm.stamp || challenge.cookie == confirm.cookie) return;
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
  if (!peer || welcome.interface >= peer->locators.size() ||
      (peer->lossless && (!local_link_ || !IsLocal(peer->locators.back()))))
    return std::nullopt;
  if (!peer->lossless) local_link_.reset();
  auto ciphers = self_.CiphersFor(*peer, noise, Handshaker::Side::kDialer);
  return Agreement{incoming_id(),          {welcome.rail.from, welcome.interface},
                   *std::move(peer),       std::move(ciphers),
                   std::move(local_link_), /*dialed=*/true};
}

bool Dialer::RuleOut(const Address& peer, const Locator& remote) {
  const auto found = std::ranges::find(peer.locators, remote);
  // An endpoint that listens on every interface may answer from another address.
  if (found == peer.locators.end()) return peer.locators.size() == 1;
  ruled_out_.set(found - peer.locators.begin());
  return std::ranges::all_of(
      PairInterfaces(self_.interfaces(), peer.locators),
      [&](const Pairing& pairing) { return pairing.spare || ruled_out_.test(pairing.id.to); });
}

}  // namespace holdfast
