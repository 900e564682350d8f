#include "connection/handshake.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/subnet.h"
#include "wire/checksum.h"
#include "wire/reset.h"

namespace holdfast {

Handshaker::Handshaker(const Identity& identity, Outboxes& outboxes)
    : outboxes_(outboxes),
      random_(identity.random),
      interfaces_(identity.interfaces),
      follows_host_(identity.follows_host),
      address_(NewAddress(identity)),
      job_(wire::Hash(crypto::BytesOf(identity.job_key))),
      encrypt_(identity.encrypt),
      secret_(Credential::DigestOf(identity.secret)) {}

crypto::Key Handshaker::NewKey() {
  crypto::Key key;
  for (wire::Writer writer(key); writer.room() > 0;) writer.Put(random_());
  return key;
}

Address Handshaker::NewAddress(const Identity& identity) {
  Address address{.incarnation = std::max<uint64_t>(random_(), 1),
                  .host = identity.host.substr(0, Packet::kMaxHost),
                  .rank = identity.rank};
  address.locators = Locators();
  if (identity.needs_token)
    std::copy_n(NewKey().begin(), address.token.size(), address.token.begin());
  return address;
}

std::vector<Locator> Handshaker::Locators() const {
  std::vector<Locator> locators;
  for (const OwnInterface& interface : interfaces_.all()) locators.push_back(interface.locator);
  return locators;
}

void Handshaker::ChangeInterfaces(std::vector<OwnInterface> interfaces) {
  outboxes_.Fit(interfaces);
  interfaces_.Change(std::move(interfaces));
  address_.locators = Locators();
  welcome_size_ = MeasureWelcome();
}

// Noise

crypto::Noise Handshaker::BeginNoise(const Credential& credential, const Packet& confirm) {
  const std::array<uint64_t, 6> prologue{wire::kVersion, confirm.job,   confirm.from,
                                         confirm.to,     confirm.nonce, confirm.stamp};
  return {credential.pre_shared_key(), std::as_bytes(std::span(prologue))};
}

std::vector<std::byte> Handshaker::Parameters(wire::ConnectionId incoming_id,
                                              const wire::Allowances& allowances,
                                              bool lossless) const {
  size_t receive_buffer = UINT32_MAX;
  for (const OwnInterface& interface : interfaces_.all()) {
    if (!IsLocal(interface.locator))
      receive_buffer = std::min(receive_buffer, interface.receive_buffer);
  }
  return wire::Parameters{.locators = interfaces_.notice().locators,
                          .token = address_.token,
                          .reset_key = ResetKeyFor(incoming_id),
                          .encrypt = encrypt_,
                          .receive_buffer = static_cast<uint32_t>(receive_buffer),
                          .max_datagram = interfaces_.notice().max_datagram,
                          .allowances = allowances,
                          .lossless = lossless}
      .ToBytes();
}

std::unique_ptr<wire::PacketCiphers> Handshaker::CiphersFor(const wire::Parameters& peer,
                                                            const crypto::Noise& noise,
                                                            Side side) const {
  if (!encrypt_ && !peer.encrypt) return nullptr;
  auto [incoming, outgoing] = noise.Split();
  if (side == Side::kDialer) std::swap(incoming, outgoing);
  return std::make_unique<wire::PacketCiphers>(
      wire::PacketCiphers{wire::PacketCipher(incoming), wire::PacketCipher(outgoing)});
}

uint16_t Handshaker::MeasureWelcome() const {
  constexpr wire::Allowances kWidest{UINT32_MAX, UINT32_MAX, UINT32_MAX, UINT32_MAX, UINT32_MAX};
  Packet welcome = Make(Packet::Type::kWelcome);
  welcome.locator = std::ranges::max(address_.locators, {},
                                     [](const Locator& one) { return one.bytes().size(); });
  welcome.noise.resize(crypto::Noise::kOverhead +
                       Parameters({}, kWidest, /*lossless=*/true).size());
  std::array<std::byte, Packet::kMaxSize> bytes;
  return static_cast<uint16_t>(wire::WriteHandshake(welcome, &credential_.prover(), bytes));
}

// Packets

Handshaker::Packet Handshaker::Make(Packet::Type type) const {
  // Anyone can get a refusal, so it does not say who this endpoint is.
  if (type == Packet::Type::kRefusal) return {.type = type, .from = 1};
  return {.type = type,
          .job = job_,
          .from = incarnation(),
          .host = address_.host,
          .rank = address_.rank};
}

Handshaker::Packet Handshaker::Reply(const Packet& request, Packet::Type type) const {
  Packet reply = Make(type);
  reply.to = request.from;
  reply.nonce = request.nonce;
  reply.cookie = request.cookie;
  reply.rail = request.rail;
  reply.stamp = request.stamp;
  return reply;
}

void Handshaker::SendRequest(const Route& to, Packet packet, const Credential& credential,
                             size_t least) {
  Send(to, std::move(packet), credential, least, Packet::kMaxSize);
}

void Handshaker::SendAnswer(const Route& to, Packet packet, size_t most) {
  Send(to, std::move(packet), credential_, 0, most);
}

void Handshaker::Send(const Route& to, Packet packet, const Credential& credential, size_t least,
                      size_t most) {
  packet.alternate_port = to.source_port != 0;
  packet.locator = interfaces_[to.interface].locator;
  packet.with_token = credential.has_token();
  packet.with_secret = credential.has_secret();
  packet.interface = to.interface;
  std::array<std::byte, Packet::kMaxSize> bytes;
  const size_t size = wire::WriteHandshake(packet, &credential.prover(), bytes, least);
  if (size <= most) outboxes_.Add(to, {bytes.data(), size});
}

// Resets

wire::ResetKey Handshaker::ResetKeyFor(wire::ConnectionId incoming_id) const {
  wire::ResetKey key;
  std::copy_n(reset_keys_.Of({crypto::BytesOf(static_cast<uint64_t>(incoming_id))}).begin(),
              key.size(), key.begin());
  return key;
}

void Handshaker::SendReset(const Route& to, wire::ConnectionId incoming_id, wire::Reason reason,
                           wire::RailId rail) {
  wire::Reset reset{rail, incoming_id, reason};
  reset.signature = reset.SignatureUnder(ResetKeyFor(incoming_id));
  outboxes_.Add(to, reset.ToBytes());
}

}  // namespace holdfast
