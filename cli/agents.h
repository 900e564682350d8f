#ifndef HOLDFAST_CLI_AGENTS_H_
#define HOLDFAST_CLI_AGENTS_H_

#include <sys/types.h>

#include <cstddef>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "holdfast/status.h"
#include "holdfast/time.h"
#include "process/descriptor.h"

namespace holdfast::cli {

// Commands that run side by side, and are talked to in lines through their standard streams. So
// they need no port, and no network but their launcher's. They are ended when this goes.
class Agents {
 public:
  Agents() = default;
  Agents(const Agents&) = delete;
  Agents& operator=(const Agents&) = delete;
  ~Agents();

  // Commands are numbered from 0, in the order that they start.
  Status Start(std::vector<std::string> words);
  // It goes out while Exchange() runs.
  void Send(size_t command, const std::string& line);
  // Passes on their lines until `done`, or until all have ended or the time is up.
  void Exchange(Time until, absl::FunctionRef<bool()> done,
                absl::FunctionRef<void(size_t, const std::string&)> on_line);
  bool ended(size_t command) const { return !commands_[command].socket.valid(); }

 private:
  struct Command {
    pid_t pid = 0;
    Descriptor socket;
    std::string unsent;
    std::string unread;
  };

  void Serve(size_t index, absl::FunctionRef<void(size_t, const std::string&)> on_line);

  std::vector<Command> commands_;
};

}  // namespace holdfast::cli

#endif  // HOLDFAST_CLI_AGENTS_H_
