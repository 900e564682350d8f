#include "transports/udp.h"

#include <sys/socket.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <utility>
#include <vector>

#include "base/text.h"
#include "transports/udp_socket.h"

namespace holdfast {
namespace {

// This many sends running to one peer make it the favourite.
constexpr int kSendsToFavour = 256;
// The socket that has been quiet is read at most this often, so that a poll is usually one call.
constexpr Duration kQuietSocketInterval = std::chrono::microseconds(10);

// Two sockets on one port. One serves everybody. The other is connected to the peer that is getting
// all the traffic, if there is one: the kernel then keeps the route in both directions, and does
// not look it up for each datagram, which is an eighth of a small message's latency.
class UdpTransport final : public Transport {
 public:
  UdpTransport(Descriptor general, Descriptor twin, const SocketAddress& bound)
      : general_(std::move(general), bound.is_v6()),
        twin_(std::move(twin), bound.is_v6()),
        bound_(bound) {
    Unfavour();
  }

  Properties properties() const override {
    return {Advertised(bound_),
            EthernetDatagram(bound_.is_v6()),
            general_.receive_buffer(),
            {general_.descriptor(), twin_.descriptor()}};
  }

  size_t Send(std::span<const Burst> bursts, Time now) override {
    const Locator& peer = bursts.front().peer;
    const bool to_one = std::all_of(bursts.begin() + 1, bursts.end(),
                                    [&](const Burst& burst) { return burst.peer == peer; });
    if (to_one && peer == favourite_) {
      streak_ = 0;
      const size_t taken = twin_.Send(bursts, now);
      if (twin_.has_errors()) Unfavour();  // Its route or its source address may be out of date.
      return taken;
    }
    streak_ = to_one && peer == candidate_ ? streak_ + 1 : 0;
    candidate_ = peer;
    if (streak_ == kSendsToFavour)
      favourite_ = twin_.Connect(SocketAddress::From(peer)) ? peer : Locator();
    return general_.Send(bursts, now);
  }

  std::span<const TransportEvent> Receive(Time now) override {
    events_.clear();
    active_->Receive(events_);
    // After a find, the other can wait a little longer: the caller's reply comes first.
    const bool found = !events_.empty();
    if (now - quiet_read_at_ >= (found ? 4 : 1) * kQuietSocketInterval || quiet_->has_errors()) {
      quiet_read_at_ = now;
      quiet_->Receive(events_);
      if (!found && !events_.empty()) std::swap(active_, quiet_);
    }
    return events_;
  }

  Time Deadline(Time now) override {
    quiet_read_at_ = {};  // Whichever socket ends the sleep must be read.
    return general_.has_errors() || twin_.has_errors() ? now : kNever;
  }

 private:
  // Connected to its own port, the twin is out of the way. Should that fail, it is still read.
  void Unfavour() {
    favourite_ = {};
    static_cast<void>(twin_.Connect(bound_));
  }

  UdpSocket general_;
  UdpSocket twin_;
  SocketAddress bound_;
  Locator favourite_;
  Locator candidate_;
  int streak_ = 0;
  UdpSocket* active_ = &general_;
  UdpSocket* quiet_ = &twin_;
  Time quiet_read_at_;
  std::vector<TransportEvent> events_;
};

bool AllowSharing(const Descriptor& socket, int allow) {
  return setsockopt(socket.get(), SOL_SOCKET, SO_REUSEADDR, &allow, sizeof allow) == 0;
}

}  // namespace

Result<std::shared_ptr<Transport>> OpenUdpTransport(std::string_view bind) {
  const Result<SocketAddress> wanted = SocketAddress::Resolve(bind);
  if (!wanted.ok()) return wanted.status();
  const auto open = [&] {
    return Descriptor(socket(wanted->any.sa_family, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  };
  Descriptor general = open();
  Descriptor twin = open();
  SocketAddress bound;
  socklen_t size = sizeof bound;
  // The port is shared only for the moment that the twin binds, so one in use is still refused.
  if (general.valid() && twin.valid() && ::bind(general.get(), &wanted->any, wanted->size()) == 0 &&
      getsockname(general.get(), &bound.any, &size) == 0 && AllowSharing(general, 1) &&
      AllowSharing(twin, 1) && ::bind(twin.get(), &bound.any, size) == 0 &&
      AllowSharing(general, 0) && AllowSharing(twin, 0)) {
    return std::shared_ptr<Transport>(
        std::make_shared<UdpTransport>(std::move(general), std::move(twin), bound));
  }
  const int error = errno;
  return SystemError("cannot listen on " + wanted->ToString(), error);
}

}  // namespace holdfast
