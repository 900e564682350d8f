#include "reliability/outbox.h"

#include <algorithm>

#include "base/check.h"
#include "wire/route_probe.h"

namespace holdfast {
namespace {

// The outbox holds two full offload batches: enough to keep system calls rare, and little enough
// that the kernel finds the bytes still in cache.
constexpr size_t kOffloadBatch = 65507;
constexpr size_t kBatches = 2;

size_t FullAt(size_t size) { return kBatches * (kOffloadBatch - kOffloadBatch % size); }

}  // namespace

Outbox::Outbox(size_t max_datagram, bool unsealed)
    : max_datagram_(max_datagram),
      unsealed_(unsealed),

      bytes_(std::make_unique_for_overwrite<std::byte[]>(kBatches * kOffloadBatch + max_datagram)) {
  bursts_.reserve(kMaxBursts);
}

size_t Outbox::RoomFor(size_t size) const {
  return full_ ? 0 : (FullAt(size) - std::min(FullAt(size), used_) + size - 1) / size;
}

std::span<std::byte> Outbox::Next(size_t max_size, size_t count) {
  Check(!full() && max_size <= max_datagram_ && (count == 1 || count <= RoomFor(max_size)),
        "the outbox has room for the datagrams");
  return {&bytes_[used_], count * max_size};
}

void Outbox::Commit(const Locator& to, size_t size, uint8_t source_port, size_t count, Ecn ecn) {
  // A shorter datagram can only be a burst's last.
  if (last_burst_open_ &&
      (count == 1 ? size <= bursts_.back().stride : size == bursts_.back().stride) &&
      bursts_.back().outlet == source_port && bursts_.back().ecn == ecn &&
      bursts_.back().peer == to) {
    std::span<const std::byte>& bytes = bursts_.back().bytes;
    bytes = {bytes.data(), bytes.size() + count * size};
  } else {
    bursts_.push_back({to, {&bytes_[used_], count * size}, size, source_port, unsealed_, ecn});
  }
  last_burst_open_ = size == bursts_.back().stride;
  used_ += count * size;
  full_ = bursts_.size() == kMaxBursts || (used_ > kOffloadBatch && used_ >= FullAt(size));
}

void Outbox::AddRouteProbe(const Locator& to, uint8_t source_port, uint8_t hop_limit) {
  std::ranges::copy(wire::kRouteProbe, Next(wire::kRouteProbe.size()).begin());
  last_burst_open_ = false;
  Commit(to, wire::kRouteProbe.size(), source_port);
  bursts_.back().hop_limit = hop_limit;
  last_burst_open_ = false;
}

void Outbox::Consume(size_t count) {
  auto first = bursts_.begin();
  for (; first != bursts_.end() && count >= first->count(); ++first) count -= first->count();
  if (first != bursts_.end()) first->bytes = first->bytes.subspan(count * first->stride);
  bursts_.erase(bursts_.begin(), first);
  if (!bursts_.empty()) return;
  used_ = 0;
  last_burst_open_ = full_ = false;
}

void Outboxes::Fit(std::span<const OwnInterface> interfaces) {
  for (size_t index = 0; index < interfaces.size(); ++index) {
    const OwnInterface& interface = interfaces[index];
    if (index == boxes_.size()) {
      boxes_.emplace_back(interface.max_datagram, interface.intact);
    } else if (boxes_[index].max_datagram() < interface.max_datagram) {
      boxes_[index] = Outbox(interface.max_datagram, interface.intact);
    }
  }
}

void Outboxes::Add(const Route& to, std::span<const std::byte> datagram) {
  Outbox& box = boxes_[to.interface];
  if (box.full()) return;
  std::ranges::copy(datagram, box.Next(datagram.size()).begin());
  box.Commit(to.remote, datagram.size(), to.source_port);
}

}  // namespace holdfast
