#include "transports/udp.h"

#include <net/if.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <optional>
#include <utility>
#include <vector>

#include "base/text.h"
#include "transports/udp_outlets.h"
#include "transports/udp_socket.h"

namespace holdfast {
namespace {

// This many sends running to one peer make it the favourite.
constexpr int kSendsToFavour = 256;
// The socket that has been quiet is read at most this often, so that a poll is usually one call.
constexpr Duration kQuietSocketInterval = std::chrono::microseconds(10);

// The largest jumbo frames carry less than this. Loopback could carry more, but gains nothing by
// it.
constexpr size_t kMaxDatagram = 9216;

// What the interface's MTU allows, or 0 if that is not known.
size_t InterfaceDatagram(int socket, const Binding& binding) {
  ifreq request{};
  binding.name.copy(request.ifr_name, IFNAMSIZ - 1);
  if (ioctl(socket, SIOCGIFMTU, &request) != 0) return 0;
  return request.ifr_mtu - (1500 - EthernetDatagram(binding.address.is_v6()));
}

bool AllowSharing(int socket, int allow) {
  return setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &allow, sizeof allow) == 0;
}

// Two sockets on one port. One serves everybody. The other is connected to the peer that is getting
// all the traffic, if there is one: the kernel then keeps the route in both directions, and does
// not look it up for each datagram, which is an eighth of a small message's latency.
class UdpTransport final : public Transport {
 public:
  // `binding` has the port that the socket is bound to.
  UdpTransport(Descriptor general, const Binding& binding)
      : general_(std::move(general), binding), outlets_(binding), binding_(binding) {
    if (!binding.on_new_descriptor) OpenTwin();
  }

  Properties properties() const override {
    const size_t ethernet = EthernetDatagram(binding_.address.is_v6());
    const size_t known = InterfaceDatagram(general_.descriptor(), binding_);
    const size_t largest = known != 0 ? known : kMaxDatagram;
    std::vector descriptors{general_.descriptor(), twin_ ? twin_->descriptor() : -1,
                            outlets_.descriptor()};
    std::erase(descriptors, -1);
    return {.locator = Advertised(binding_.address),
            .max_datagram = std::clamp(largest, ethernet, kMaxDatagram),
            .receive_buffer = general_.receive_buffer(),
            .descriptors = std::move(descriptors),
            .usual_datagram = std::min(largest, ethernet),
            .outlets = UdpOutlets::kCount + 1,
            .prefix_bits = binding_.prefix_bits,
            .name = binding_.name};
  }

  size_t Send(std::span<const Burst> bursts, Time now) override {
    size_t taken = 0;
    while (!bursts.empty()) {
      size_t run = 1;
      size_t datagrams = bursts.front().count();
      for (; bursts.front().outlet == 0 && run < bursts.size() && bursts[run].outlet == 0; ++run)
        datagrams += bursts[run].count();
      const std::optional<size_t> elsewhere =
          bursts.front().outlet != 0 ? outlets_.Send(bursts.front(), now) : std::nullopt;
      const size_t sent = elsewhere ? *elsewhere : SendFromOwnPort(bursts.first(run), now);
      taken += sent;
      if (sent < datagrams) break;
      bursts = bursts.subspan(run);
    }
    return taken;
  }

  std::span<const TransportEvent> Receive(Time now) override {
    events_.clear();
    active_->Receive(events_);
    // After a find, the other can wait for the next call: the caller's reply comes first.
    const bool found = !events_.empty();
    const bool due = now - quiet_read_at_ >= (found ? 4 : 1) * kQuietSocketInterval;
    quiet_put_off_ = due && found && !quiet_put_off_;
    if (quiet_ != nullptr && ((due && !quiet_put_off_) || quiet_->has_errors())) {
      quiet_read_at_ = now;
      quiet_->Receive(events_);
      if (!found && !events_.empty()) std::swap(active_, quiet_);
    }
    outlets_.Receive(events_, now);
    return events_;
  }

  uint64_t overflows() const override {
    return general_.overflows() + outlets_.overflows() + (twin_ ? twin_->overflows() : 0);
  }

  uint64_t refusals() const override {
    return general_.refusals() + outlets_.refusals() + (twin_ ? twin_->refusals() : 0);
  }

  Time Deadline(Time now) override {
    quiet_read_at_ = {};  // Whichever socket ends the sleep must be read.
    outlets_.ExpectAnything();
    return general_.has_errors() || (twin_ && twin_->has_errors()) ? now : kNever;
  }

 private:
  size_t SendFromOwnPort(std::span<const Burst> bursts, Time now) {
    const Locator& peer = bursts.front().peer;
    const bool to_one = std::all_of(bursts.begin() + 1, bursts.end(),
                                    [&](const Burst& burst) { return burst.peer == peer; });
    if (to_one && twin_ && peer == favourite_) {
      streak_ = 0;
      const size_t taken = twin_->Send(bursts, now);
      if (twin_->has_errors()) Unfavour();  // Its route or its source address may be out of date.
      return taken;
    }
    streak_ = to_one && peer == candidate_ ? streak_ + 1 : 0;
    candidate_ = peer;
    // A route that is kept might not be the pinned one.
    if (streak_ == kSendsToFavour && !binding_.pinned && (twin_ || OpenTwin())) {
      favourite_ = twin_->Connect(SocketAddress::From(peer)) ? peer : Locator();
    }
    return general_.Send(bursts, now);
  }

  // The port is shared only for the moment that the twin binds, so one in use is still refused.
  bool OpenTwin() {
    Descriptor twin = UdpSocket::Create(binding_);
    const bool bound = AllowSharing(twin.get(), 1) && AllowSharing(general_.descriptor(), 1) &&
                       Bind(twin.get(), binding_).ok();
    AllowSharing(general_.descriptor(), 0);
    if (!bound || !AllowSharing(twin.get(), 0)) return false;
    twin_ = std::make_unique<UdpSocket>(std::move(twin), binding_);
    quiet_ = twin_.get();
    Unfavour();
    if (binding_.on_new_descriptor) binding_.on_new_descriptor();
    return true;
  }

  // Connected to its own port, the twin is out of the way. Should that fail, it is still read.
  void Unfavour() {
    favourite_ = {};
    static_cast<void>(twin_->Connect(binding_.address));
  }

  UdpSocket general_;
  std::unique_ptr<UdpSocket> twin_;
  UdpOutlets outlets_;
  Binding binding_;
  Locator favourite_;
  Locator candidate_;
  int streak_ = 0;
  UdpSocket* active_ = &general_;
  UdpSocket* quiet_ = nullptr;
  Time quiet_read_at_;
  bool quiet_put_off_ = false;
  std::vector<TransportEvent> events_;
};

}  // namespace

Result<std::shared_ptr<Transport>> OpenUdpTransport(const Binding& binding) {
  Descriptor general = UdpSocket::Create(binding);
  if (!general.valid()) return SystemError("cannot open a UDP socket", errno);
  const Result<SocketAddress> address = Bind(general.get(), binding);
  if (!address.ok()) return address.status();
  Binding bound = binding;
  bound.address = *address;
  return std::shared_ptr<Transport>(std::make_shared<UdpTransport>(std::move(general), bound));
}

}  // namespace holdfast
