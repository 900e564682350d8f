#include "transports/udp_outlets.h"

#include <sys/epoll.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <utility>

namespace holdfast {
namespace {

// All else that the interface has to send waits meanwhile.
constexpr Duration kWaitForRoom = std::chrono::milliseconds(2);
constexpr Duration kOpenRetry = std::chrono::seconds(10);
// Looking costs a system call, which would slow a lone message on the main port. So the wait
// between looks grows with the time since anything came, and is longer once no answer is to be
// expected.
constexpr int kQuietShare = 64;
constexpr Duration kAnswerTime = std::chrono::milliseconds(250);
constexpr Duration kLookForAnswers = std::chrono::microseconds(50);
constexpr Duration kLookAnyway = std::chrono::microseconds(400);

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

std::optional<size_t> UdpOutlets::Send(const Burst& burst, Time now) {
  if (sockets_.size() < kCount && now >= next_open_) {
    next_open_ = now + kOpenRetry;
    Open();
  }
  if (burst.outlet > sockets_.size()) return std::nullopt;
  const size_t taken = sockets_[burst.outlet - 1]->Send({&burst, 1}, now);
  last_sent_ = now;
  next_look_ = std::min(next_look_, now + kLookForAnswers);
  Time& full_since = full_since_[burst.outlet - 1];
  if (taken > 0 || full_since == Time()) full_since = taken > 0 ? Time() : now;
  const bool give_up = burst.count() == 1 || (taken == 0 && now > full_since + kWaitForRoom);
  if (give_up && taken < burst.count()) ++given_up_;
  return give_up ? burst.count() : taken;
}

uint64_t UdpOutlets::overflows() const {
  uint64_t sum = 0;
  for (const auto& socket : sockets_) sum += socket->overflows();
  return sum;
}

uint64_t UdpOutlets::refusals() const {
  uint64_t sum = given_up_;
  for (const auto& socket : sockets_) sum += socket->refusals();
  return sum;
}

void UdpOutlets::Receive(std::vector<TransportEvent>& events, Time now) {
  if (sockets_.empty() || now < next_look_) return;
  const size_t others = events.size();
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
  if (events.size() > others) last_arrival_ = now;
  next_look_ = now + std::min((now - last_arrival_) / kQuietShare,
                              now < last_sent_ + kAnswerTime ? kLookForAnswers : kLookAnyway);
}

}  // namespace holdfast
