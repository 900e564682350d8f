#include "transports/shared_queue.h"

namespace holdfast {
namespace {

constexpr size_t kCapacity = SharedQueue::kRingCapacity;
constexpr size_t kLine = 64;

// A record begins on a cache line, with a word that publishes it. The reader polls that word, so a
// small datagram reaches it with one cache miss, where a separate index would cost two. The word's
// high bits are the record's position, which tells it from what earlier laps have left there.
using Word = uint64_t;
constexpr int kPositionShift = 20;
constexpr Word kSizeBits = 0xffff;
constexpr Word kUnsealed = Word{1} << 16;
constexpr Word kWrap = Word{1} << 17;  // The next record is at the ring's start.

// A long datagram leaves this much of its ring free, for acks and short messages.
constexpr size_t kLongDatagram = 1 << 10;
constexpr size_t kHeadroom = 4 << 10;

// After a datagram of up to this size, its writer gets ready for another like it.
constexpr size_t kMostPrepared = 512;

// A writer that must keep to its ring looks this often, which outlasts the copy of one datagram.
constexpr int kTriesToHold = 4096;

static_assert(kMaxLocalDatagram <= kSizeBits);

constexpr size_t RecordSize(size_t bytes) {
  return (sizeof(Word) + bytes + kLine - 1) / kLine * kLine;
}

constexpr uint64_t OnLine(uint64_t position) { return position - position % kLine; }

constexpr Word Stamp(uint64_t position) { return (position / kLine + 1) << kPositionShift; }

constexpr bool IsStamped(Word word, uint64_t position) {
  return (word ^ Stamp(position)) >> kPositionShift == 0;
}

std::byte* At(SharedQueue& queue, size_t ring, uint64_t position) {
  return &queue.records[ring][position % kCapacity];
}

std::atomic_ref<Word> WordAt(SharedQueue& queue, size_t ring, uint64_t position) {
  return std::atomic_ref(*reinterpret_cast<Word*>(At(queue, ring, position)));
}

// The reader still has these lines from the last lap, and a store to one would wait for it.
#if defined(__x86_64__)
[[gnu::target("prfchw")]]
#endif
void PrepareToWrite(SharedQueue& queue, size_t ring, uint64_t position, size_t size) {
  for (const uint64_t end = position + size; position < end; position += kLine)
    __builtin_prefetch(At(queue, ring, position), /*write=*/1);
}

}  // namespace

QueueWriter::QueueWriter(SharedQueue& queue, uint64_t name)
    : queue_(queue), name_(name), ring_(queue.writers++ % SharedQueue::kRings) {}

std::span<std::byte> QueueWriter::Reserve(size_t size) {
  for (size_t tried = 0; tried < SharedQueue::kRings; ++tried) {
    if (Hold(1) && FindRoom(size)) return {At(queue_, ring_, start_) + sizeof(Word), size};
    // To keep our datagrams in order, we leave a ring only once they have all been read.
    if (end_ && ring().released.load(std::memory_order_acquire) < *end_) {
      if (!Hold(kTriesToHold) || !FindRoom(size)) break;
      return {At(queue_, ring_, start_) + sizeof(Word), size};
    }
    ring_ = (ring_ + 1) % SharedQueue::kRings;
    released_ = 0;
    end_.reset();
  }
  return {};
}

bool QueueWriter::Hold(int tries) {
  std::atomic<uint64_t>& holder = ring().holder;
  for (uint64_t nobody = 0; !holder.compare_exchange_strong(nobody, name_); nobody = 0) {
    do {
      if (--tries <= 0) return false;
    } while (holder.load(std::memory_order_relaxed) != 0);
  }
  if (!end_) queue_.rings_in_use |= uint32_t{1} << ring_;
  return true;
}

// It lets go of the ring if there is no room.
bool QueueWriter::FindRoom(size_t size) {
  const size_t record = RecordSize(size);
  position_ = OnLine(ring().written.load(std::memory_order_relaxed));
  const size_t to_end = kCapacity - position_ % kCapacity;
  start_ = record <= to_end ? position_ : position_ + to_end;
  const uint64_t needed = start_ + record + kLine + (size > kLongDatagram ? kHeadroom : 0);
  if (needed - released_ > kCapacity) released_ = ring().released.load(std::memory_order_acquire);
  if (needed - released_ <= kCapacity) return true;
  ring().holder.store(0, std::memory_order_release);
  return false;
}

void QueueWriter::Publish(size_t size, bool unsealed) {
  if (size > 0) {
    const uint64_t end = start_ + RecordSize(size);
    // An old payload could look like the next record. To clear its place every time would take a
    // second cache line from the reader.
    if (const auto next = WordAt(queue_, ring_, end);
        IsStamped(next.load(std::memory_order_relaxed), end))
      next.store(0, std::memory_order_relaxed);
    WordAt(queue_, ring_, start_)
        .store(Stamp(start_) | (unsealed ? kUnsealed : 0) | size, std::memory_order_release);
    if (start_ != position_)
      WordAt(queue_, ring_, position_).store(Stamp(position_) | kWrap, std::memory_order_release);
    ring().written.store(end, std::memory_order_release);
    end_ = end;
  }
  // This is a full barrier, as is the reader's request to be woken, so one of them sees the other.
  ring().holder.exchange(0);
  // The reader is about to poll the very next line.
  if (size > 0 && size <= kMostPrepared)
    PrepareToWrite(queue_, ring_, *end_ + 2 * kLine, RecordSize(size));
}

QueueReader::QueueReader(SharedQueue& queue, uint64_t name) : queue_(queue), name_(name) {
  queue.owner = name;
  queue.owner_address = reinterpret_cast<uintptr_t>(&queue);
}

bool QueueReader::IsEmpty(size_t ring) const {
  const uint64_t position = cursors_[ring].position;
  return !IsStamped(WordAt(queue_, ring, position).load(), position);
}

bool QueueReader::Next(size_t ring, Datagram& datagram) {
  uint64_t& position = cursors_[ring].position;
  Word word = WordAt(queue_, ring, position).load(std::memory_order_acquire);
  if (!IsStamped(word, position)) return false;
  if ((word & kWrap) != 0) {
    position += kCapacity - position % kCapacity;
    word = WordAt(queue_, ring, position).load(std::memory_order_acquire);
    if (!IsStamped(word, position)) return false;
  }
  size_t size = word & kSizeBits;
  if (RecordSize(size) > kCapacity - position % kCapacity) size = 0;
  datagram = {{At(queue_, ring, position) + sizeof(Word), size}, (word & kUnsealed) != 0};
  position += RecordSize(size);
  return true;
}

bool QueueReader::RequestWake() {
  queue_.asleep = ++wake_requests_ << 1 | 1;
  for (uint32_t rest = RingsInUse(); rest != 0; rest &= rest - 1) {
    if (!IsEmpty(static_cast<size_t>(std::countr_zero(rest)))) return true;
  }
  return false;
}

bool QueueReader::Repair(absl::FunctionRef<bool(uint64_t)> exists) {
  bool lost = false;
  for (size_t index = 0; index < SharedQueue::kRings; ++index) {
    SharedQueue::Ring& ring = queue_.rings[index];
    Cursor& cursor = cursors_[index];
    uint64_t holder = ring.holder;
    if (holder == 0 && ring.written == cursor.position && ring.released == cursor.released)
      continue;
    if ((holder != 0 && holder != name_ && exists(holder)) ||
        !ring.holder.compare_exchange_strong(holder, name_))
      continue;
    in_use_ |= uint32_t{1} << index;
    // A writer may have died between publishing its datagram and recording that. Only the reader's
    // position can tell, so the ring is kept until all of it has been read.
    if (holder != 0 && !IsEmpty(index)) continue;
    if (IsEmpty(index)) {
      lost = lost || ring.written > cursor.position;
      ring.written = cursor.position;
    }
    ring.released = cursor.released;
    ring.holder = 0;
  }
  return lost;
}

}  // namespace holdfast
