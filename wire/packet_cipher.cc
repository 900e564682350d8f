#include "wire/packet_cipher.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/check.h"

namespace holdfast::wire {
namespace {

uint64_t EpochOf(PacketNumber number) { return number.value() >> PacketCipher::kEpochBits; }

}  // namespace

void PacketCipher::Seal(RailId rail, PacketNumber::Wire number, Bytes header,
                        std::span<std::byte> text) {
  RailKey* key = Find(rail);
  const PacketNumber full = (key != nullptr ? key->latest : PacketNumber()).Unwrap(number);
  Check(key == nullptr || full > key->latest, "no nonce is used twice");
  if (key == nullptr || EpochOf(full) != EpochOf(key->latest)) key = &Adopt(Derive(rail, full));
  key->latest = full;
  key->aead.Seal(full.value(), header, text);
}

bool PacketCipher::Open(RailId rail, PacketNumber::Wire number, Bytes header, Bytes sealed,
                        std::byte* plain) {
  RailKey* key = Find(rail);
  const PacketNumber full = (key != nullptr ? key->latest : PacketNumber()).Unwrap(number);
  if (key != nullptr && EpochOf(full) == EpochOf(key->latest)) {
    if (!key->aead.Open(full.value(), header, sealed, plain)) return false;
    key->latest = std::max(key->latest, full);
    return true;
  }
  // Nothing is kept of this key unless the packet is genuine, and newer than the key in use.
  RailKey other = Derive(rail, full);
  if (!other.aead.Open(full.value(), header, sealed, plain)) return false;
  if (key == nullptr || full > key->latest) Adopt(std::move(other));
  return true;
}

PacketCipher::RailKey* PacketCipher::Find(RailId rail) {
  const auto found = std::ranges::find(keys_, rail, &RailKey::rail);
  return found != keys_.end() ? &*found : nullptr;
}

PacketCipher::RailKey PacketCipher::Derive(RailId rail, PacketNumber number) const {
  const std::array rail_byte{std::byte{rail.ToByte()}};
  return {rail, number, crypto::Aead(derive_.Of({rail_byte, crypto::BytesOf(EpochOf(number))}))};
}

PacketCipher::RailKey& PacketCipher::Adopt(RailKey key) {
  RailKey* old = Find(key.rail);
  return old != nullptr ? *old = std::move(key) : keys_.emplace_back(std::move(key));
}

}  // namespace holdfast::wire
