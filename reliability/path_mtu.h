#ifndef HOLDFAST_RELIABILITY_PATH_MTU_H_
#define HOLDFAST_RELIABILITY_PATH_MTU_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>

#include "holdfast/time.h"
#include "seq/sequence_number.h"
#include "wire/frames.h"

namespace holdfast {

// Finds the largest datagram that one rail carries, from acks alone (RFC 8899 is the model).
//
// Each loss is a strike, which only the ack of a packet about as large takes back. So the sizes of
// the lost packets may come in any mix. After a few strikes, the size drops at once to one that
// should be safe. Padded MTU probes then search upwards, as they do now and again while the
// size is below its limit. MTU probes go only beside data, so the search needs no timer.
class PathMtu {
 public:
  static constexpr size_t kFloor = 512;

  PathMtu(size_t usual, size_t limit);

  size_t size() const { return size_; }
  // Small packets pass, and data does not at any size.
  bool black_holed() const { return strikes_.front() != 0; }
  void ClearStrikes() { strikes_ = {}; }

  // Each takes the size of the largest packet concerned. OnLost() is true if the size dropped.
  void OnSent(size_t size, Time now);
  void OnAcked(size_t size);
  bool OnLost(size_t size);
  // Only this much is known to pass.
  void DropTo(size_t size);

  // An interface at one end has a new MTU.
  void SetLimit(size_t limit);

  // The size of the MTU probe to send now, or 0.
  size_t due_probe_size() const { return probe_number_ ? 0 : probe_size_; }
  void OnProbeSent(PacketNumber number) { probe_number_ = number; }
  void OnAck(const wire::AckFrame& ack, PacketNumber largest, Time now);

  // True, once, when a search has ended at a new size. Growing from the usual size is no news.
  bool TakeNews() { return std::exchange(news_, false); }

 private:
  static constexpr size_t kStrikes = 6;

  void Search(uint16_t first_size);
  void Settle(Time now);

  uint16_t limit_;
  uint16_t size_;
  uint16_t settled_;  // Where the last search ended.
  // The sizes of the lost packets, ascending. Unused places are 0.
  std::array<uint16_t, kStrikes> strikes_{};
  uint16_t probe_size_ = 0;  // 0 between searches.
  uint16_t too_large_ = 0;
  uint16_t failures_ = 0;
  bool confirmed_ = true;  // Something of about `size_` has passed since it dropped.
  bool ever_shrank_ = false;
  bool rechecking_ = false;
  bool news_ = false;
  std::optional<PacketNumber> probe_number_;
  Time next_search_;
};

}  // namespace holdfast

#endif  // HOLDFAST_RELIABILITY_PATH_MTU_H_
