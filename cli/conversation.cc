#include "cli/conversation.h"

#include <chrono>
#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/deadline.h"
#include "base/text.h"
#include "runtime/setting_values.h"
#include "transports/ip.h"

namespace holdfast::cli {
namespace {

constexpr Context kManners = 1;
enum : Tag { kCall, kAnswer, kVerdict };

constexpr Duration kTick = std::chrono::milliseconds(100);
constexpr Duration kCloseTimeout = std::chrono::seconds(3);
constexpr size_t kBufferLimit = size_t{8} << 20;

// Where a caller listens: at the address that routes to `remote`. With no route yet, a socket can
// wait on every interface for one to appear; libfabric must be told an address now.
Result<std::string> CallerBind(const SocketAddress& remote, TransportKind transport) {
  const Result<SocketAddress> source = SourceToward(remote);
  if (source.ok()) return source->ToString();
  if (transport != TransportKind::kUdp) return source.status();
  return std::string(remote.is_v6() ? "[::]:0" : "0.0.0.0:0");
}

// Other variables are ignored, but one who has set these relies on them.
Status InheritSettings(EndpointOptions& options) {
  return ApplyEnvironment(options, [&](const std::string& name) {
    return name == "trust_icmp" || (name == "secret_file" && options.secret.empty()) ||
           (name == "encrypt" && !options.encrypt);
  });
}

}  // namespace

Result<std::unique_ptr<Conversation>> Conversation::Open(const Arguments& arguments, Role role,
                                                         const std::string& topic,
                                                         const std::string& other,
                                                         Progress& progress) {
  const Result<SocketAddress> address = SocketAddress::Resolve(arguments.operands.front());
  if (!address.ok()) return address.status();
  if (address->port() == 0) {
    return Invalid("both sides must name the same port, so it cannot be 0");
  }
  EndpointOptions options = arguments.endpoint;
  const Result<std::string> bind =
      role == Role::kListener ? address->ToString() : CallerBind(*address, options.transport);
  if (!bind.ok()) return bind.status();
  options.bind = *bind;
  options.job_key = topic;
  if (Status inherited = InheritSettings(options); !inherited.ok()) return inherited;
  options.limits.send_bytes = options.limits.unexpected_bytes = kBufferLimit;

  // With one peer, the tool says itself what it waits for and why it fails.
  Result<Domain> domain = Domain::Open({.log = [](const std::string&) {}});
  if (!domain.ok()) return domain.status();
  Result<Endpoint> endpoint = domain->OpenEndpoint(options);
  if (!endpoint.ok()) return endpoint.status();
  std::unique_ptr<Conversation> conversation(new Conversation(*std::move(endpoint), progress));
  const Status met = role == Role::kListener
                         ? conversation->Listen(*bind, other, options.peer_timeout)
                         : conversation->Call({.locators = {address->ToLocator()}}, other);
  if (!met.ok()) return met;
  progress.Begin();
  return conversation;
}

Status Conversation::Call(const Address& address, const std::string& other) {
  const Result<PeerId> peer = endpoint_.AddPeer(address);
  if (!peer.ok()) return peer.status();
  Meet(*peer, other);
  const Request call = endpoint_.StartSend(peer_, {}, {kManners, kCall});
  Request answer = endpoint_.StartReceive({}, {peer_, kManners, kAnswer});
  return Await(answer, other_ + " to answer").status;
}

Status Conversation::Listen(const std::string& where, const std::string& other, Duration timeout) {
  next_caller_ = endpoint_.StartReceive({}, {kAnyPeer, kManners, kCall});
  const Time give_up = After(std::chrono::steady_clock::now(), timeout);
  for (bool told = false; !next_caller_->WaitFor(kTick);) {
    if (endpoint_.counters().denied > 0 && !std::exchange(told, true))
      progress_.Say(absl::StrCat("refused a ", other, " whose secret differs; still listening"));
    if (std::chrono::steady_clock::now() >= give_up) {
      return {StatusCode::kTimedOut, absl::StrCat("timed out: no ", other, " called ", where,
                                                  " in ", FormatDuration(timeout))};
    }
    progress_.Waiting(absl::StrCat("a ", other, " to call ", where));
  }
  Meet(next_caller_->Wait().message.peer, other);
  next_caller_ = endpoint_.StartReceive({}, {kAnyPeer, kManners, kCall});
  return endpoint_.Send(peer_, {}, {kManners, kAnswer}).status;
}

void Conversation::Meet(PeerId peer, const std::string& other) {
  peer_ = peer;
  other_ =
      absl::StrCat("the ", other, " at ", endpoint_.PeerAddress(peer)->locators.front().ToString());
  verdict_ = endpoint_.StartReceive(verdict_text_, {peer_, kManners, kVerdict});
}

Status Conversation::Check() {
  TurnAwayOthers();
  const std::optional<Completion> verdict = verdict_->WaitFor({});
  return verdict ? Interpret(*verdict) : Status();
}

Status Conversation::Interpret(const Completion& verdict) const {
  if (verdict.received == 0) return verdict.status;
  return {StatusCode::kPeerClosed,
          absl::StrCat(other_, " failed: ", Quoted({verdict_text_.data(), verdict.received}))};
}

void Conversation::TurnAwayOthers() {
  const std::optional<Completion> call = next_caller_ ? next_caller_->WaitFor({}) : std::nullopt;
  if (!call) return;
  const std::string_view busy = "it is busy with another caller";
  static_cast<void>(endpoint_.Send(call->message.peer, busy, {kManners, kVerdict}));
  next_caller_ = endpoint_.StartReceive({}, {kAnyPeer, kManners, kCall});
}

Completion Conversation::Await(Request& request, const std::string& for_what) {
  for (;;) {
    const std::optional<Completion> completion = request.WaitFor(kTick);
    if (completion && completion->status.ok()) {
      progress_.DoneWaiting();
      return *completion;
    }
    // If the other side said why it failed, that is the better explanation.
    if (Status other = Check(); !other.ok()) return {.status = std::move(other)};
    if (completion) return *completion;
    progress_.Waiting(for_what);
  }
}

Status Conversation::AwaitVerdict(const std::string& for_what) {
  static_cast<void>(Await(*verdict_, for_what));
  return Check();
}

Status Conversation::Finish(const Status& outcome) {
  // Only a side that is still waiting needs the verdict. Whether it gets it changes nothing here.
  if (!verdict_->WaitFor({})) {
    const std::string text = outcome.message();
    Request sent = endpoint_.StartSend(
        peer_, text,
        {.context = kManners, .tag = kVerdict, .level = CompletionLevel::kAcknowledged});
    static_cast<void>(Await(sent, other_ + " to hear the outcome"));
  }
  static_cast<void>(endpoint_.Close(kCloseTimeout));
  return outcome;
}

}  // namespace holdfast::cli
