#include "sim/shared_host.h"

#include <sys/mman.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <deque>
#include <new>
#include <optional>
#include <utility>
#include <vector>

#include "base/subnet.h"
#include "transports/shared_memory.h"
#include "wire/checksum.h"

namespace holdfast::sim {
namespace {

// Mapped, so that the pages of the rings that are not used cost nothing.
std::shared_ptr<SharedQueue> NewQueue() {
  void* memory = mmap(nullptr, sizeof(SharedQueue), PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) throw std::bad_alloc();
  return {static_cast<SharedQueue*>(memory),
          [](SharedQueue* queue) { munmap(queue, sizeof(SharedQueue)); }};
}

}  // namespace

// One endpoint's view of the host.
class SharedHost::Kernel final : public LocalHost {
 public:
  Kernel(SharedHost& host, uint64_t seed, std::function<void()> readable)
      : host_(host),
        name_((seed | 1) & kLocalNameBits),
        may_read_(seed % 8 >= 2),
        readable_(std::move(readable)) {
    host.living_[name_] = this;
  }
  Kernel(const Kernel&) = delete;
  Kernel& operator=(const Kernel&) = delete;
  ~Kernel() override { Die(); }

  void Die() { host_.living_.erase(name_); }

  uint64_t host() const override { return 0; }
  uint64_t name() const override { return name_; }
  SharedQueue& queue() override { return *queue_; }
  std::vector<int> descriptors() const override { return {}; }
  void ClearWakes() override {}

  Attachment Attach(uint64_t name) override {
    if (!Exists(name)) return {};
    const Kernel& peer = *host_.living_[name];
    peer.queue_->writers = 0;
    return {peer.queue_, peer.process_};
  }

  bool Exists(uint64_t name) override { return host_.living_.contains(name); }

  bool Wake(uint64_t name) override {
    if (Exists(name)) host_.living_[name]->readable_();
    return true;
  }

  int Read(int process, std::span<const iovec> to, std::span<const iovec> from) override {
    if (!may_read_) return EPERM;
    if (std::ranges::none_of(host_.living_,
                             [&](const auto& entry) { return entry.second->process_ == process; }))
      return ESRCH;
    for (size_t i = 0; i < to.size(); ++i) {
      if (to[i].iov_len > 0) std::memcpy(to[i].iov_base, from[i].iov_base, to[i].iov_len);
    }
    return 0;
  }

 private:
  SharedHost& host_;
  uint64_t name_;
  bool may_read_;
  int process_ = ++host_.processes_;
  std::function<void()> readable_;
  std::shared_ptr<SharedQueue> queue_ = NewQueue();
};

// The real port, behind the state of its process.
class SharedHost::Process final : public Port {
 public:
  Process(SharedHost& host, std::unique_ptr<Kernel> kernel)
      : host_(host), kernel_(*kernel), port_(MakeLocalPort(std::move(kernel))) {}

  void Freeze(Time until) override {
    BeginRecord();
    frozen_until_ = std::max(frozen_until_, until);
  }
  void Unplug() override {
    Freeze(kNever);
    kernel_.Die();
  }

  Properties properties() const override { return port_->properties(); }

  size_t Send(std::span<const Burst> bursts, Time now) override {
    if (!Runs()) return 0;
    for (const Burst& burst : bursts) NoteWrite(burst.peer, wire::Hash(burst.bytes));
    return port_->Send(bursts, now);
  }

  // What has been read is handed over only after the network's latency, so that things can cross.
  std::span<const TransportEvent> Receive(Time now) override {
    events_.clear();
    handed_over_.clear();
    if (!Runs()) return {};
    for (const TransportEvent& event : port_->Receive(now)) {
      const wire::Bytes bytes = event.burst.bytes;
      read_.push_back(
          {now + host_.network_.options().latency, event, {bytes.begin(), bytes.end()}});
    }
    for (; !read_.empty() && read_.front().due <= now; read_.pop_front()) {
      events_.emplace_back(read_.front().event).burst.bytes =
          handed_over_.emplace_back(std::move(read_.front().bytes));
    }
    return events_;
  }

  Time Deadline(Time now) override {
    if (!Runs()) return frozen_until_;
    return std::min(port_->Deadline(now), read_.empty() ? kNever : read_.front().due);
  }

  std::unique_ptr<LocalLink> Attach(const Locator& peer) override {
    std::unique_ptr<LocalLink> link = port_->Attach(peer);
    return link ? std::make_unique<Link>(*this, peer, std::move(link)) : nullptr;
  }

  uint64_t lease() const override { return port_->lease(); }
  void EndLease() override { port_->EndLease(); }
  void Observe(std::function<void(const Burst&)> observer) override {
    port_->Observe(std::move(observer));
  }

 private:
  class Link final : public LocalLink {
   public:
    Link(Process& process, const Locator& peer, std::unique_ptr<LocalLink> link)
        : process_(process), peer_(peer), link_(std::move(link)) {}

    std::span<std::byte> Reserve(size_t size) override {
      return process_.Runs() ? link_->Reserve(size) : std::span<std::byte>();
    }
    // Only the size is noted, since an offer holds an address, which does not replay.
    void Publish(std::span<const std::byte> datagram) override {
      process_.NoteWrite(peer_, datagram.size());
      link_->Publish(datagram);
    }
    void CheckAlive() override { link_->CheckAlive(); }
    wire::OfferReplyFrame::Verdict Take(const wire::OfferFrame& offer,
                                        std::span<std::byte> to) override {
      return link_->Take(offer, to);
    }

   private:
    Process& process_;
    Locator peer_;
    std::unique_ptr<LocalLink> link_;
  };

  struct Delayed {
    Time due;
    TransportEvent event;
    std::vector<std::byte> bytes;
  };

  struct Interrupted {
    std::shared_ptr<SharedQueue> queue;
    QueueWriter writer;
  };

  void NoteWrite(const Locator& peer, uint64_t what) {
    last_peer_ = LocalNameOf(peer);
    host_.network_.AddToDigest(what, host_.now_);
  }

  void BeginRecord() {
    const std::shared_ptr<SharedQueue> queue = kernel_.Attach(last_peer_).queue;
    if (interrupted_ || !queue || !kernel_.Exists(kernel_.name())) return;
    QueueWriter writer(*queue, kernel_.name());
    const std::span<std::byte> room = writer.Reserve(kMaxLocalDatagram);
    if (room.empty()) return;
    std::ranges::fill(room.first(room.size() / 2), std::byte{0xa5});
    interrupted_.emplace(Interrupted{queue, writer});
    ++host_.interrupted_records_;
  }

  // A process that goes on lets go of the ring that it held.
  bool Runs() {
    if (host_.now_ < frozen_until_) return false;
    if (interrupted_) interrupted_->writer.Publish(0, /*unsealed=*/false);
    interrupted_.reset();
    return true;
  }

  SharedHost& host_;
  Kernel& kernel_;
  std::shared_ptr<LocalPort> port_;
  Time frozen_until_;
  uint64_t last_peer_ = 0;
  std::optional<Interrupted> interrupted_;
  std::deque<Delayed> read_;
  std::vector<std::vector<std::byte>> handed_over_;
  std::vector<TransportEvent> events_;
};

std::shared_ptr<SharedHost::Port> SharedHost::Open(uint64_t seed, std::function<void()> readable) {
  return std::make_shared<Process>(*this,
                                   std::make_unique<Kernel>(*this, seed, std::move(readable)));
}

}  // namespace holdfast::sim
