#include "connection/dialer.h"

#include <algorithm>
#include <chrono>
#include <vector>

#include "reliability/pairing.h"
#include "reliability/round_trip.h"

namespace holdfast {
namespace {

using Type = wire::HandshakePacket::Type;

constexpr Duration kFirstRetry = std::chrono::microseconds(500);
constexpr int kTriesBeforeSpares = 4;           // About 4 ms.
constexpr int kTriesBeforeAlternatePorts = 10;  // About 60 ms.
constexpr int kMaxCountedTries = 1000;

}  // namespace

void Dialer::Try(const Address& peer, Time now) {
  const wire::HandshakePacket packet = NextPacket(peer);
  const auto send = [&](wire::RailId rail) {
    const int source_port =
        std::max(tries_ - kTriesBeforeAlternatePorts, 0) % self_.interfaces()[rail.from].outlets;
    self_.Send({peer.locators[rail.to], rail.from, static_cast<uint8_t>(source_port)}, packet);
  };
  const bool early = tries_ < kTriesBeforeSpares;
  if (challenge_) send(rail_);
  if (!challenge_ || !early) {
    for (const Pairing& pairing : PairInterfaces(self_.interfaces(), peer.locators)) {
      if (!(pairing.spare && early) && !(challenge_ && pairing.id == rail_)) send(pairing.id);
    }
  }

  next_try_ = now + BackOff(kFirstRetry, tries_);
  // The count wraps to a large number, so the wait stays long and the source port keeps changing.
  tries_ = tries_ < kMaxCountedTries ? tries_ + 1 : kMaxCountedTries / 2;
}

wire::HandshakePacket Dialer::NextPacket(const Address& peer) const {
  if (challenge_) return self_.Reply(*challenge_, Type::kConfirm);
  wire::HandshakePacket hello = self_.Make(Type::kHello);
  hello.to = peer.incarnation;
  hello.nonce = nonce_;
  return hello;
}

void Dialer::OnChallenge(const wire::HandshakePacket& challenge, uint8_t interface) {
  rail_ = {interface, challenge.interface};
  ruled_out_.reset();
  challenge_ = challenge;
  next_try_ = {};
  tries_ = 0;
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
