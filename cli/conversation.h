#ifndef HOLDFAST_CLI_CONVERSATION_H_
#define HOLDFAST_CLI_CONVERSATION_H_

#include <array>
#include <memory>
#include <optional>
#include <string>

#include "cli/arguments.h"
#include "cli/progress.h"
#include "holdfast/domain.h"

namespace holdfast::cli {

// Two runs of the tool that have found each other, whichever started first. Their own messages use
// context 0.
//
// Each side ends by sending a verdict: empty for success, or else why it failed. The receive for
// the other's verdict is always posted, so a death is noticed whatever else is being waited for.
class Conversation {
 public:
  enum class Role { kCaller, kListener };

  // `topic` keeps different commands from talking to each other. `other` names the other side.
  static Result<std::unique_ptr<Conversation>> Open(const Arguments& arguments, Role role,
                                                    const std::string& topic,
                                                    const std::string& other, Progress& progress);

  Endpoint& endpoint() { return endpoint_; }
  PeerId peer() const { return peer_; }
  // Such as "the receiver at 10.0.0.2:7000".
  const std::string& other() const { return other_; }

  // Fails if the other side has failed or died. Call it often, while waiting for anything else.
  Status Check();
  // Its status is that of the request, or of Check().
  Completion Await(Request& request, const std::string& for_what);
  // Waits for the other side's verdict.
  Status AwaitVerdict(const std::string& for_what);

  // Sends this side's verdict, closes, and returns `outcome`.
  Status Finish(const Status& outcome);

 private:
  Conversation(Endpoint endpoint, Progress& progress)
      : endpoint_(std::move(endpoint)), progress_(progress) {}

  Status Call(const Address& address, const std::string& other);
  Status Listen(const std::string& where, const std::string& other, Duration timeout);
  void Meet(PeerId peer, const std::string& other);
  Status Interpret(const Completion& verdict) const;
  void TurnAwayOthers();

  Endpoint endpoint_;
  Progress& progress_;
  PeerId peer_{};
  std::string other_;
  std::array<char, 512> verdict_text_{};
  std::optional<Request> verdict_;
  std::optional<Request> next_caller_;
};

}  // namespace holdfast::cli

#endif  // HOLDFAST_CLI_CONVERSATION_H_
