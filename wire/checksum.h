// Every datagram that is not encrypted ends with the XXH3-64 of all its other bytes. It guards
// against accidents, not against attackers.

#ifndef HOLDFAST_WIRE_CHECKSUM_H_
#define HOLDFAST_WIRE_CHECKSUM_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "wire/bytes.h"

namespace holdfast::wire {

inline constexpr size_t kChecksumSize = 8;

// XXH3-64 with seed 0, on the widest vector instructions that this processor has.
uint64_t Hash(Bytes bytes);

// Overwrites the last kChecksumSize bytes of `datagram` with the checksum of the others.
void Seal(std::span<std::byte> datagram);

// The body of a datagram whose checksum held. The parsers accept nothing else, so no field can be
// believed before it has been verified.
class Verified {
 public:
  // One that is `unsealed` came by a way that cannot damage it, and its checksum means nothing.
  static std::optional<Verified> From(Bytes datagram, bool unsealed = false);

  Bytes body() const { return body_; }

 private:
  explicit Verified(Bytes body) : body_(body) {}

  Bytes body_;
};

}  // namespace holdfast::wire

#endif  // HOLDFAST_WIRE_CHECKSUM_H_
