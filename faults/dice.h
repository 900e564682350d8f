#ifndef HOLDFAST_FAULTS_DICE_H_
#define HOLDFAST_FAULTS_DICE_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "base/random.h"
#include "faults/rule.h"
#include "faults/tally.h"
#include "holdfast/transport.h"

namespace holdfast {

// What is to become of one datagram.
struct Mishap {
  bool damages() const { return flipped_bit || swapped_words || cut_to; }
  bool harmless() const { return copies == 1 && !damages() && delay == Duration{}; }
  void Damage(std::vector<std::byte>& datagram) const;

  int copies = 1;  // 0 if it is dropped.
  std::optional<size_t> flipped_bit;
  std::optional<std::pair<size_t, size_t>>
      swapped_words;  // Of 16 bits, which UDP's checksum misses.
  std::optional<size_t> cut_to;
  Duration delay{};
};

// A datagram on its way through one of an endpoint's interfaces.
struct Passage {
  size_t size = 0;
  uint8_t interface = 0;
  Direction direction = Direction::kOut;
  // Each need be given only if the dice ask for it.
  uint32_t kinds = 0;  // Bits of DatagramKind.
  Address peer{};
  uint64_t flow = 0;  // A hash of its ports and the far address.
};

// Decides the mishaps of one endpoint's datagrams. Whether the nth datagram that meets a rule's
// conditions is struck depends only on the seed, the rule's place and n.
class FaultDice {
 public:
  struct Setup {
    const FaultRules& rules;  // They and the tally outlive the dice.
    FaultTally& tally;
    const Address& self;
    std::span<const Transport::Properties> interfaces;
    uint64_t seed;
    Time epoch;  // From which the rules' times run.
  };

  explicit FaultDice(const Setup& setup);

  // The endpoint's interfaces have changed.
  void Cover(std::span<const Transport::Properties> interfaces);

  // Whether any rule looks at this part of a Passage.
  bool asks_for_kinds() const { return asks_for_kinds_; }
  bool asks_for_peer() const { return asks_for_peer_; }
  bool asks_for_flow() const { return asks_for_flow_; }

  bool Concerns(uint8_t interface, Direction direction) const;
  Mishap Roll(const Passage& passage, Time now);
  // How many it has had dropped or damaged there.
  uint64_t spoiled(uint8_t interface, Direction direction) const {
    return spoiled_[interface][static_cast<size_t>(direction)];
  }

 private:
  // One direction of one interface, as one rule sees it.
  struct Coverage {
    bool covered = false;
    bool in_burst = false;
    Time free_at;  // When its rate limit has passed all that it was given.
  };
  struct Die {
    const FaultRule* rule;
    size_t index;
    Random seeds;
    std::vector<std::array<Coverage, 2>> coverage;
    uint64_t met = 0;
  };

  void Strike(Die& die, Coverage& coverage, size_t size, Time now, Mishap& mishap);

  FaultTally& tally_;
  Time epoch_;
  uint64_t seed_;
  bool asks_for_kinds_ = false;
  bool asks_for_peer_ = false;
  bool asks_for_flow_ = false;
  std::vector<Die> dice_;
  std::array<std::array<uint64_t, 2>, Address::kMaxLocators> spoiled_{};
};

}  // namespace holdfast

#endif  // HOLDFAST_FAULTS_DICE_H_
