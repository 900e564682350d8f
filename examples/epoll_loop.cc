// One epoll loop, and no other thread, serves holdfast beside a timer of the program's own. At each
// tick a client asks a server to double a number.

#include <sys/epoll.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <cstdlib>
#include <iostream>

#include "holdfast/domain.h"

namespace {

using holdfast::Completion;
using holdfast::Endpoint;

constexpr uint64_t kQuestions = 20;

void Check(const holdfast::Status& status) {
  if (status.ok()) return;
  std::cerr << "epoll_loop: " << status.message() << "\n";
  std::exit(1);
}

template <typename T>
T Must(holdfast::Result<T> result) {
  Check(result.status());
  return *std::move(result);
}

// Rounded up, or the loop would spin until the time has come.
int EpollTimeout(holdfast::Duration wait) {
  return static_cast<int>(std::chrono::ceil<std::chrono::milliseconds>(
                              std::min<holdfast::Duration>(wait, std::chrono::hours(1)))
                              .count());
}

}  // namespace

int main() {
  holdfast::Domain domain = Must(holdfast::Domain::Open({.background_thread = false}));
  holdfast::CompletionQueue queue = domain.OpenQueue();
  const holdfast::EndpointOptions options{.bind = "127.0.0.1:0", .faults = "loss=20%"};
  Endpoint client = Must(domain.OpenEndpoint(options, queue));
  Endpoint server = Must(domain.OpenEndpoint(options, queue));
  const holdfast::PeerId to_server = Must(client.AddPeer(server.address()));

  const int timer = timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK);
  const itimerspec every_5ms{{0, 5'000'000}, {0, 5'000'000}};
  timerfd_settime(timer, 0, &every_5ms, nullptr);

  // With the background thread, the queue's descriptor would be enough, and Poll() is not needed.
  const int loop = epoll_create1(0);
  const auto watch = [&](int descriptor) {
    epoll_event readable{.events = EPOLLIN, .data = {}};
    epoll_ctl(loop, EPOLL_CTL_ADD, descriptor, &readable);
  };
  watch(timer);
  watch(Must(queue.Descriptor()));
  for (const Endpoint* endpoint : {&client, &server})
    std::ranges::for_each(endpoint->descriptors(), watch);

  // Each receive's user data is its buffer.
  uint64_t question = 0;
  uint64_t answer = 0;
  const auto receive = [](Endpoint& endpoint, uint64_t& into) {
    Must(endpoint.PostReceive({&into, sizeof into}, {}, &into));
  };
  receive(server, question);
  receive(client, answer);

  uint64_t asked = 0;
  for (uint64_t answered = 0; answered < kQuestions;) {
    epoll_event ready{};
    epoll_wait(loop, &ready, 1, EpollTimeout(domain.Poll()));

    if (uint64_t ticks = 0; read(timer, &ticks, sizeof ticks) > 0 && asked < kQuestions) {
      ++asked;
      Check(client.TrySend(to_server, {&asked, sizeof asked}));
    }
    for (Completion done; queue.Read({&done, 1}) > 0;) {
      Check(done.status);
      if (done.user_data == &question) {
        const uint64_t doubled = 2 * question;
        Check(server.TrySend(done.message.peer, {&doubled, sizeof doubled}));
        receive(server, question);
      } else {
        if (answer != 2 * ++answered) return 1;
        receive(client, answer);
      }
    }
  }
  std::cout << kQuestions << " answers came, in order\n";
  Check(client.Close());
}
