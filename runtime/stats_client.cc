#include "runtime/stats_client.h"

#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/text.h"

namespace holdfast {
namespace {

using Clock = std::chrono::steady_clock;

// Within the 2 s that a close waits.
constexpr std::chrono::milliseconds kPatience{1800};
// TCP itself waits a second for a lost SYN.
constexpr std::chrono::milliseconds kDialAgainAfter{200};
constexpr uint64_t kEarlySaves = 6;
constexpr uint64_t kSavesBetweenSends = 10;
constexpr Milliseconds kRareSaves = 10'000;  // Each of those is sent.

// False once the time is up.
bool Await(std::vector<pollfd>& sockets, Clock::time_point until) {
  const auto left = std::chrono::ceil<std::chrono::milliseconds>(until - Clock::now()).count();
  return left > 0 && poll(sockets.data(), sockets.size(), static_cast<int>(left)) > 0;
}

std::string Listed(const std::vector<SocketAddress>& addresses) {
  return absl::StrJoin(addresses, ",", [](std::string* out, const SocketAddress& address) {
    out->append(address.ToString());
  });
}

}  // namespace

Result<StatsServerAddress> StatsServerAddress::Parse(const std::string& text) {
  if (text.find('@') != 2 * kWordSize) return Invalid("it is not what `holdfast run` sets");
  StatsServerAddress server{text.substr(0, kWordSize), text.substr(kWordSize, kWordSize)};
  const std::vector<std::string> items = absl::StrSplit(text.substr(2 * kWordSize + 1), ',');
  for (const std::string& item : items) {
    const Result<SocketAddress> address = SocketAddress::Resolve(item);
    if (!address.ok()) return address.status();
    server.addresses.push_back(*address);
  }
  return server;
}

std::string StatsServerAddress::ToString() const {
  return absl::StrCat(greeting, password, "@", Listed(addresses));
}

std::string StatsServerAddress::MarkerIn(const std::string& folder) const {
  return absl::StrCat(folder, "/", kStatisticsPrefix, greeting, ".tmp");
}

Status StatsClient::Save(const Statistics& statistics, bool urgent) {
  shared_ = shared_ || access(server_.MarkerIn(folder_).c_str(), F_OK) == 0;
  if (shared_) return WriteStatistics(statistics, folder_);
  if (!urgent) ++saves_;
  if (urgent || statistics.save_interval_ms >= kRareSaves || saves_ <= kEarlySaves ||
      saves_ % kSavesBetweenSends == 0)
    last_sent_ = Send(statistics);
  // A folder of this host's own is the record, should the network be cut.
  if (!last_sent_.ok()) mkdir(folder_.c_str(), S_IRWXU);
  Status written =
      access(folder_.c_str(), F_OK) == 0 ? WriteStatistics(statistics, folder_) : Status();
  return written.ok() ? last_sent_ : written;
}

// It tries every address at once, and takes the first that greets it.
Descriptor StatsClient::Connect(Clock::time_point until) {
  std::vector<Descriptor> sockets;
  std::vector<pollfd> waiting;
  for (const SocketAddress& address : server_.addresses) {
    const int fd = sockets
                       .emplace_back(socket(address.any.sa_family,
                                            SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0))
                       .get();
    const bool begun = connect(fd, &address.any, address.size()) == 0 || errno == EINPROGRESS;
    waiting.push_back({begun ? fd : -1, POLLIN});
  }
  while (std::ranges::any_of(waiting, [](const pollfd& one) { return one.fd >= 0; }) &&
         Await(waiting, until)) {
    for (size_t index = 0; index < waiting.size(); ++index) {
      if (waiting[index].revents == 0) continue;
      std::string greeting(StatsServerAddress::kWordSize, '\0');
      recv(std::exchange(waiting[index].fd, -1), greeting.data(), greeting.size(), 0);
      if (greeting == server_.greeting) return std::move(sockets[index]);
    }
  }
  return {};
}

Status StatsClient::Send(const Statistics& statistics) {
  const std::string text = absl::StrFormat("%s%016x%s", server_.password,
                                           statistics.self.incarnation, StatisticsText(statistics));
  const Clock::time_point until = Clock::now() + kPatience;
  Descriptor server;
  // A refusal comes sooner, and is final.
  for (auto again = Clock::now(); !server.valid() && again <= Clock::now() && again < until;) {
    again = std::min(until, Clock::now() + kDialAgainAfter);
    server = Connect(again);
  }
  std::vector<pollfd> ready{{server.get(), POLLOUT}};
  for (size_t done = 0; server.valid() && Await(ready, until);) {
    if (done == text.size()) {
      if (char receipt = 0; recv(server.get(), &receipt, 1, 0) == 1) return {};
      break;
    }
    const ssize_t sent = send(server.get(), &text[done], text.size() - done, MSG_NOSIGNAL);
    if (sent < 0) break;
    if ((done += sent) < text.size()) continue;
    shutdown(server.get(), SHUT_WR);
    ready.front().events = POLLIN;
  }
  return {StatusCode::kSystem,
          absl::StrCat("this host does not share ", Quoted(folder_),
                       ", and cannot reach `holdfast run` by TCP at ", Listed(server_.addresses),
                       ". The job goes on, but its summary will lack this rank")};
}

}  // namespace holdfast
