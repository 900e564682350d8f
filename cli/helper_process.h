#ifndef HOLDFAST_CLI_HELPER_PROCESS_H_
#define HOLDFAST_CLI_HELPER_PROCESS_H_

#include <sys/socket.h>
#include <sys/types.h>

#include <functional>
#include <utility>

#include "holdfast/status.h"
#include "process/descriptor.h"

namespace holdfast::cli {

// A forked process, with a socket to it that keeps messages whole. The process is killed when this
// object goes or the tool dies, even if it has executed another program by then.
class HelperProcess {
 public:
  // The process runs `body` on its end of the socket, and then exits.
  static Result<HelperProcess> Start(const std::function<void(int socket)>& body);

  HelperProcess(HelperProcess&& other) noexcept
      : pid_(std::exchange(other.pid_, 0)), socket_(std::move(other.socket_)) {}
  ~HelperProcess();

  pid_t pid() const { return pid_; }
  int socket() const { return socket_.get(); }

  template <typename Message>
  void Send(const Message& message) const {
    send(socket(), &message, sizeof message, MSG_NOSIGNAL | MSG_DONTWAIT);
  }

  // Waits for the process to end, and gives its wait status.
  int Reap();

 private:
  HelperProcess(pid_t pid, Descriptor socket) : pid_(pid), socket_(std::move(socket)) {}

  pid_t pid_;  // 0 once it has been reaped.
  Descriptor socket_;
};

}  // namespace holdfast::cli

#endif  // HOLDFAST_CLI_HELPER_PROCESS_H_
