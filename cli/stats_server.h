#ifndef HOLDFAST_CLI_STATS_SERVER_H_
#define HOLDFAST_CLI_STATS_SERVER_H_

#include <memory>
#include <string>
#include <thread>

#include "holdfast/status.h"
#include "holdfast/time.h"
#include "process/descriptor.h"
#include "runtime/stats_client.h"

namespace holdfast::cli {

// For as long as it lives, writes into a folder the statistics that are sent by hosts which do not
// share it. A job never waits for it for longer than for a disk.
class StatsServer {
 public:
  static Result<std::unique_ptr<StatsServer>> Start(const std::string& folder, bool loopback_only);
  StatsServer(const StatsServer&) = delete;
  StatsServer& operator=(const StatsServer&) = delete;
  ~StatsServer();

  const StatsServerAddress& address() const { return address_; }

 private:
  struct Client {
    Descriptor socket;
    Time gives_up;
    std::string received{};
  };

  StatsServer() = default;
  Status Listen(bool loopback_only);
  void Serve();
  // False once the client is done with.
  bool Read(Client& client) const;

  std::string folder_;
  StatsServerAddress address_;
  Descriptor listener_;
  Descriptor stop_;
  std::thread thread_;
};

}  // namespace holdfast::cli

#endif  // HOLDFAST_CLI_STATS_SERVER_H_
