#include "connection/handshake.h"

#include <algorithm>
#include <utility>

#include "base/subnet.h"
#include "wire/checksum.h"

namespace holdfast {

ConnectionIds ConnectionIds::From(uint64_t nonce, uint64_t cookie, Side side) {
  const wire::ConnectionId to_listener{Mix(nonce, cookie) & ~uint64_t{1}};
  const wire::ConnectionId to_dialer = Reverse(to_listener);
  return side == Side::kDialer ? ConnectionIds{to_dialer, to_listener}
                               : ConnectionIds{to_listener, to_dialer};
}

wire::ConnectionId ConnectionIds::Reverse(wire::ConnectionId id) {
  return wire::ConnectionId{static_cast<uint64_t>(id) ^ 1};
}

Handshaker::Handshaker(Identity identity, Outboxes& outboxes)
    : identity_(std::move(identity)),
      outboxes_(outboxes),
      random_(identity_.seed),
      incarnation_(std::max<uint64_t>(random_.Next(), 1)),
      job_(wire::Hash(std::as_bytes(std::span(identity_.job_key)))),
      cookie_secret_(random_.Next()) {
  identity_.host.resize(std::min(identity_.host.size(), Packet::kMaxHost));
}

Address Handshaker::address() const {
  Address address{.incarnation = incarnation_, .host = identity_.host, .rank = identity_.rank};
  for (const Transport::Properties& interface : interfaces())
    address.locators.push_back(interface.locator);
  return address;
}

uint64_t Handshaker::CookieFor(const Packet& request) const {
  return Mix(Mix(cookie_secret_, generations_[request.from % kGenerations]),
             Mix(request.from, request.nonce));
}

Handshaker::Packet::Reason Handshaker::Objection(const Packet& request) const {
  if (request.oldest_version > wire::kVersion || request.newest_version < wire::kVersion)
    return Packet::Reason::kOtherVersion;
  if (request.to != 0 && request.to != incarnation_) return Packet::Reason::kOtherIncarnation;
  return request.job != job_ ? Packet::Reason::kOtherJob : Packet::Reason::kNone;
}

Handshaker::Packet Handshaker::Make(Packet::Type type) const {
  size_t receive_buffer = UINT32_MAX;
  size_t max_datagram = 0;
  for (const Transport::Properties& interface : interfaces()) {
    if (IsLocal(interface.locator)) continue;  // Shared memory has the same sizes at both ends.
    receive_buffer = std::min(receive_buffer, interface.receive_buffer);
    max_datagram = std::max(max_datagram, interface.max_datagram);
  }
  return {
      .type = type,
      .job = job_,
      .from = incarnation_,
      .receive_buffer = static_cast<uint32_t>(receive_buffer),
      .max_datagram = static_cast<uint16_t>(max_datagram),
      .locators = address().locators,
      .host = identity_.host,
      .rank = identity_.rank,
  };
}

Handshaker::Packet Handshaker::Reply(const Packet& request, Packet::Type type,
                                     Packet::Reason reason) const {
  Packet reply = Make(type);
  reply.reason = reason;
  reply.to = request.from;
  reply.nonce = request.nonce;
  reply.cookie = request.cookie;
  return reply;
}

Handshaker::Packet Handshaker::Reset(wire::ConnectionId incoming, Packet::Reason reason) const {
  Packet reset = Make(Packet::Type::kReset);
  reset.reason = reason;
  reset.nonce = static_cast<uint64_t>(incoming);
  return reset;
}

}  // namespace holdfast
