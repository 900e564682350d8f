#include "wire/checksum.h"

#include "wire/xxh3.h"

namespace holdfast::wire {

uint64_t Hash(Bytes bytes) {
  static Xxh3* const kFastest = FastestXxh3();
  return kFastest(bytes.data(), bytes.size());
}

void Seal(std::span<std::byte> datagram) {
  Writer(datagram.last(kChecksumSize)).Put(Hash(datagram.first(datagram.size() - kChecksumSize)));
}

std::optional<Verified> Verified::From(Bytes datagram, bool unsealed) {
  if (datagram.size() <= kChecksumSize) return std::nullopt;
  const Bytes body = datagram.first(datagram.size() - kChecksumSize);
  if (!unsealed && Reader(datagram.last(kChecksumSize)).Get<uint64_t>() != Hash(body))
    return std::nullopt;
  return Verified(body);
}

}  // namespace holdfast::wire
