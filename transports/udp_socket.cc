#include "transports/udp_socket.h"

#include <linux/errqueue.h>
#include <net/if.h>
#include <netinet/icmp6.h>
#include <netinet/ip.h>
#include <netinet/ip_icmp.h>
#include <netinet/udp.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <cstring>
#include <utility>

#include "base/subnet.h"
#include "transports/udp_options.h"
#include "wire/route_probe.h"

namespace holdfast {
namespace {

constexpr size_t kMaxOffloadBytes = 65507;
constexpr size_t kMaxOffloadSegments = 63;  // Of 64, kernels before 5.16 count the header too.
constexpr Duration kOffloadRetry = std::chrono::seconds(10);

constexpr size_t kMaxErrorEvents = 64;
// Arrival stamps are on the wall clock. A wait outside this range means that it was set.
constexpr Duration kMaxBelievableWait = std::chrono::seconds(10);

template <typename T>
T ControlData(const cmsghdr* control) {
  T value;
  std::memcpy(&value, CMSG_DATA(control), sizeof value);
  return value;
}

// The header's msg_controllen says how much of its buffer is used so far.
template <typename T>
void AddControl(msghdr& header, int level, int type, T value) {
  auto* control = reinterpret_cast<cmsghdr*>(static_cast<std::byte*>(header.msg_control) +
                                             header.msg_controllen);
  control->cmsg_len = CMSG_LEN(sizeof value);
  control->cmsg_level = level;
  control->cmsg_type = type;
  std::memcpy(CMSG_DATA(control), &value, sizeof value);
  header.msg_controllen += CMSG_SPACE(sizeof value);
}

Ecn EcnOf(int traffic_class) {
  const int field = IPTOS_ECN(traffic_class);
  return field == IPTOS_ECN_CE        ? Ecn::kMarked
         : field != IPTOS_ECN_NOT_ECT ? Ecn::kCapable
                                      : Ecn::kNone;
}

bool IsTimeExceeded(const sock_extended_err& report) {
  return report.ee_type ==
         (report.ee_origin == SO_EE_ORIGIN_ICMP6 ? ICMP6_TIME_EXCEEDED : ICMP_TIME_EXCEEDED);
}

Duration Since1970(const timespec& time) {
  return std::chrono::seconds(time.tv_sec) + Duration(time.tv_nsec);
}

bool SetOption(int fd, int level, int name, int value) {
  return setsockopt(fd, level, name, &value, sizeof value) == 0;
}

}  // namespace

Descriptor UdpSocket::Create(const Binding& binding) {
  return Descriptor(
      socket(binding.address.any.sa_family, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
}

UdpSocket::UdpSocket(Descriptor socket, const Binding& binding) : socket_(std::move(socket)) {
  const bool v6 = binding.address.is_v6();
  // Each of these is a gain where the kernel has it, and is done without where it does not.
  const int fd = socket_.get();
  SetOption(fd, SOL_SOCKET, SO_RCVBUF, kBufferSize);
  SetOption(fd, SOL_SOCKET, SO_SNDBUF, kBufferSize);
  SetOption(fd, SOL_SOCKET, SO_TIMESTAMPNS, 1);
  SetOption(fd, SOL_UDP, kUdpGro, 1);
  SetOption(fd, SOL_IP, IP_RECVERR, 1);
  if (v6) SetOption(fd, SOL_IPV6, IPV6_RECVERR, 1);
  SetOption(fd, SOL_IP, IP_RECVTOS, 1);
  if (v6) SetOption(fd, SOL_IPV6, IPV6_RECVTCLASS, 1);
  SetOption(fd, SOL_IP, IP_MTU_DISCOVER, IP_PMTUDISC_PROBE);
  if (v6) SetOption(fd, SOL_IPV6, IPV6_MTU_DISCOVER, IPV6_PMTUDISC_PROBE);
  // Not SO_BINDTODEVICE: ARP may bring this address's datagrams in by the other interface.
  if (binding.pinned) {
    const auto index = static_cast<int>(htonl(if_nametoindex(binding.name.c_str())));
    SetOption(fd, v6 ? SOL_IPV6 : SOL_IP, v6 ? IPV6_UNICAST_IF : IP_UNICAST_IF, index);
  }
  // A kernel that lacks segmentation would ignore the request, and send one huge datagram.
  if (!HasUdpOption(fd, kUdpSegment)) offload_from_ = kNever;

  for (size_t i = 0; i < kReceiveBatch; ++i) {
    receives_[i].data = {&receive_bytes_[i * kReceiveSlot], kReceiveSlot};
    receives_[i].Describe(receive_headers_[i].msg_hdr);
  }
}

bool UdpSocket::Connect(const SocketAddress& peer) {
  // Disconnecting first lets a socket bound to every interface choose its source address anew.
  const sockaddr nobody{AF_UNSPEC};
  connected_ = connect(descriptor(), &nobody, sizeof nobody) == 0 &&
               connect(descriptor(), &peer.any, peer.size()) == 0;
  return connected_;
}

size_t UdpSocket::Send(std::span<const Burst> bursts, Time now) {
  size_t taken = 0;
  bool retried = false;
  bool offload_was_blameless = false;
  while (const size_t staged = Stage(bursts, taken, /*offload=*/now >= offload_from_)) {
    const int sent = SendStaged(staged);
    for (int i = 0; i < sent; ++i) taken += datagrams_in_send_[i];
    if (sent > 0) {
      // The error that cut the call short is lost, and nothing else would tell of its report.
      if (static_cast<size_t>(sent) < staged) ReadErrorQueue();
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
    // It was the size or the address that was refused just now.
    if (offload_from_ == now + kOffloadRetry) offload_was_blameless = true;
    // Only the error queue can say whose port was closed.
    if (error != ECONNREFUSED && error != EMSGSIZE)
      AddError({sends_[0].address.ToLocator(), error});
    taken += datagrams_in_send_[0];
    ++refusals_;
  }
  if (offload_was_blameless) offload_from_ = now;
  return taken;
}

// Returns the number of messages sent, or -1.
int UdpSocket::SendStaged(size_t staged) {
  if (staged > 1 || send_headers_[0].msg_hdr.msg_controllen > 0) {
    return sendmmsg(socket_.get(), send_headers_.data(), static_cast<unsigned>(staged), 0);
  }
  // The plainest call is the quickest, by a part of a small message's latency that shows. So is
  // going past libc's wrapper, which spends two atomic operations on thread cancellation.
  const msghdr& lone = send_headers_[0].msg_hdr;
  const ssize_t size = syscall(SYS_sendto, socket_.get(), lone.msg_iov->iov_base,
                               lone.msg_iov->iov_len, 0, lone.msg_name, lone.msg_namelen);
  return size < 0 ? -1 : 1;
}

// Describes the datagrams after the first `skip`, and returns the number of messages that took.
size_t UdpSocket::Stage(std::span<const Burst> bursts, size_t skip, bool offload) {
  size_t staged = 0;
  for (const Burst& burst : bursts) {
    const size_t count = burst.count();
    const size_t at_once =
        offload && count > 1 ? std::min(kMaxOffloadSegments, kMaxOffloadBytes / burst.stride) : 1;
    for (size_t first = skip; first < count; first += at_once) {
      if (staged == kSendBatch) return staged;
      const size_t datagrams = std::min(at_once, count - first);
      const std::span<const std::byte> rest = burst.bytes.subspan(first * burst.stride);
      auto& message = sends_[staged];
      msghdr& header = send_headers_[staged].msg_hdr;
      message.address = SocketAddress::From(burst.peer);
      message.data = {const_cast<std::byte*>(rest.data()),
                      std::min(rest.size(), datagrams * burst.stride)};
      message.Describe(header);
      if (connected_) {
        header.msg_name = nullptr;  // Naming the peer would cost the lookup again.
        header.msg_namelen = 0;
      }
      header.msg_controllen = 0;
      if (datagrams > 1)
        AddControl(header, SOL_UDP, kUdpSegment, static_cast<uint16_t>(burst.stride));
      const bool v6 = message.address.is_v6();
      const int level = v6 ? SOL_IPV6 : SOL_IP;
      if (burst.ecn != Ecn::kNone)
        AddControl<int>(header, level, v6 ? IPV6_TCLASS : IP_TOS, IPTOS_ECN_ECT0);
      if (burst.hop_limit != 0)
        AddControl<int>(header, level, v6 ? IPV6_HOPLIMIT : IP_TTL, burst.hop_limit);
      datagrams_in_send_[staged++] = datagrams;
    }
    skip -= std::min(skip, count);
  }
  return staged;
}

void UdpSocket::Receive(std::vector<TransportEvent>& events) {
  const int count = ReceiveSome();
  if (count > 0) {
    timespec wall_clock{};
    clock_gettime(CLOCK_REALTIME, &wall_clock);
    for (int i = 0; i < count; ++i) events.push_back(TakeArrival(i, Since1970(wall_clock)));
  } else if (errno != EAGAIN) {
    ReadErrorQueue();
  }
  if (errors_.empty()) return;
  reported_.swap(errors_);
  errors_.clear();
  for (const Failure& failure : reported_) {
    events.push_back(
        {.burst = {failure.peer, {failure.quote.data(), failure.quoted}}, .error = failure.error});
  }
}

// Returns the number of messages read, or -1. After a quiet spell it reads one, and hands that over
// without first looking for a second.
int UdpSocket::ReceiveSome() {
  int count = -1;
  if (busy_receiving_) {
    count = recvmmsg(socket_.get(), receive_headers_.data(), kReceiveBatch, 0, nullptr);
  } else if (const ssize_t size =
                 syscall(SYS_recvmsg, socket_.get(), &receive_headers_[0].msg_hdr, 0);
             size >= 0) {
    receive_headers_[0].msg_len = static_cast<unsigned>(size);
    count = 1;
  }
  busy_receiving_ = count > 0;
  return count;
}

TransportEvent UdpSocket::TakeArrival(size_t index, Duration wall_clock) {
  msghdr& header = receive_headers_[index].msg_hdr;
  const size_t size = receive_headers_[index].msg_len;
  TransportEvent event;
  event.burst = {
      receives_[index].address.ToLocator(), {&receive_bytes_[index * kReceiveSlot], size}, size};
  for (cmsghdr* control = CMSG_FIRSTHDR(&header); control != nullptr;
       control = CMSG_NXTHDR(&header, control)) {
    if (control->cmsg_level == SOL_UDP && control->cmsg_type == kUdpGro) {
      event.burst.stride = ControlData<int>(control);
    } else if (control->cmsg_level == SOL_IP && control->cmsg_type == IP_TOS) {
      event.burst.ecn = EcnOf(ControlData<uint8_t>(control));
    } else if (control->cmsg_level == SOL_IPV6 && control->cmsg_type == IPV6_TCLASS) {
      event.burst.ecn = EcnOf(ControlData<int>(control));
    } else if (control->cmsg_level == SOL_SOCKET && control->cmsg_type == SCM_TIMESTAMPNS) {
      const Duration waited = wall_clock - Since1970(ControlData<timespec>(control));
      if (waited > Duration::zero() && waited < kMaxBelievableWait) event.waited = waited;
    }
  }
  receives_[index].Describe(header);
  return event;
}

// Empties the queue, since the socket counts as readable until it is. True if it held an ICMP
// error.
bool UdpSocket::ReadErrorQueue() {
  bool any_icmp = false;
  Message<sizeof(timespec), sizeof(int), sizeof(sock_extended_err) + sizeof(sockaddr_in6)> message;
  Failure failure;
  message.data = {failure.quote.data(), failure.quote.size()};
  msghdr header{};
  ssize_t quoted = 0;
  for (message.Describe(header); (quoted = recvmsg(socket_.get(), &header, MSG_ERRQUEUE)) >= 0;
       message.Describe(header)) {
    for (cmsghdr* control = CMSG_FIRSTHDR(&header); control != nullptr;
         control = CMSG_NXTHDR(&header, control)) {
      if (control->cmsg_type != (control->cmsg_level == SOL_IP ? IP_RECVERR : IPV6_RECVERR) ||
          control->cmsg_level == SOL_SOCKET)
        continue;
      const auto report = ControlData<sock_extended_err>(control);
      if (report.ee_origin == SO_EE_ORIGIN_LOCAL) continue;  // The send itself said so.
      any_icmp = true;
      // A firewall on the way says "port unreachable" too, but only the peer's host can know. That
      // quotes the datagram, as a forger cannot.
      SocketAddress reporter;
      std::memcpy(&reporter.v6, CMSG_DATA(control) + sizeof report, message.address.size());
      failure.peer = message.address.ToLocator();
      failure.quoted = static_cast<size_t>(quoted);
      // Some routers quote nothing beyond the ports.
      if (IsTimeExceeded(report) &&
          (quoted == 0 || wire::IsRouteProbe({failure.quote.data(), failure.quoted}))) {
        AddHop(failure.peer, reporter);
        continue;
      }
      const bool credible =
          quoted > 0 && reporter.WithPort(message.address.port()).ToLocator() == failure.peer;
      const int error = static_cast<int>(report.ee_errno);
      failure.error = error == ECONNREFUSED && !credible ? EACCES : error;
      AddError(failure);
    }
  }
  return any_icmp;
}

void UdpSocket::AddHop(const Locator& peer, const SocketAddress& router) {
  const Locator locator = router.ToLocator();
  Failure hop{.peer = peer, .error = ETIME, .quoted = AddressBits(locator) / 8};
  std::ranges::copy(locator.bytes().first(hop.quoted), hop.quote.begin());
  AddError(hop);
}

void UdpSocket::AddError(const Failure& failure) {
  if (errors_.size() < kMaxErrorEvents) errors_.push_back(failure);
}

}  // namespace holdfast
