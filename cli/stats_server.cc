#include "cli/stats_server.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <chrono>
#include <random>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "base/text.h"
#include "diagnostics/files.h"
#include "process/quiet_thread.h"
#include "transports/host_network.h"

namespace holdfast::cli {
namespace {

constexpr size_t kWord = StatsServerAddress::kWordSize;
constexpr size_t kMostClients = 256;
constexpr size_t kMostAddresses = 16;
constexpr std::chrono::milliseconds kPatience{2000};

std::string RandomWord() {
  std::random_device device;
  return absl::StrFormat("%08x%08x", device(), device());
}

}  // namespace

Result<std::unique_ptr<StatsServer>> StatsServer::Start(const std::string& folder,
                                                        bool loopback_only) {
  std::unique_ptr<StatsServer> server(new StatsServer);
  server->folder_ = folder;
  server->address_ = {RandomWord(), RandomWord()};
  if (const Status listening = server->Listen(loopback_only); !listening.ok()) return listening;
  if (const Status marked = ReplaceFile(server->address_.MarkerIn(folder), ""); !marked.ok())
    return marked;
  Result<std::thread> thread =
      StartQuietThread("stats-server", [one = server.get()] { one->Serve(); });
  if (!thread.ok()) return thread.status();
  server->thread_ = *std::move(thread);
  return server;
}

StatsServer::~StatsServer() {
  eventfd_write(stop_.get(), 1);
  if (thread_.joinable()) thread_.join();
  unlink(address_.MarkerIn(folder_).c_str());
}

Status StatsServer::Listen(bool loopback_only) {
  Result<std::vector<InterfaceAddress>> own = InterfaceAddresses();
  if (!own.ok()) return own.status();
  // Hardware first, since a host may have dozens of bridges. Loopback is left for last.
  std::erase_if(*own, [&](const InterfaceAddress& one) {
    return loopback_only || !one.has_address() || !one.running || one.realm() > Realm::kIpv6;
  });
  std::ranges::stable_sort(*own, {}, [](const InterfaceAddress& one) {
    return one.kind == "bridge" && !one.has_uplink;
  });
  own->resize(std::min(own->size(), kMostAddresses));
  const bool v6 =
      std::ranges::any_of(*own, [](const InterfaceAddress& one) { return one.address.is_v6(); });

  const SocketAddress loopback = *SocketAddress::Resolve("127.0.0.1:0");
  SocketAddress bound =
      own->empty() ? loopback : *SocketAddress::Resolve(v6 ? "[::]:0" : "0.0.0.0:0");
  socklen_t size = bound.size();
  const int no = 0;
  listener_ =
      Descriptor(socket(bound.any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  stop_ = Descriptor(eventfd(0, EFD_CLOEXEC));
  if (v6) setsockopt(listener_.get(), IPPROTO_IPV6, IPV6_V6ONLY, &no, sizeof no);
  if (!stop_.valid() || bind(listener_.get(), &bound.any, size) != 0 ||
      listen(listener_.get(), SOMAXCONN) != 0 ||
      getsockname(listener_.get(), &bound.any, &size) != 0)
    return SystemError("cannot listen for statistics", errno);
  for (const InterfaceAddress& one : *own)
    address_.addresses.push_back(one.address.WithPort(bound.port()));
  address_.addresses.push_back(loopback.WithPort(bound.port()));
  return {};
}

void StatsServer::Serve() {
  for (std::vector<Client> clients;;) {
    std::vector<pollfd> ready{{stop_.get(), POLLIN},
                              {clients.size() < kMostClients ? listener_.get() : -1, POLLIN}};
    for (const Client& client : clients) ready.push_back({client.socket.get(), POLLIN});
    poll(ready.data(), ready.size(), clients.empty() ? -1 : static_cast<int>(kPatience.count()));
    if (ready[0].revents != 0) return;
    const Time now = std::chrono::steady_clock::now();
    for (size_t index = 0; index < clients.size(); ++index) {
      if (ready[index + 2].revents != 0 && !Read(clients[index])) clients[index].gives_up = {};
    }
    std::erase_if(clients, [&](const Client& client) { return now >= client.gives_up; });
    while (clients.size() < kMostClients) {
      Descriptor socket(accept4(listener_.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
      // The listener stays readable, and the loop must not spin.
      if (!socket.valid() && errno != EAGAIN) std::this_thread::sleep_for(kPatience / 200);
      if (!socket.valid()) break;
      send(socket.get(), address_.greeting.data(), kWord, MSG_NOSIGNAL);
      clients.push_back({std::move(socket), now + kPatience});
    }
  }
}

bool StatsServer::Read(Client& client) const {
  std::array<char, 64 << 10> block;
  const ssize_t size = recv(client.socket.get(), block.data(), block.size(), 0);
  if (size < 0) return errno == EAGAIN;
  const std::string& text = client.received.append(block.data(), size);
  if ((text.size() >= kWord && !text.starts_with(address_.password)) ||
      text.size() > kMaxStatisticsSize)
    return false;
  if (size > 0) return true;
  // A file that was cut short must not replace a whole one.
  if (uint64_t incarnation = 0;
      text.size() > 2 * kWord && text.ends_with("}\n") &&
      absl::SimpleHexAtoi(text.substr(kWord, kWord), &incarnation) &&
      ReplaceFile(StatisticsPath(folder_, incarnation), std::string_view(text).substr(2 * kWord))
          .ok())
    send(client.socket.get(), "+", 1, MSG_NOSIGNAL);
  return false;
}

}  // namespace holdfast::cli
