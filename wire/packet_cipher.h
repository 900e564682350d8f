#ifndef HOLDFAST_WIRE_PACKET_CIPHER_H_
#define HOLDFAST_WIRE_PACKET_CIPHER_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "crypto/primitives.h"
#include "seq/sequence_number.h"
#include "wire/bytes.h"
#include "wire/rail_id.h"

namespace holdfast::wire {

// Encrypts or decrypts the packets of one direction of one connection.
//
// A packet's nonce is its number. Numbers are per rail, so each rail has keys of its own, and it
// changes key whenever its numbers enter a new epoch. A packet's header therefore says which key it
// needs: a change takes no signal, and no loss or reordering can confuse it. Numbers start just
// below the end of an epoch, so every connection changes keys in its first moments.
class PacketCipher {
 public:
  // An epoch has 2^22 packets. RFC 9001, section 6.6, allows AES-GCM 2^23 of the largest size.
  static constexpr int kEpochBits = 22;

  explicit PacketCipher(const crypto::Key& secret) : derive_(secret) {}

  // As in crypto::Aead. A rail's numbers must rise from one Seal() to the next.
  void Seal(RailId rail, PacketNumber::Wire number, Bytes header, std::span<std::byte> text);
  [[nodiscard]] bool Open(RailId rail, PacketNumber::Wire number, Bytes header, Bytes sealed,
                          std::byte* plain);

 private:
  struct RailKey {
    RailId rail;
    PacketNumber latest;  // In the key's epoch.
    crypto::Aead aead;
  };

  RailKey* Find(RailId rail);
  RailKey Derive(RailId rail, PacketNumber number) const;
  // Makes it the key that its rail is using.
  RailKey& Adopt(RailKey key);

  crypto::Hmac derive_;
  std::vector<RailKey> keys_;  // One for each rail that has had a genuine packet.
};

struct PacketCiphers {
  PacketCipher incoming;
  PacketCipher outgoing;
};

}  // namespace holdfast::wire

#endif  // HOLDFAST_WIRE_PACKET_CIPHER_H_
