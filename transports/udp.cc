#include "transports/udp.h"

#include <linux/errqueue.h>
#include <netinet/udp.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <chrono>
#include <cstring>
#include <ctime>
#include <utility>
#include <vector>

#include "base/text.h"
#include "transports/descriptor.h"
#include "transports/ip.h"

namespace holdfast {
namespace {

constexpr int kSocketBuffer = 4 << 20;  // Asked for; the kernel grants up to its own limit.
constexpr size_t kMaxOffloadBytes = 65507;
constexpr size_t kMaxOffloadSegments = 64;
constexpr Duration kOffloadRetry = std::chrono::seconds(10);

constexpr size_t kSendBatch = 64;
constexpr size_t kReceiveBatch = 8;
constexpr size_t kReceiveSlot = size_t{64} << 10;
constexpr size_t kMaxErrorEvents = 64;
// Arrival stamps are on the wall clock. A wait outside this range means that it was set.
constexpr Duration kMaxBelievableWait = std::chrono::seconds(10);

// One message of a sendmmsg or recvmmsg call.
template <size_t kControlSize>
struct Envelope {
  void Describe(msghdr& header) {
    header = {.msg_name = &address,
              .msg_namelen = sizeof address,
              .msg_iov = &data,
              .msg_iovlen = 1,
              .msg_control = control.data(),
              .msg_controllen = control.size()};
  }

  SocketAddress address;
  iovec data{};
  alignas(cmsghdr) std::array<std::byte, kControlSize> control{};
};

template <typename T>
T ControlData(const cmsghdr* control) {
  T value;
  std::memcpy(&value, CMSG_DATA(control), sizeof value);
  return value;
}

Duration Since1970(const timespec& time) {
  return std::chrono::seconds(time.tv_sec) + Duration(time.tv_nsec);
}

bool SetOption(int fd, int level, int name, int value) {
  return setsockopt(fd, level, name, &value, sizeof value) == 0;
}

class UdpTransport final : public Transport {
 public:
  UdpTransport(Descriptor socket, const SocketAddress& bound);

  Properties properties() const override { return properties_; }
  size_t Send(std::span<const Burst> bursts, Time now) override;
  std::span<const TransportEvent> Receive(Time now) override;
  Time Deadline(Time now) override { return errors_.empty() ? kNever : now; }

 private:
  size_t Stage(std::span<const Burst> bursts, size_t skip, bool offload);
  void AddArrival(size_t index, Duration wall_clock);
  bool ReadErrorQueue();
  void AddError(const Locator& peer, int error);

  Descriptor socket_;
  Properties properties_;
  Time offload_from_;
  bool busy_receiving_ = false;

  std::array<mmsghdr, kSendBatch> send_headers_{};
  std::array<Envelope<CMSG_SPACE(sizeof(uint16_t))>, kSendBatch> sends_;
  std::array<size_t, kSendBatch> datagrams_in_send_{};

  std::array<mmsghdr, kReceiveBatch> receive_headers_{};
  std::array<Envelope<CMSG_SPACE(sizeof(timespec)) + CMSG_SPACE(sizeof(int))>, kReceiveBatch>
      receives_;
  std::unique_ptr<std::byte[]> receive_bytes_ =
      std::make_unique_for_overwrite<std::byte[]>(kReceiveBatch * kReceiveSlot);
  std::vector<TransportEvent> events_;
  std::vector<TransportEvent> errors_;
};

UdpTransport::UdpTransport(Descriptor socket, const SocketAddress& bound)
    : socket_(std::move(socket)) {
  // Each of these is a gain where the kernel has it, and is done without where it does not.
  const int fd = socket_.get();
  SetOption(fd, SOL_SOCKET, SO_RCVBUF, kSocketBuffer);
  SetOption(fd, SOL_SOCKET, SO_SNDBUF, kSocketBuffer);
  SetOption(fd, SOL_SOCKET, SO_TIMESTAMPNS, 1);
  SetOption(fd, SOL_UDP, UDP_GRO, 1);
  SetOption(fd, SOL_IP, IP_RECVERR, 1);
  if (bound.is_v6()) SetOption(fd, SOL_IPV6, IPV6_RECVERR, 1);
  // A kernel that lacks segmentation would ignore the request, and send one huge datagram.
  if (!SetOption(fd, SOL_UDP, UDP_SEGMENT, 0)) offload_from_ = kNever;

  int granted = 0;
  socklen_t size = sizeof granted;
  getsockopt(fd, SOL_SOCKET, SO_RCVBUF, &granted, &size);
  properties_ = {Advertised(bound), EthernetDatagram(bound.is_v6()), UsableBuffer(granted), fd};

  for (size_t i = 0; i < kReceiveBatch; ++i) {
    receives_[i].data = {&receive_bytes_[i * kReceiveSlot], kReceiveSlot};
    receives_[i].Describe(receive_headers_[i].msg_hdr);
  }
}

size_t UdpTransport::Send(std::span<const Burst> bursts, Time now) {
  size_t taken = 0;
  bool retried = false;
  while (const size_t staged = Stage(bursts, taken, /*offload=*/now >= offload_from_)) {
    const int sent =
        sendmmsg(socket_.get(), send_headers_.data(), static_cast<unsigned>(staged), 0);
    for (int i = 0; i < sent; ++i) taken += datagrams_in_send_[i];
    if (sent > 0) {
      retried = false;
      continue;
    }

    const int error = errno;
    if (error == EAGAIN) break;
    // An ICMP error about an earlier datagram fails whichever call comes next, once.
    const bool about_another = ReadErrorQueue();
    if ((about_another || error == EINTR) && !std::exchange(retried, true)) continue;
    retried = false;
    if (datagrams_in_send_[0] > 1 && (error == EIO || error == EINVAL || error == EMSGSIZE)) {
      offload_from_ = now + kOffloadRetry;
      continue;
    }
    // Only the error queue can say whose port was closed.
    if (error != ECONNREFUSED) AddError(sends_[0].address.ToLocator(), error);
    taken += datagrams_in_send_[0];
  }
  return taken;
}

// Describes the datagrams after the first `skip`, and returns the number of messages that took.
size_t UdpTransport::Stage(std::span<const Burst> bursts, size_t skip, bool offload) {
  size_t staged = 0;
  for (const Burst& burst : bursts) {
    const size_t count = burst.count();
    const size_t at_once =
        offload && count > 1 ? std::min(kMaxOffloadSegments, kMaxOffloadBytes / burst.stride) : 1;
    for (size_t first = skip; first < count; first += at_once) {
      if (staged == kSendBatch) return staged;
      const size_t datagrams = std::min(at_once, count - first);
      const std::span<const std::byte> rest = burst.bytes.subspan(first * burst.stride);
      auto& envelope = sends_[staged];
      msghdr& header = send_headers_[staged].msg_hdr;
      envelope.address = SocketAddress::From(burst.peer);
      envelope.data = {const_cast<std::byte*>(rest.data()),
                       std::min(rest.size(), datagrams * burst.stride)};
      envelope.Describe(header);
      if (datagrams > 1) {
        const auto stride = static_cast<uint16_t>(burst.stride);
        cmsghdr* control = CMSG_FIRSTHDR(&header);
        control->cmsg_len = CMSG_LEN(sizeof stride);
        control->cmsg_level = SOL_UDP;
        control->cmsg_type = UDP_SEGMENT;
        std::memcpy(CMSG_DATA(control), &stride, sizeof stride);
      } else {
        header.msg_controllen = 0;
      }
      datagrams_in_send_[staged++] = datagrams;
    }
    skip -= std::min(skip, count);
  }
  return staged;
}

std::span<const TransportEvent> UdpTransport::Receive(Time /*now*/) {
  events_.clear();
  // A lone datagram is handed over without first looking for a second.
  const unsigned wanted = busy_receiving_ ? kReceiveBatch : 1;
  const int count = recvmmsg(socket_.get(), receive_headers_.data(), wanted, 0, nullptr);
  busy_receiving_ = count > 0;
  if (count > 0) {
    timespec wall_clock{};
    clock_gettime(CLOCK_REALTIME, &wall_clock);
    for (int i = 0; i < count; ++i) AddArrival(i, Since1970(wall_clock));
  } else if (errno != EAGAIN) {
    ReadErrorQueue();
  }
  events_.insert(events_.end(), errors_.begin(), errors_.end());
  errors_.clear();
  return events_;
}

void UdpTransport::AddArrival(size_t index, Duration wall_clock) {
  msghdr& header = receive_headers_[index].msg_hdr;
  const size_t size = receive_headers_[index].msg_len;
  TransportEvent& event = events_.emplace_back();
  event.burst = {
      receives_[index].address.ToLocator(), {&receive_bytes_[index * kReceiveSlot], size}, size};
  for (cmsghdr* control = CMSG_FIRSTHDR(&header); control != nullptr;
       control = CMSG_NXTHDR(&header, control)) {
    if (control->cmsg_level == SOL_UDP && control->cmsg_type == UDP_GRO) {
      event.burst.stride = ControlData<int>(control);
    } else if (control->cmsg_level == SOL_SOCKET && control->cmsg_type == SCM_TIMESTAMPNS) {
      const Duration waited = wall_clock - Since1970(ControlData<timespec>(control));
      if (waited > Duration::zero() && waited < kMaxBelievableWait) event.waited = waited;
    }
  }
  receives_[index].Describe(header);
}

// Empties the queue, since the socket counts as readable until it is. True if it held an ICMP
// error.
bool UdpTransport::ReadErrorQueue() {
  bool any_icmp = false;
  Envelope<CMSG_SPACE(sizeof(timespec)) +
           CMSG_SPACE(sizeof(sock_extended_err) + sizeof(sockaddr_in6))>
      envelope;
  msghdr header{};
  for (envelope.Describe(header); recvmsg(socket_.get(), &header, MSG_ERRQUEUE) >= 0;
       envelope.Describe(header)) {
    for (cmsghdr* control = CMSG_FIRSTHDR(&header); control != nullptr;
         control = CMSG_NXTHDR(&header, control)) {
      if (control->cmsg_level == SOL_SOCKET) continue;
      const auto report = ControlData<sock_extended_err>(control);
      if (report.ee_origin == SO_EE_ORIGIN_LOCAL) continue;  // The send itself said so.
      any_icmp = true;
      // A firewall on the way says "port unreachable" too, but only the peer's host can know.
      SocketAddress reporter;
      std::memcpy(&reporter.v6, CMSG_DATA(control) + sizeof report, envelope.address.size());
      const Locator peer = envelope.address.ToLocator();
      const bool from_peer = reporter.WithPort(envelope.address.port()).ToLocator() == peer;
      const int error = static_cast<int>(report.ee_errno);
      AddError(peer, error == ECONNREFUSED && !from_peer ? EACCES : error);
    }
  }
  return any_icmp;
}

void UdpTransport::AddError(const Locator& peer, int error) {
  if (errors_.size() < kMaxErrorEvents) errors_.push_back({.burst = {peer}, .error = error});
}

}  // namespace

Result<std::shared_ptr<Transport>> OpenUdpTransport(std::string_view bind) {
  const Result<SocketAddress> wanted = ResolveBind(bind);
  if (!wanted.ok()) return wanted.status();
  Descriptor fd(socket(wanted->any.sa_family, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  SocketAddress bound;
  socklen_t size = sizeof bound;
  if (!fd.valid() || ::bind(fd.get(), &wanted->any, wanted->size()) != 0 ||
      getsockname(fd.get(), &bound.any, &size) != 0) {
    const int error = errno;
    return SystemError("cannot listen on " + wanted->ToString(), error);
  }
  return std::shared_ptr<Transport>(std::make_shared<UdpTransport>(std::move(fd), bound));
}

}  // namespace holdfast
