// idle_cpu PEERS SECONDS: the share of a core that an endpoint takes while it keeps that many idle
// connections alive, over loopback. The peers are in child processes. It waits as long again first,
// for the two sides to agree on their intervals.

#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <deque>
#include <thread>
#include <vector>

#include "base/check.h"
#include "base/deadline.h"
#include "base/random.h"
#include "holdfast/domain.h"

namespace holdfast {
namespace {

using Clock = std::chrono::steady_clock;
using Name = std::array<std::byte, Address::kSize>;

// Each takes four descriptors.
constexpr size_t kPeersPerProcess = 2500;

EndpointOptions OverLoopback() { return {.bind = "127.0.0.1:0", .shared_memory = false}; }

struct Peer {
  Domain domain = *Domain::Open({.background_thread = false});
  Endpoint endpoint = *domain.OpenEndpoint(OverLoopback());
  // Hosts' clocks differ. On one clock all keep-alives would come at once, and cost the hub less.
  Duration lag{};
  Time due;
};

[[noreturn]] void RunPeers(const Address& hub, size_t first, size_t count) {
  const int ready = epoll_create1(0);
  Random random(first);
  std::deque<Peer> peers;
  while (peers.size() < std::min(count - first, kPeersPerProcess)) {
    Peer& peer = peers.emplace_back();
    peer.lag = std::chrono::microseconds(random.Below(std::min<size_t>(count * 20'000, 8'000'000)));
    Check(peer.endpoint
              .Send(*peer.endpoint.AddPeer(hub), {}, {.level = CompletionLevel::kAcknowledged})
              .status.ok(),
          "a peer connects");
    for (const int descriptor : peer.endpoint.descriptors()) {
      epoll_event readable{.events = EPOLLIN, .data = {.ptr = &peer}};
      epoll_ctl(ready, EPOLL_CTL_ADD, descriptor, &readable);
    }
  }
  const auto poll = [](Peer& peer) {
    const Duration wait = peer.domain.Poll();
    peer.due = After(Clock::now() + peer.lag, wait);
  };
  for (std::array<epoll_event, 64> events;;) {
    for (int left = epoll_wait(ready, events.data(), events.size(), 2); left-- > 0;)
      poll(*static_cast<Peer*>(events[left].data.ptr));
    const Time now = Clock::now();
    for (Peer& peer : peers) {
      if (now >= peer.due) poll(peer);
    }
  }
}

void Measure(int to_peers, size_t count, std::chrono::seconds time) {
  Endpoint hub = *(*Domain::Open()).OpenEndpoint(OverLoopback());
  const Name name = hub.address().ToBytes();
  for (size_t first = 0; first < count; first += kPeersPerProcess)
    Check(write(to_peers, name.data(), name.size()) > 0, "the peers get the address");
  for (size_t i = 0; i < count; ++i) Check(hub.Receive({}).status.ok(), "a peer is heard");
  std::this_thread::sleep_for(time);
  const Counters before = hub.counters();
  const std::clock_t start = std::clock();
  std::this_thread::sleep_for(time);
  const auto seconds = static_cast<double>(time.count());
  const double used = static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
  const Counters after = hub.counters();
  std::printf("peers=%zu percent_of_a_core=%.3f sent_per_s=%.1f received_per_s=%.1f\n", count,
              100 * used / seconds, static_cast<double>(after.sent - before.sent) / seconds,
              static_cast<double>(after.received - before.received) / seconds);
}

}  // namespace
}  // namespace holdfast

int main(int count, char** arguments) {
  const size_t peers = count == 3 ? std::strtoul(arguments[1], nullptr, 10) : 0;
  const std::chrono::seconds time(count == 3 ? std::strtol(arguments[2], nullptr, 10) : 0);
  const size_t descriptors = 4 * std::min(peers, holdfast::kPeersPerProcess) + 64;
  const rlimit files{descriptors, descriptors};
  std::array<int, 2> ends{};
  if (peers == 0 || time.count() <= 0 || setrlimit(RLIMIT_NOFILE, &files) != 0 ||
      pipe(ends.data()) != 0) {
    std::fputs("usage: idle_cpu PEERS SECONDS; it needs up to 10,064 descriptors\n", stderr);
    return 2;
  }
  std::vector<pid_t> children;
  for (size_t first = 0; first < peers; first += holdfast::kPeersPerProcess) {
    const pid_t child = children.emplace_back(fork());
    holdfast::Check(child >= 0, "a process starts");
    if (holdfast::Name name; child == 0) {
      prctl(PR_SET_PDEATHSIG, SIGKILL);
      holdfast::Check(read(ends[0], name.data(), name.size()) > 0, "the hub gives its address");
      holdfast::RunPeers(*holdfast::Address::FromBytes(name), first, peers);
    }
  }
  holdfast::Measure(ends[1], peers, time);
  for (const pid_t child : children) {
    kill(child, SIGKILL);
    waitpid(child, nullptr, 0);
  }
}
