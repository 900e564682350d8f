#include "transports/shared_memory.h"

#include <algorithm>
#include <array>
#include <cerrno>
#include <chrono>
#include <cstddef>
#include <map>
#include <utility>
#include <vector>

#include "base/subnet.h"

namespace holdfast {
namespace {

using Verdict = wire::OfferReplyFrame::Verdict;

// Of each ring in one Receive(), so that its writer gets room while there is still more to read.
constexpr size_t kReadBudget = SharedQueue::kRingCapacity / 8;

// While the port is in use: between two repairs of its queue, and two checks of one peer's life.
constexpr Duration kCheckInterval = std::chrono::milliseconds(10);

// A queue that no link uses stays attached for between one and two of these.
constexpr Duration kIdleAttachment = std::chrono::seconds(1);

// Another endpoint's queue. Its datagrams and its links share one writer, and so keep one order.
struct Peer {
  Peer(const Locator& its_locator, LocalHost::Attachment its_attachment, uint64_t own_name)
      : locator(its_locator),
        attachment(std::move(its_attachment)),
        writer(*attachment.queue, own_name) {}

  Locator locator;
  LocalHost::Attachment attachment;
  QueueWriter writer;
  int links = 0;
  bool used_lately = true;
  bool gone = false;
  bool process_verified = false;
  Time next_check;
};

class SharedMemoryPort final : public LocalPort {
 public:
  explicit SharedMemoryPort(std::unique_ptr<LocalHost> host) : host_(std::move(host)) {
    host_->queue().lease =
        host_->name() ^ host_->host();  // No other process's is likely to be the same.
  }

  Properties properties() const override {
    // Half a ring, since what has been read is released only after its ack has left.
    return {.locator = LocalLocator(host_->host(), host_->name()),
            .max_datagram = kMaxLocalDatagram,
            .receive_buffer = SharedQueue::kRingCapacity / 2,
            .descriptors = host_->descriptors(),
            .intact = true,
            .name = "shm"};
  }

  size_t Send(std::span<const Burst> bursts, Time now) override {
    size_t taken = 0;
    for (const Burst& burst : bursts) {
      taken += burst.count();
      Peer* peer = Find(burst.peer);
      if (peer == nullptr) {
        CheckAlive(burst.peer);
        continue;
      }
      peer->used_lately = true;
      for (size_t i = 0; i < burst.count() && !burst[i].empty(); ++i) {
        const std::span<std::byte> room = peer->writer.Reserve(burst[i].size());
        if (room.empty()) break;
        std::ranges::copy(burst[i], room.begin());
        peer->writer.Publish(room.size(), burst.unsealed);
      }
      WakeIfAsked(*peer);
      if (peer->gone || now >= peer->next_check) {
        peer->next_check = now + kCheckInterval;
        peer->gone = !CheckAlive(peer->locator);
      }
    }
    return taken;
  }

  std::span<const TransportEvent> Receive(Time now) override {
    events_.clear();
    if (std::exchange(wake_requested_, false)) {
      reader_.WithdrawWakeRequest();
      host_->ClearWakes();
    }
    // All that a peer wrote is read before it is reported gone.
    reader_.Read(gone_.empty() ? kReadBudget : SharedQueue::kRingCapacity,
                 [this](const QueueReader::Datagram& datagram) {
                   Burst& burst = events_.emplace_back().burst;
                   burst.bytes = datagram.bytes;
                   burst.stride = datagram.bytes.size();
                   burst.unsealed = datagram.unsealed;
                 });
    for (; !gone_.empty(); gone_.pop_back())
      events_.push_back({.burst = {gone_.back()}, .error = ECONNREFUSED});
    if (now >= next_repair_) Maintain(now);
    return events_;
  }

  Time Deadline(Time now) override {
    wake_requested_ = true;
    if (reader_.RequestWake() || !gone_.empty()) return now;
    if (peers_.size() == linked_peers_) return kNever;
    return std::max({now, next_sweep_, next_repair_});
  }

  std::unique_ptr<LocalLink> Attach(const Locator& locator) override {
    Peer* peer = Find(locator);
    return peer != nullptr ? std::make_unique<Link>(*this, *peer) : nullptr;
  }

  uint64_t lease() const override { return host_->queue().lease; }
  void EndLease() override { ++host_->queue().lease; }
  void Observe(std::function<void(const Burst&)> observer) override {
    observer_ = std::move(observer);
  }

 private:
  class Link final : public LocalLink {
   public:
    Link(SharedMemoryPort& port, Peer& peer) : port_(port), peer_(peer) {
      if (peer.links++ == 0) ++port.linked_peers_;
    }
    Link(const Link&) = delete;
    Link& operator=(const Link&) = delete;
    ~Link() override {
      if (--peer_.links > 0) return;
      --port_.linked_peers_;
      peer_.used_lately = true;  // A reset may follow.
    }

    std::span<std::byte> Reserve(size_t size) override {
      const std::span<std::byte> room = peer_.writer.Reserve(size);
      if (room.empty()) port_.WakeIfAsked(peer_);  // Only the reader can take a ring back.
      return room;
    }

    void Publish(std::span<const std::byte> datagram) override {
      if (port_.observer_)
        port_.observer_({peer_.locator, datagram, datagram.size(), 0, /*unsealed=*/true});
      peer_.writer.Publish(datagram.size(), /*unsealed=*/true);
      port_.WakeIfAsked(peer_);
    }

    void CheckAlive() override { peer_.gone = !port_.CheckAlive(peer_.locator); }

    Verdict Take(const wire::OfferFrame& offer, std::span<std::byte> to) override {
      if (peer_.attachment.queue->lease != offer.lease) return Verdict::kSendIt;
      // A process id means nothing until that process is seen to hold the lease.
      Verdict verdict = peer_.process_verified ? Verdict::kTaken : Read(offer, {});
      peer_.process_verified = verdict == Verdict::kTaken;
      if (verdict == Verdict::kTaken) verdict = Read(offer, to);
      return verdict;
    }

   private:
    // The lease is read last. If it still holds, the peer had not taken its buffer back meanwhile.
    Verdict Read(const wire::OfferFrame& offer, std::span<std::byte> to) const {
      uint64_t lease = 0;
      const uintptr_t lease_address =
          peer_.attachment.queue->owner_address + offsetof(SharedQueue, lease);
      const std::array<iovec, 2> here{{{to.data(), to.size()}, {&lease, sizeof lease}}};
      const std::array<iovec, 2> there{{{reinterpret_cast<void*>(offer.address), to.size()},
                                        {reinterpret_cast<void*>(lease_address), sizeof lease}}};
      const int error = port_.host_->Read(peer_.attachment.process, here, there);
      if (error == 0 && lease == offer.lease) return Verdict::kTaken;
      return error == 0 || error == EFAULT ? Verdict::kSendIt : Verdict::kSendAll;
    }

    SharedMemoryPort& port_;
    Peer& peer_;
  };

  // Attaches its queue if need be. Null if that cannot be had.
  Peer* Find(const Locator& locator) {
    if (!IsLocal(locator) || LocalHostOf(locator) != host_->host()) return nullptr;
    const uint64_t name = LocalNameOf(locator);
    if (const auto known = peers_.find(name); known != peers_.end()) return &known->second;
    LocalHost::Attachment attachment = host_->Attach(name);
    if (!attachment.queue || attachment.queue->owner != name) return nullptr;
    return &peers_.try_emplace(name, locator, std::move(attachment), host_->name()).first->second;
  }

  void WakeIfAsked(Peer& peer) {
    peer.writer.WakeIfAsked([&] { return host_->Wake(LocalNameOf(peer.locator)); });
  }

  bool CheckAlive(const Locator& peer) {
    if (host_->Exists(LocalNameOf(peer))) return true;
    if (std::ranges::find(gone_, peer) == gone_.end()) gone_.push_back(peer);
    return false;
  }

  void Maintain(Time now) {
    next_repair_ = now + kCheckInterval;
    // What was lost shows as a damaged datagram.
    if (reader_.Repair([this](uint64_t name) { return host_->Exists(name); }))
      events_.emplace_back();
    if (now < next_sweep_) return;
    next_sweep_ = now + kIdleAttachment;
    for (auto at = peers_.begin(); at != peers_.end();) {
      const bool idle = at->second.links == 0 && !std::exchange(at->second.used_lately, false);
      at = idle ? peers_.erase(at) : std::next(at);
    }
  }

  std::unique_ptr<LocalHost> host_;
  QueueReader reader_{host_->queue(), host_->name()};
  std::map<uint64_t, Peer> peers_;  // By name.
  size_t linked_peers_ = 0;
  std::vector<Locator> gone_;  // Yet to be reported.
  std::vector<TransportEvent> events_;
  std::function<void(const Burst&)> observer_;
  Time next_repair_;
  Time next_sweep_;
  bool wake_requested_ = false;
};

}  // namespace

std::shared_ptr<LocalPort> MakeLocalPort(std::unique_ptr<LocalHost> host) {
  return std::make_shared<SharedMemoryPort>(std::move(host));
}

}  // namespace holdfast
