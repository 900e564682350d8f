#include "transports/udp_outlets.h"

#include <sys/epoll.h>

#include <array>
#include <chrono>
#include <utility>

namespace holdfast {
namespace {

constexpr Duration kOpenRetry = std::chrono::seconds(10);
// Looking costs a system call in every poll, so it stops this long after the last send.
constexpr Duration kAnswerTime = std::chrono::milliseconds(250);

}  // namespace

UdpOutlets::UdpOutlets(Binding binding) : binding_(std::move(binding)) {
  binding_.address = binding_.address.WithPort(0);
  binding_.preferred_port = 0;
  if (!binding_.on_new_descriptor) ready_ = Descriptor(epoll_create1(EPOLL_CLOEXEC));
}

void UdpOutlets::Open() {
  if (!ready_.valid() && binding_.on_new_descriptor) {
    ready_ = Descriptor(epoll_create1(EPOLL_CLOEXEC));
    binding_.on_new_descriptor();
  }
  while (sockets_.size() < kCount) {
    Descriptor socket = UdpSocket::Create(binding_);
    epoll_event readable{.events = EPOLLIN, .data = {.u64 = sockets_.size()}};
    if (!Bind(socket.get(), binding_).ok() ||
        epoll_ctl(ready_.get(), EPOLL_CTL_ADD, socket.get(), &readable) != 0)
      return;
    sockets_.push_back(std::make_unique<UdpSocket>(std::move(socket), binding_));
  }
}

bool UdpOutlets::Send(const Burst& burst, Time now) {
  if (sockets_.size() < kCount && now >= next_open_) {
    next_open_ = now + kOpenRetry;
    Open();
  }
  if (burst.outlet > sockets_.size()) return false;
  sockets_[burst.outlet - 1]->Send({&burst, 1}, now);
  answers_until_ = now + kAnswerTime;
  return true;
}

void UdpOutlets::Receive(std::vector<TransportEvent>& events, Time now) {
  if (sockets_.empty() || (!std::exchange(look_, false) && now >= answers_until_)) return;
  std::array<epoll_event, kCount> ready;
  std::array<bool, kCount> readable{};
  for (int count = epoll_wait(ready_.get(), ready.data(), kCount, 0); count-- > 0;)
    readable[ready[count].data.u64] = true;
  for (size_t index = 0; index < sockets_.size(); ++index) {
    if (!readable[index] && !sockets_[index]->has_errors()) continue;
    size_t first = events.size();
    sockets_[index]->Receive(events);
    for (; first < events.size(); ++first)
      events[first].burst.outlet = static_cast<uint8_t>(index + 1);
  }
}

}  // namespace holdfast
