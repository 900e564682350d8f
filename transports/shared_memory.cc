#include "transports/shared_memory.h"

#include <sys/epoll.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <optional>
#include <utility>
#include <vector>

#include "base/hash_map.h"
#include "base/locator_hash.h"
#include "base/random.h"
#include "base/subnet.h"
#include "transports/local_socket.h"
#include "transports/shared_ring.h"

namespace holdfast {

namespace {

// Each way. It bounds the memory, and the descriptors that the program is deprived of.
constexpr size_t kMaxChannels = 128;
// A caller that polls hears this soon of a new peer, or of one that has gone.
constexpr Duration kSocketInterval = std::chrono::microseconds(500);
constexpr Duration kRetryAfterShortage = std::chrono::seconds(1);
// Of each ring in one Receive(), so that its writer gets acks while there is still more to read.
constexpr size_t kReadBudget = SharedRing::kCapacity / 8;
constexpr size_t kDatagramCost = 1024;

// One direction between two endpoints. The writer makes it.
struct Channel {
  Locator peer;
  Descriptor connection;
  std::optional<SharedRing> ring;  // The reader has none until it is introduced.
  bool ended = false;              // Its writer has gone.
};

class LocalTransport final : public Transport {
 public:
  explicit LocalTransport(const Locator& self)
      : self_(self), ready_(epoll_create1(EPOLL_CLOEXEC)), listener_(ListenLocally(self)) {}

  // Edge-triggered, or a connection that there is no descriptor for would make a sleeper spin.
  bool Listen() const { return listener_.valid() && Watch(listener_, EPOLLIN | EPOLLET); }

  Properties properties() const override {
    Properties properties = LocalProperties(self_);
    properties.descriptors.push_back(ready_.get());
    return properties;
  }

  size_t Send(std::span<const Burst> bursts, Time now) override {
    size_t taken = 0;
    for (const Burst& burst : bursts) {
      const size_t count = burst.count();
      taken += count;
      Channel* channel =
          last_ != nullptr && last_->peer == burst.peer ? last_ : ChannelTo(burst.peer, now);
      if (channel == nullptr) continue;
      last_ = channel;
      for (size_t i = 0; i < count && channel->ring->Write({burst[i], burst.unsealed});) ++i;
      if (channel->ring->TakeWakeRequest()) send(channel->connection.get(), "", 1, MSG_NOSIGNAL);
    }
    return taken;
  }

  std::span<const TransportEvent> Receive(Time now) override {
    events_.clear();
    if (now >= next_look_) LookAtSockets(now);
    for (Channel& channel : incoming_) {
      if (channel.ring) Read(channel.peer, *channel.ring);
    }

    for (; !errors_.empty(); errors_.pop_back()) events_.push_back(errors_.back());
    return events_;
  }

  Time Deadline(Time now) override {
    next_look_ = {};  // A socket may be what ends the sleep.
    wakes_requested_ = true;
    bool waiting = !errors_.empty();
    for (Channel& channel : incoming_) {
      if (!channel.ring) continue;
      channel.ring->RequestWake(true);
      waiting = waiting || !channel.ring->empty() || channel.ended;
    }
    return waiting ? now : kNever;
  }

 private:
  bool Watch(const Descriptor& socket, uint32_t events) const {
    epoll_event wanted{.events = events, .data = {.fd = socket.get()}};
    return epoll_ctl(ready_.get(), EPOLL_CTL_ADD, socket.get(), &wanted) == 0;
  }

  // Closing would not do: a child of fork() may hold the socket for a moment yet.
  void Unwatch(const Descriptor& socket) const {
    epoll_ctl(ready_.get(), EPOLL_CTL_DEL, socket.get(), nullptr);
  }

  Channel* ChannelTo(const Locator& peer, Time now) {
    if (const auto known = outgoing_.find(peer); known != outgoing_.end())
      return known->second.get();
    if (now < shortage_until_) return nullptr;
    std::optional<Channel> made = Connect(peer, now);
    if (!made) return nullptr;
    return (outgoing_[peer] = std::make_unique<Channel>(*std::move(made))).get();
  }

  std::optional<Channel> Connect(const Locator& peer, Time now) {
    if (outgoing_.size() >= kMaxChannels) return std::nullopt;
    int error = 0;
    Channel channel{peer, ConnectLocally(peer, error)};
    if (error != 0) {
      if (errors_.size() < kMaxChannels) errors_.push_back({.burst = {peer}, .error = error});
      return std::nullopt;
    }
    const Descriptor file = SharedRing::NewFile();
    if (file.valid()) channel.ring = SharedRing::Map(file);
    if (!channel.ring) shortage_until_ = now + kRetryAfterShortage;
    if (!channel.ring || !Introduce(channel.connection, self_, file) ||
        !Watch(channel.connection, EPOLLRDHUP))
      return std::nullopt;
    return channel;
  }

  void Read(const Locator& sender, SharedRing& ring) {
    ring.Release();
    for (size_t used = 0; used < kReadBudget;) {
      const std::optional<SharedRing::Datagram> datagram = ring.Read();
      if (!datagram) return;
      Burst& burst = events_.emplace_back().burst;
      burst.peer = sender;
      burst.bytes = datagram->bytes;
      burst.stride = datagram->bytes.size();
      burst.unsealed = datagram->unsealed;
      used += std::max(datagram->bytes.size(), kDatagramCost);
    }
  }

  void LookAtSockets(Time now) {
    next_look_ = now + kSocketInterval;
    std::array<epoll_event, 64> ready;
    for (int count = epoll_wait(ready_.get(), ready.data(), ready.size(), 0); count-- > 0;) {
      OnReady(ready[count].data.fd);
    }
    // What a peer wrote before it went is read first.
    std::erase_if(incoming_, [](const Channel& channel) {
      return channel.ended && (!channel.ring || channel.ring->empty());
    });
    if (!std::exchange(wakes_requested_, false)) return;
    for (Channel& channel : incoming_) {
      if (channel.ring) channel.ring->RequestWake(false);
    }
  }

  void OnReady(int socket) {
    if (socket == listener_.get()) return Accept();
    for (Channel& channel : incoming_) {
      if (channel.connection.get() == socket) return Hear(channel);
    }
    // Its reader has gone. Whether the whole endpoint has, the next send will show.
    last_ = nullptr;
    outgoing_.EraseIf([&](const auto& entry) {
      const Descriptor& connection = entry.second->connection;
      if (connection.get() == socket) Unwatch(connection);
      return connection.get() == socket;
    });
  }

  void Accept() {
    for (bool more = true; more;) {
      Descriptor connection = AcceptLocally(listener_, more);
      if (connection.valid() && incoming_.size() < kMaxChannels && Watch(connection, EPOLLIN)) {
        incoming_.push_back({.connection = std::move(connection)});
        next_look_ = {};
      }
    }
  }

  void Hear(Channel& channel) const {
    if (channel.ring) {
      char wake = 0;
      if (recv(channel.connection.get(), &wake, 1, 0) > 0) return;
    } else if (const std::optional<Introduction> introduction =
                   ReadIntroduction(channel.connection)) {
      channel.peer = introduction->sender;
      channel.ring = SharedRing::Map(introduction->file);
      if (channel.ring) return;
    }
    Unwatch(channel.connection);
    channel.ended = true;
  }

  Locator self_;
  Descriptor ready_;  // An epoll set of all the sockets.
  Descriptor listener_;
  HashMap<Locator, std::unique_ptr<Channel>, LocatorHash> outgoing_;
  Channel* last_ = nullptr;
  std::vector<Channel> incoming_;

  Time next_look_;
  Time shortage_until_;
  bool wakes_requested_ = false;
  std::vector<TransportEvent> events_;
  std::vector<TransportEvent> errors_;
};

}  // namespace

Transport::Properties LocalProperties(const Locator& locator) {
  // Half the ring, since what has been read is released only after its ack has left.
  return {.locator = locator,
          .max_datagram = SharedRing::kMaxDatagram,
          .receive_buffer = SharedRing::kCapacity / 2,
          .intact = true,
          .name = "shm"};
}

std::shared_ptr<Transport> OpenLocalTransport(uint64_t seed) {
  const std::optional<uint64_t> host = LocalHostId();
  if (!host) return nullptr;
  const auto transport = std::make_shared<LocalTransport>(LocalLocator(*host, seed));
  return transport->Listen() ? transport : nullptr;
}

}  // namespace holdfast
