#ifndef HOLDFAST_WIRE_FRAGMENT_RUN_H_
#define HOLDFAST_WIRE_FRAGMENT_RUN_H_

#include <cstddef>
#include <cstdint>
#include <optional>

#include "holdfast/transport.h"
#include "wire/packet.h"

namespace holdfast::wire {

// Packets that arrived together, each filled by the next fragment of one payload. They differ only
// in their numbers, offsets and payloads, so a receiver can record them all at once.
class FragmentRun {
 public:
  // The run of two or more that begins with `first`, which is datagram `index` of the burst. It
  // verifies the others, and ends before one that fails.
  static std::optional<FragmentRun> From(const Packet& first, const Burst& burst, size_t index);

  size_t count() const { return count_; }
  size_t packet_size() const { return stride_; }
  // These three are of the first packet.
  const Packet& front() const { return front_; }
  uint64_t offset() const { return offset_; }
  // A message frame has only the low bits of it.
  uint64_t operation() const { return operation_; }
  bool is_rendezvous() const { return is_rendezvous_; }

  size_t fragment_size() const { return fragment_size_; }
  Bytes Fragment(size_t index) const {
    return {front_.frames.last(fragment_size_).data() + index * stride_, fragment_size_};
  }

  void DropFront();

 private:
  Packet front_;
  size_t count_ = 1;
  size_t stride_ = 0;
  size_t fragment_size_ = 0;
  uint64_t operation_ = 0;
  uint64_t offset_ = 0;
  bool is_rendezvous_ = false;
};

}  // namespace holdfast::wire

#endif  // HOLDFAST_WIRE_FRAGMENT_RUN_H_
