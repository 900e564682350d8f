#ifndef HOLDFAST_RUNTIME_STATS_CLIENT_H_
#define HOLDFAST_RUNTIME_STATS_CLIENT_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "diagnostics/statistics.h"
#include "holdfast/status.h"
#include "holdfast/time.h"
#include "process/descriptor.h"
#include "transports/ip.h"

namespace holdfast {

// Where `holdfast run` takes statistics. It is TCP, since every launcher needs that from each host.
//
// The server speaks first, with the greeting, so that nothing is told to whoever else has one of
// those addresses. The client sends the password, its incarnation and its file, and then closes its
// side. The server sends one byte once it has written the file. All but the file are 16 hexadecimal
// digits.
struct StatsServerAddress {
  static constexpr size_t kWordSize = 16;

  // "GREETINGPASSWORD@ADDRESS:PORT,ADDRESS:PORT".
  static Result<StatsServerAddress> Parse(const std::string& text);
  std::string ToString() const;
  // The server leaves this file in its folder, so whoever sees it shares that folder.
  std::string MarkerIn(const std::string& folder) const;

  std::string greeting;
  std::string password;
  std::vector<SocketAddress> addresses;
};

// Saves one endpoint's statistics where `holdfast run` will find them. Calls may block for
// up to 2 s.
class StatsClient {
 public:
  StatsClient(StatsServerAddress server, std::string folder)
      : server_(std::move(server)), folder_(std::move(folder)) {}

  // Unless it is `urgent`, the server is spared most saves of a long job.
  Status Save(const Statistics& statistics, bool urgent);

 private:
  Descriptor Connect(Time until);
  Status Send(const Statistics& statistics);

  StatsServerAddress server_;
  std::string folder_;
  bool shared_ = false;
  uint64_t saves_ = 0;
  Status last_sent_;
};

}  // namespace holdfast

#endif  // HOLDFAST_RUNTIME_STATS_CLIENT_H_
