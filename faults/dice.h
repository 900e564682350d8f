#ifndef HOLDFAST_FAULTS_DICE_H_
#define HOLDFAST_FAULTS_DICE_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "base/random.h"
#include "faults/rule.h"
#include "faults/tally.h"
#include "holdfast/transport.h"
#include "wire/bytes.h"

namespace holdfast {

// What is to become of one datagram.
struct Mishap {
  bool harmless() const {
    return copies == 1 && !flipped_bit && !swapped_words && !cut_to && delay == Duration{};
  }
  void Damage(std::vector<std::byte>& datagram) const;

  int copies = 1;  // 0 if it is dropped.
  std::optional<size_t> flipped_bit;
  std::optional<std::pair<size_t, size_t>>
      swapped_words;  // Of 16 bits, which UDP's checksum misses.
  std::optional<size_t> cut_to;
  Duration delay{};
};

// A datagram on its way through one of an endpoint's ports.
struct Passage {
  wire::Bytes datagram;
  const Locator& remote;
  uint8_t port;
  Direction direction;
};

// Decides the mishaps of one endpoint's datagrams. Whether the nth datagram that meets a rule's
// conditions is struck depends only on the seed, the rule's place and n.
class FaultDice {
 public:
  // Says who is at the other end. It is asked only if a rule names peers.
  using Identify = std::function<Address(const Passage&)>;

  struct Setup {
    const FaultRules& rules;  // They and the tally outlive the dice.
    FaultTally& tally;
    const Address& self;
    std::span<const Transport::Properties> ports;
    uint64_t seed;
    Time epoch;  // From which the rules' times run.
  };

  FaultDice(const Setup& setup, Identify identify);

  bool Concerns(uint8_t port, Direction direction) const;
  Mishap Roll(const Passage& passage, Time now);
  // How many it has had dropped or damaged there.
  uint64_t spoiled(uint8_t port, Direction direction) const {
    return spoiled_[port][static_cast<size_t>(direction)];
  }

 private:
  // One direction of one port, as one rule sees it.
  struct Lane {
    bool covered = false;
    bool in_burst = false;
    Time free_at;  // When its rate limit has passed all that it was given.
  };
  struct Die {
    const FaultRule* rule;
    size_t index;
    Random seeds;
    std::vector<std::array<Lane, 2>> lanes;
    uint64_t met = 0;
  };

  void Strike(Die& die, Lane& lane, size_t size, Time now, Mishap& mishap);

  FaultTally& tally_;
  Time epoch_;
  Identify identify_;
  std::vector<Die> dice_;
  std::array<std::array<uint64_t, 2>, Address::kMaxLocators> spoiled_{};
};

}  // namespace holdfast

#endif  // HOLDFAST_FAULTS_DICE_H_
