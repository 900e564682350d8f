#ifndef HOLDFAST_CLI_WITNESS_H_
#define HOLDFAST_CLI_WITNESS_H_

#include <sys/signalfd.h>

#include <chrono>
#include <deque>
#include <string>
#include <vector>

#include "cli/helper_process.h"

namespace holdfast::cli {

// An idle process that tells the tool of each signal that it gets.
//
// Nothing in a signal says whether it was sent to one process or to many. But no one has a reason
// to signal a witness alone, so a signal that it gets too was sent to many.
class Witness {
 public:
  using Clock = std::chrono::steady_clock;
  enum class Group { kTheTools, kItsOwn };

  // `signals` is a signalfd for every signal, all of which must be blocked. `words` is the command.
  static Result<Witness> Start(Group group, int signals, const std::vector<std::string>& words);

  // Readable when there is something to Hear(). Negative if the process has been killed.
  int socket() const { return alive_ ? process_.socket() : -1; }

  // Learns of every signal that the witness has got by now.
  void Hear();
  // Whether it has told of this signal, sent in this way by this sender. Each telling counts once.
  bool Confirms(const signalfd_siginfo& signal);
  void ForgetBefore(Clock::time_point time);
  bool has_unconfirmed() const { return !heard_.empty(); }

  // Until the next Hear(), the witness continues the tool whenever `command` is not stopped.
  void ContinueToolWith(pid_t command) const { process_.Send(command); }
  pid_t pid() const { return process_.pid(); }

 private:
  struct Heard {
    uint32_t number;
    uint32_t sender;
    int32_t code;  // How it was sent.
    Clock::time_point time;
  };

  explicit Witness(HelperProcess process) : process_(std::move(process)) {}

  HelperProcess process_;
  bool alive_ = true;
  std::deque<Heard> heard_;
};

}  // namespace holdfast::cli

#endif  // HOLDFAST_CLI_WITNESS_H_
