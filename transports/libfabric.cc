#include "transports/libfabric.h"

#include <rdma/fi_errno.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <chrono>
#include <optional>
#include <utility>
#include <vector>

#include "base/hash_map.h"
#include "base/locator_hash.h"
#include "process/descriptor.h"
#include "transports/ip.h"
#include "transports/libfabric_endpoint.h"

namespace holdfast {
namespace {

using Slot = LibfabricEndpoint::Slot;

constexpr size_t kReceiveBatch = 64;
constexpr size_t kMaxErrorEvents = 64;
// Strangers get answers too, so the address vector is emptied when it has grown to this.
constexpr size_t kMaxAddresses = 65536;
// A queue that cannot be waited on is polled after a part of the time that it has been empty, since
// a transfer that pauses may resume with more datagrams than there are buffers.
constexpr int kIdleShare = 4;
constexpr Duration kMaxPollInterval = std::chrono::microseconds(200);

// The udp provider leaves its socket's buffer at the system's default.
size_t DefaultSocketBuffer() {
  return UsableReceiveBuffer(Descriptor(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0)).get());
}

// Calls `visit(slot, size)` for up to `most` completions; one that failed has no size.
template <typename Visit>
void Drain(fid_cq* queue, size_t most, Visit visit) {
  std::array<fi_cq_msg_entry, kReceiveBatch> entries;
  for (size_t done = 0; done < most;) {
    const ssize_t count = fi_cq_read(queue, entries.data(), std::min(entries.size(), most - done));
    for (ssize_t i = 0; i < count; ++i, ++done) {
      visit(*static_cast<Slot*>(entries[i].op_context), std::optional(entries[i].len));
    }
    if (count > 0) continue;
    fi_cq_err_entry failure{};
    if (count != -FI_EAVAIL || fi_cq_readerr(queue, &failure, 0) != 1) return;
    if (failure.op_context != nullptr) visit(*static_cast<Slot*>(failure.op_context), std::nullopt);
    ++done;
  }
}

class LibfabricTransport final : public Transport {
 public:
  explicit LibfabricTransport(std::unique_ptr<LibfabricEndpoint> opened);

  Properties properties() const override;
  size_t Send(std::span<const Burst> bursts, Time now) override;
  std::span<const TransportEvent> Receive(Time now) override;
  Time Deadline(Time now) override;

 private:
  // Each returns 0 or a negative libfabric error.
  ssize_t SendOne(const Locator& peer, fi_addr_t to, std::span<const std::byte> datagram);
  int Lookup(const Locator& peer, fi_addr_t& address);

  void ReapSends();
  void AddError(const Locator& peer, int error);
  void PostReceives();
  void* region() const { return fabric_->region ? fi_mr_desc(fabric_->region.get()) : nullptr; }

  std::unique_ptr<LibfabricEndpoint> fabric_;
  HashMap<Locator, fi_addr_t, LocatorHash> addresses_;
  std::vector<Slot*> free_sends_;
  std::vector<Slot*> unposted_receives_;
  std::vector<TransportEvent> events_;
  Time last_arrival_;
  std::vector<TransportEvent> errors_;
};

LibfabricTransport::LibfabricTransport(std::unique_ptr<LibfabricEndpoint> opened)
    : fabric_(std::move(opened)) {
  for (Slot& slot : fabric_->slots) {
    (free_sends_.size() < fabric_->send_slots ? free_sends_ : unposted_receives_).push_back(&slot);
  }
  PostReceives();
}

Transport::Properties LibfabricTransport::properties() const {
  // Without a socket behind it, a datagram that finds no buffer posted is lost.
  const size_t posted = (fabric_->slots.size() - fabric_->send_slots) * fabric_->max_datagram;
  Properties properties{fabric_->locator, fabric_->max_datagram,
                        fabric_->uses_ip ? DefaultSocketBuffer() : posted / 2};
  if (fabric_->wait_descriptor >= 0) properties.descriptors.push_back(fabric_->wait_descriptor);
  properties.prefix_bits = fabric_->binding.prefix_bits;
  properties.name = fabric_->binding.name;
  return properties;
}

size_t LibfabricTransport::Send(std::span<const Burst> bursts, Time /*now*/) {
  size_t taken = 0;
  for (const Burst& burst : bursts) {
    fi_addr_t to = FI_ADDR_NOTAVAIL;
    const int unknown = Lookup(burst.peer, to);
    for (size_t i = 0; i < burst.count(); ++i, ++taken) {
      const ssize_t result = unknown != 0 ? unknown : SendOne(burst.peer, to, burst[i]);
      if (result == -FI_EAGAIN) return taken;
      if (result != 0)
        AddError(burst.peer, -result < FI_ERRNO_OFFSET ? static_cast<int>(-result) : EIO);
    }
  }
  return taken;
}

ssize_t LibfabricTransport::SendOne(const Locator& peer, fi_addr_t to,
                                    std::span<const std::byte> datagram) {
  if (free_sends_.empty()) ReapSends();
  if (free_sends_.empty()) return -FI_EAGAIN;
  Slot& slot = *free_sends_.back();
  slot.peer = peer;
  std::copy(datagram.begin(), datagram.end(), slot.bytes + fabric_->send_prefix);
  const ssize_t result = fi_send(fabric_->endpoint.get(), slot.bytes,
                                 fabric_->send_prefix + datagram.size(), region(), to, &slot);
  if (result == 0) free_sends_.pop_back();
  if (result == -FI_EAGAIN) ReapSends();
  return result;
}

void LibfabricTransport::ReapSends() {
  Drain(fabric_->send_queue.get(), fabric_->send_slots,
        [this](Slot& slot, std::optional<size_t> size) {
          if (!size) AddError(slot.peer, EIO);
          free_sends_.push_back(&slot);
        });
}

void LibfabricTransport::AddError(const Locator& peer, int error) {
  if (errors_.size() < kMaxErrorEvents) errors_.push_back({.burst = {peer}, .error = error});
}

int LibfabricTransport::Lookup(const Locator& peer, fi_addr_t& address) {
  if (const auto found = addresses_.find(peer); found != addresses_.end()) {
    address = found->second;
    return 0;
  }
  if (addresses_.size() >= kMaxAddresses) {
    ReapSends();
    if (free_sends_.size() < fabric_->send_slots) return -FI_EAGAIN;
    for (auto& [locator, old] : addresses_) fi_av_remove(fabric_->addresses.get(), &old, 1, 0);
    addresses_.clear();
  }
  if (peer.bytes().size() != fabric_->locator.bytes().size()) return -FI_EINVAL;
  const SocketAddress ip = fabric_->uses_ip ? SocketAddress::From(peer) : SocketAddress();
  const void* name = fabric_->uses_ip ? static_cast<const void*>(&ip) : peer.bytes().data();
  if (fi_av_insert(fabric_->addresses.get(), name, 1, &address, 0, nullptr) != 1) {
    return -FI_EADDRNOTAVAIL;
  }
  addresses_.emplace(peer, address);
  return 0;
}

std::span<const TransportEvent> LibfabricTransport::Receive(Time now) {
  PostReceives();
  events_.swap(errors_);
  errors_.clear();
  const size_t prefix = fabric_->receive_prefix;
  Drain(fabric_->receive_queue.get(), kReceiveBatch, [&](Slot& slot, std::optional<size_t> size) {
    unposted_receives_.push_back(&slot);
    // A receive that failed is reported as an empty datagram, and so counted as damaged.
    const size_t length =
        std::min(std::max(size.value_or(0), prefix) - prefix, fabric_->max_datagram);
    events_.push_back({.burst = {.bytes = {slot.bytes + prefix, length}, .stride = length}});
  });
  if (!events_.empty()) last_arrival_ = now;
  return events_;
}

void LibfabricTransport::PostReceives() {
  while (!unposted_receives_.empty()) {
    Slot& slot = *unposted_receives_.back();
    if (fi_recv(fabric_->endpoint.get(), slot.bytes,
                fabric_->receive_prefix + fabric_->max_datagram, region(), FI_ADDR_UNSPEC,
                &slot) != 0) {
      return;
    }
    unposted_receives_.pop_back();
  }
}

Time LibfabricTransport::Deadline(Time now) {
  if (!errors_.empty()) return now;
  // With nothing to wait on, only an empty read shows that the queue has been drained.
  if (fabric_->wait_descriptor < 0)
    return events_.empty() ? now + std::min((now - last_arrival_) / kIdleShare, kMaxPollInterval)
                           : now;
  fid* queue = &fabric_->receive_queue->fid;
  return fi_trywait(fabric_->fabric.get(), &queue, 1) == 0 ? kNever : now;
}

}  // namespace

Result<std::shared_ptr<Transport>> OpenLibfabricTransport(const std::string& provider,
                                                          const Binding& binding) {
  Result<std::unique_ptr<LibfabricEndpoint>> opened = LibfabricEndpoint::Open(provider, binding);
  if (!opened.ok()) return opened.status();
  return std::shared_ptr<Transport>(std::make_shared<LibfabricTransport>(*std::move(opened)));
}

}  // namespace holdfast
