#ifndef HOLDFAST_TRANSPORTS_SHARED_RING_H_
#define HOLDFAST_TRANSPORTS_SHARED_RING_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>

#include "process/descriptor.h"

namespace holdfast {

// Datagrams in memory that one process writes and one reads. Each has its own SharedRing, and
// within one process they are copies.
//
// A datagram is published by one store, after its last byte, so a writer that dies leaves nothing
// half-written to be read. All the pages exist from the start and cannot be taken away, so no
// access can fault. The reader believes no size that it finds there.
class SharedRing {
 public:
  // These two are part of the protocol between processes.
  static constexpr size_t kCapacity = size_t{512} << 10;
  static constexpr size_t kMaxDatagram = size_t{32} << 10;

  struct Datagram {
    std::span<const std::byte> bytes;
    bool unsealed = false;
  };

  // A file for one ring. It has no name, and goes with its last user. Invalid if there is no room.
  static Descriptor NewFile();
  // Nothing unless it is such a file.
  static std::optional<SharedRing> Map(const Descriptor& file);

  // For the writer. False if there is no room.
  bool Write(const Datagram& datagram);
  // After writing: whether the reader has asked to be woken. True once for each time that it asks.
  bool TakeWakeRequest();

  // For the reader. A datagram stays in place until Release().
  std::optional<Datagram> Read();
  void Release();
  bool empty() const;
  // Look once more after asking, and before sleeping.
  void RequestWake(bool wanted);

 private:
  struct Layout;

  explicit SharedRing(std::shared_ptr<Layout> layout) : layout_(std::move(layout)) {}

  std::shared_ptr<Layout> layout_;
  // Positions count bytes from the ring's first use.
  uint64_t position_ = 0;  // Of this side's next datagram.
  uint64_t released_ = 0;  // As far as this side knows.
};

}  // namespace holdfast

#endif  // HOLDFAST_TRANSPORTS_SHARED_RING_H_
