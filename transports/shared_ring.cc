#include "transports/shared_ring.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>
#include <utility>

namespace holdfast {

namespace {

constexpr size_t kLine = 64;
constexpr int kSeals = F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL;

// A record begins on a cache line, with a word that is 0 until it is published. The reader polls
// that word, so a small datagram reaches it with one miss, where a separate index would cost two.
using Word = uint64_t;
constexpr Word kSizeBits = 0xffff'ffff;
constexpr Word kPublished = Word{1} << 32;
constexpr Word kUnsealed = Word{1} << 33;
constexpr Word kWrap = Word{1} << 34;  // The next record is at the start.

constexpr size_t RecordSize(size_t bytes) {
  return (sizeof(Word) + bytes + kLine - 1) / kLine * kLine;
}

}  // namespace

struct SharedRing::Layout {
  std::byte* At(uint64_t position) { return &records[position % kCapacity]; }
  std::atomic_ref<Word> WordAt(uint64_t position) {
    return std::atomic_ref(*reinterpret_cast<Word*>(At(position)));
  }

  // Processors fetch lines in pairs.
  alignas(2 * kLine) std::atomic<uint64_t> released;
  alignas(2 * kLine) std::atomic<bool> wake_requested;
  alignas(2 * kLine) std::array<std::byte, kCapacity> records;
};

Descriptor SharedRing::NewFile() {
  // Growing a file past this limit would raise SIGXFSZ.
  if (rlimit limit{}; getrlimit(RLIMIT_FSIZE, &limit) != 0 || limit.rlim_cur < sizeof(Layout))
    return {};
  Descriptor file(memfd_create("holdfast", MFD_CLOEXEC | MFD_ALLOW_SEALING));
  const bool made = file.valid() && fallocate(file.get(), 0, 0, sizeof(Layout)) == 0 &&
                    fcntl(file.get(), F_ADD_SEALS, kSeals) == 0;
  return made ? std::move(file) : Descriptor();
}

std::optional<SharedRing> SharedRing::Map(const Descriptor& file) {
  const int seals = fcntl(file.get(), F_GET_SEALS);
  if (struct stat status{}; seals < 0 || (seals & kSeals) != kSeals ||
                            fstat(file.get(), &status) != 0 || status.st_size != sizeof(Layout))
    return std::nullopt;
  void* memory = mmap(nullptr, sizeof(Layout), PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0);
  if (memory == MAP_FAILED) return std::nullopt;
  madvise(memory, sizeof(Layout), MADV_DONTFORK);
  return SharedRing(
      {static_cast<Layout*>(memory), [](Layout* layout) { munmap(layout, sizeof(Layout)); }});
}

bool SharedRing::Write(const Datagram& datagram) {
  const size_t size = RecordSize(datagram.bytes.size());
  const size_t to_end = kCapacity - position_ % kCapacity;
  const uint64_t start = size <= to_end ? position_ : position_ + to_end;
  const auto fits = [&] { return start + size + kLine - released_ <= kCapacity; };
  if (!fits()) released_ = layout_->released.load(std::memory_order_acquire);
  if (!fits()) return false;

  layout_->WordAt(start + size).store(0, std::memory_order_relaxed);
  std::copy(datagram.bytes.begin(), datagram.bytes.end(), layout_->At(start) + sizeof(Word));
  layout_->WordAt(start).store(
      kPublished | (datagram.unsealed ? kUnsealed : 0) | datagram.bytes.size(),
      std::memory_order_release);
  if (start != position_) layout_->WordAt(position_).store(kWrap, std::memory_order_release);
  position_ = start + size;
  return true;
}

// Each side writes and then reads, with a full barrier between, so one of them sees the other.
bool SharedRing::TakeWakeRequest() { return layout_->wake_requested.exchange(false); }

void SharedRing::RequestWake(bool wanted) { layout_->wake_requested.store(wanted); }

bool SharedRing::empty() const { return layout_->WordAt(position_).load() == 0; }

std::optional<SharedRing::Datagram> SharedRing::Read() {
  Word word = layout_->WordAt(position_).load(std::memory_order_acquire);
  if (word == kWrap) {
    position_ += kCapacity - position_ % kCapacity;
    word = layout_->WordAt(position_).load(std::memory_order_acquire);
  }
  if (word == 0) return std::nullopt;
  const size_t size = word & kSizeBits;
  // If something has written over the ring, that shows as a damaged datagram and then as silence.
  const bool sane = (word & ~(kSizeBits | kUnsealed)) == kPublished &&
                    RecordSize(size) <= kCapacity - position_ % kCapacity;
  const Datagram datagram{{layout_->At(position_) + sizeof(Word), sane ? size : 0},
                          sane && (word & kUnsealed) != 0};
  if (!sane) layout_->WordAt(position_).store(0, std::memory_order_relaxed);
  if (sane) position_ += RecordSize(size);
  return datagram;
}

void SharedRing::Release() {
  if (std::exchange(released_, position_) != position_)
    layout_->released.store(position_, std::memory_order_release);
}

}  // namespace holdfast
