#include "wire/reset.h"

#include "crypto/primitives.h"

namespace holdfast::wire {
namespace {

constexpr uint8_t kResetForm = 0xb0;

}  // namespace

std::optional<Reset> Reset::From(const Verified& datagram) {
  Reader reader(datagram.body());
  reader.Require(reader.Get<uint8_t>() == kResetForm);
  const Reset reset{.rail = RailId::FromByte(reader.Get<uint8_t>()),
                    .connection = reader.Get<ConnectionId>(),
                    .reason = reader.Get<Reason>(),
                    .signature = reader.Get<uint64_t>()};
  return reader.ok() ? std::optional(reset) : std::nullopt;
}

std::array<std::byte, Reset::kSize> Reset::ToBytes() const {
  std::array<std::byte, kSize> bytes{};
  Writer writer(bytes);
  writer.Put(kResetForm);
  writer.Put(rail.ToByte());
  writer.Put(connection);
  writer.Put(reason);
  writer.Put(signature);
  Seal(bytes);
  return bytes;
}

uint64_t Reset::SignatureUnder(const ResetKey& key) const {
  return crypto::Hmac(key).Of({std::as_bytes(std::span(&reason, 1))}).ToNumber();
}

}  // namespace holdfast::wire
