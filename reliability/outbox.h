#ifndef HOLDFAST_RELIABILITY_OUTBOX_H_
#define HOLDFAST_RELIABILITY_OUTBOX_H_

#include <algorithm>
#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "holdfast/address.h"
#include "holdfast/transport.h"
#include "reliability/own_interfaces.h"
#include "reliability/route.h"

namespace holdfast {

// Datagrams that have been built and not yet taken by the transport. They are built in place, and
// neighbours of one size and destination are joined into bursts, ready for segmentation offload.
//
// A full outbox is how a busy transport holds the protocol back: nothing is lost by it.
class Outbox {
 public:
  explicit Outbox(size_t max_datagram, bool unsealed = false);

  // Whether its datagrams may do without checksums.
  bool unsealed() const { return unsealed_; }

  size_t max_datagram() const { return max_datagram_; }
  bool empty() const { return bursts_.empty(); }
  bool full() const { return full_; }
  std::span<const Burst> bursts() const { return bursts_; }

  // How many datagrams of this size it takes before it is full.
  size_t RoomFor(size_t size) const;
  // Where to build the next datagram, or the next `count` of one size; then Commit() them.
  std::span<std::byte> Next(size_t max_size, size_t count = 1);
  void Commit(const Locator& to, size_t size, uint8_t source_port = 0, size_t count = 1,
              Ecn ecn = Ecn::kNone);
  // It must not be full.
  void AddRouteProbe(const Locator& to, uint8_t source_port, uint8_t hop_limit);

  // Removes `count` datagrams from the front.
  void Consume(size_t count);

 private:
  static constexpr size_t kMaxBursts = 64;

  size_t max_datagram_;
  bool unsealed_;

  size_t used_ = 0;
  std::unique_ptr<std::byte[]> bytes_;
  std::vector<Burst> bursts_;
  bool last_burst_open_ = false;  // Its datagrams are all of full stride.
  bool full_ = false;
};

// One outbox for each interface, so that a busy one holds up no other.
class Outboxes {
 public:
  explicit Outboxes(std::span<const OwnInterface> interfaces) { Fit(interfaces); }

  // Adds outboxes, or enlarges them. One that is enlarged loses what it held.
  void Fit(std::span<const OwnInterface> interfaces);

  Outbox& operator[](size_t interface) { return boxes_[interface]; }
  bool empty() const {
    return std::all_of(boxes_.begin(), boxes_.end(), std::mem_fn(&Outbox::empty));
  }
  size_t CountFull() const {
    return std::count_if(boxes_.begin(), boxes_.end(), std::mem_fn(&Outbox::full));
  }
  size_t size() const { return boxes_.size(); }

  // For a handshake packet or a reset. Those are repeated or asked for again, so one that finds its
  // outbox full is dropped.
  void Add(const Route& to, std::span<const std::byte> datagram);

 private:
  std::vector<Outbox> boxes_;
};

}  // namespace holdfast

#endif  // HOLDFAST_RELIABILITY_OUTBOX_H_
