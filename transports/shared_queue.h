#ifndef HOLDFAST_TRANSPORTS_SHARED_QUEUE_H_
#define HOLDFAST_TRANSPORTS_SHARED_QUEUE_H_

#include <array>
#include <atomic>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "absl/functional/function_ref.h"
#include "reliability/local_port.h"

namespace holdfast {

// One endpoint's inbound queue, as it lies in shared memory: any number of processes write
// datagrams to it, and its owner reads them. It starts as all zeros. Each writer's datagrams are
// read in the order that it wrote them.
//
// The queue is a fixed number of rings. A writer holds one ring for as long as it takes to write
// one datagram, and publishes that with a single store. So a writer that is stopped or killed in
// mid-write leaves nothing half-written to be read, and keeps only that ring from the others.
//
// Neither side trusts what it finds here. No value can make one of them touch memory outside the
// queue, or wait.
struct SharedQueue {
  // The layout is part of the wire format.
  static constexpr size_t kRings = 16;
  static constexpr size_t kRingCapacity = size_t{128} << 10;
  static constexpr size_t kLinePair = 128;  // Processors fetch cache lines in pairs.

  // Positions count bytes from a ring's first use.
  struct Ring {
    alignas(kLinePair) std::atomic<uint64_t> holder;    // A writer's name, or 0.
    std::atomic<uint64_t> written;                      // Only the holder changes it.
    alignas(kLinePair) std::atomic<uint64_t> released;  // The reader is done with all before it.
  };

  // The owner sets these two once: its name, and where it has this memory.
  alignas(kLinePair) std::atomic<uint64_t> owner;
  std::atomic<uint64_t> owner_address;
  std::atomic<uint32_t> rings_in_use;  // A bit for each. The others' pages stay untouched.
  std::atomic<uint32_t> writers;       // Ever. It deals the rings out in turn.
  alignas(kLinePair) std::atomic<uint32_t> asleep;  // If not 0, it numbers a request to be woken.
  alignas(kLinePair) std::atomic<uint64_t> lease;   // As in wire::OfferFrame.
  std::array<Ring, kRings> rings;
  alignas(4096) std::array<std::array<std::byte, kRingCapacity>, kRings> records;
};

// One writer's use of a queue, which outlives it.
class QueueWriter {
 public:
  // `name` is not 0, and is no other writer's.
  QueueWriter(SharedQueue& queue, uint64_t name);

  // Room for a datagram of up to `size` bytes, from 1 to kMaxLocalDatagram; or none, for now. If
  // there is room, Publish() must follow. Short datagrams still fit when long ones no longer do.
  std::span<std::byte> Reserve(size_t size);
  // With a size of 0, nothing is published.
  void Publish(size_t size, bool unsealed);

  // After either: calls `wake` if the reader has asked for that. The request stands until that has
  // returned true, so a writer that is stopped or fails here hides it from no other.
  template <typename Wake>
  void WakeIfAsked(Wake wake) {
    if (uint32_t request = queue_.asleep.load(); request != 0 && wake())
      queue_.asleep.compare_exchange_strong(request, 0);
  }

 private:
  SharedQueue::Ring& ring() const { return queue_.rings[ring_]; }
  bool Hold(int tries);
  bool FindRoom(size_t size);

  SharedQueue& queue_;
  uint64_t name_;
  size_t ring_;
  uint64_t released_ = 0;        // Of that ring, when last looked at.
  std::optional<uint64_t> end_;  // Of our last datagram there.
  uint64_t position_ = 0;        // Between Reserve() and Publish(): where the ring had got to,
  uint64_t start_ = 0;           // and where the datagram goes, which is later if it wraps.
};

// The owner's use of a queue, which outlives it.
class QueueReader {
 public:
  // One with no bytes stands for some that were lost, because the queue had been written over.
  struct Datagram {
    std::span<const std::byte> bytes;
    bool unsealed = false;
  };

  QueueReader(SharedQueue& queue, uint64_t name);

  // Gives up what it read last time, and reads on, about `budget` bytes at most from each ring.
  template <typename Visit>
  void Read(size_t budget, Visit visit) {
    for (uint32_t rest = RingsInUse(); rest != 0; rest &= rest - 1) {
      const auto ring = static_cast<size_t>(std::countr_zero(rest));
      Release(ring);
      Datagram datagram;
      for (const uint64_t start = cursors_[ring].position;
           cursors_[ring].position - start < budget && Next(ring, datagram);)
        visit(datagram);
    }
  }

  // Asks for a wake-up, and returns whether there is something to read already.
  [[nodiscard]] bool RequestWake();
  void WithdrawWakeRequest() { queue_.asleep.store(0, std::memory_order_relaxed); }

  // Takes back the rings of writers that no longer `exist`, and brings those that were written
  // over back into use. True if datagrams may have been lost.
  [[nodiscard]] bool Repair(absl::FunctionRef<bool(uint64_t name)> exists);

 private:
  struct Cursor {
    uint64_t position = 0;
    uint64_t released = 0;
  };

  uint32_t RingsInUse() {
    return in_use_ |= queue_.rings_in_use.load() & ((uint32_t{1} << SharedQueue::kRings) - 1);
  }
  void Release(size_t ring) {
    Cursor& cursor = cursors_[ring];
    if (cursor.released != cursor.position)
      queue_.rings[ring].released.store(cursor.released = cursor.position,
                                        std::memory_order_release);
  }
  bool IsEmpty(size_t ring) const;
  bool Next(size_t ring, Datagram& datagram);

  SharedQueue& queue_;
  uint64_t name_;
  uint32_t in_use_ = 0;
  uint32_t wake_requests_ = 0;
  std::array<Cursor, SharedQueue::kRings> cursors_;
};

}  // namespace holdfast

#endif  // HOLDFAST_TRANSPORTS_SHARED_QUEUE_H_
