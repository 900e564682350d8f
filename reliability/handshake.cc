#include "reliability/handshake.h"

#include <algorithm>
#include <chrono>

#include "base/random.h"
#include "base/subnet.h"
#include "reliability/round_trip.h"

namespace holdfast {
namespace {

using Reason = wire::Signal::Reason;
using Type = wire::Signal::Type;

constexpr Duration kFirstRetry = std::chrono::microseconds(500);
constexpr int kMaxCountedTries = 1000;

}  // namespace

Address Identity::address() const {
  Address address{.incarnation = incarnation, .host = host, .rank = rank};
  for (const Transport::Properties& port : ports) address.locators.push_back(port.locator);
  return address;
}

wire::Signal Identity::Signal(Type type) const {
  size_t receive_buffer = UINT32_MAX;
  size_t max_datagram = 0;
  for (const Transport::Properties& port : ports) {
    if (IsLocal(port.locator)) continue;  // Both ends of those are alike.
    receive_buffer = std::min(receive_buffer, port.receive_buffer);
    max_datagram = std::max(max_datagram, port.max_datagram);
  }
  return {
      .type = type,
      .job = job,
      .from = incarnation,
      .receive_buffer = static_cast<uint32_t>(receive_buffer),
      .max_datagram = static_cast<uint16_t>(max_datagram),
      .locators = address().locators,
      .host = host,
      .rank = rank,
  };
}

wire::Signal Identity::Reply(const wire::Signal& request, Type type, Reason reason) const {
  wire::Signal reply = Signal(type);
  reply.reason = reason;
  reply.to = request.from;
  reply.nonce = request.nonce;
  reply.cookie = request.cookie;
  return reply;
}

wire::Signal Identity::Reset(wire::SessionId incoming, Reason reason) const {
  wire::Signal reset = Signal(Type::kReset);
  reset.reason = reason;
  reset.nonce = static_cast<uint64_t>(incoming);
  return reset;
}

Reason Identity::Objection(const wire::Signal& request) const {
  if (request.oldest_version > wire::kVersion || request.newest_version < wire::kVersion) {
    return Reason::kOtherVersion;
  }
  if (request.to != 0 && request.to != incarnation) return Reason::kOtherIncarnation;
  if (request.job != job) return Reason::kOtherJob;
  return Reason::kNone;
}

SessionIds SessionIds::From(uint64_t nonce, uint64_t cookie, Side side) {
  const wire::SessionId to_listener{Mix(nonce, cookie) & ~uint64_t{1}};
  const wire::SessionId to_dialer = Reverse(to_listener);
  return side == Side::kDialer ? SessionIds{to_dialer, to_listener}
                               : SessionIds{to_listener, to_dialer};
}

wire::SessionId SessionIds::Reverse(wire::SessionId id) {
  return wire::SessionId{static_cast<uint64_t>(id) ^ 1};
}

void Dialer::OnChallenge(const wire::Signal& challenge, uint8_t port) {
  rail_ = {port, challenge.port};
  refused_.reset();
  challenge_ = challenge;
  next_try_ = {};
  tries_ = 0;
}

wire::Signal Dialer::Try(const Identity& self, uint64_t peer_incarnation, Time now) {
  next_try_ = now + BackOff(kFirstRetry, tries_);
  // It stays large, and keeps changing, for as long as the peer does not answer.
  tries_ = tries_ < kMaxCountedTries ? tries_ + 1 : kMaxCountedTries / 2;
  if (challenge_) return self.Reply(*challenge_, Type::kConfirm);
  wire::Signal hello = self.Signal(Type::kHello);
  hello.to = peer_incarnation;
  hello.nonce = nonce_;
  return hello;
}

uint64_t Cookies::For(uint64_t peer_incarnation, uint64_t nonce) const {
  return Mix(Mix(secret_, generations_[peer_incarnation % kGenerations]),
             Mix(peer_incarnation, nonce));
}

}  // namespace holdfast
