#include "provider/messages.h"

#include <array>
#include <optional>
#include <span>
#include <utility>

#include "base/mpi_tag.h"
#include "provider/errors.h"
#include "provider/info.h"
#include "provider/open_mpi_mtl.h"
#include "provider/parts.h"

namespace holdfast::provider {
namespace {

// Tagged and untagged messages never match each other, and yet arrive in one order, as those do
// of contexts that are equal modulo 8.
Context ContextOf(uint64_t flags) { return (flags & FI_TAGGED) != 0 ? 0 : 8; }

// An MPI library keeps untagged messages for its own ends, so fault rules must take them as such.
Tag TagOf(const fi_msg_tagged& message, uint64_t flags) {
  return (flags & FI_TAGGED) != 0 ? message.tag : kCollectiveBit;
}

// A send that names no level completes once it has been copied, as one over TCP does. holdfast
// acknowledges a message only once it has processed it, so transmit complete and delivery complete
// are the same.
CompletionLevel LevelOf(uint64_t flags) {
  if ((flags & FI_MATCH_COMPLETE) != 0) return CompletionLevel::kMatched;
  return (flags & (FI_TRANSMIT_COMPLETE | FI_DELIVERY_COMPLETE)) != 0
             ? CompletionLevel::kAcknowledged
             : CompletionLevel::kBuffered;
}

SendOptions OptionsOf(const fi_msg_tagged& message, uint64_t flags) {
  return {.context = ContextOf(flags),
          .tag = TagOf(message, flags),
          .immediate = ImmediateOf(message, flags),
          .level = LevelOf(flags),
          .copy = (flags & FI_INJECT) != 0};
}

bool Acceptable(const fi_msg_tagged& message, uint64_t flags) {
  return message.iov_count <= kIovLimit && (flags & kUnsupportedFlags) == 0;
}

// A correct MPI program may still probe for, or have a receive posted from, a rank that has
// finished. No message will come, and that is no error.
bool HasFinished(const Status& peer) {
  return peer.code() == StatusCode::kPeerClosed || peer.code() == StatusCode::kPeerAbsent;
}

}  // namespace

template <typename Call>
ssize_t Messages::Post(const fi_msg_tagged& message, uint64_t flags, Call call) {
  void* buffer = message.iov_count > 0 ? message.msg_iov->iov_base : nullptr;
  Operation& operation = operations_.Create(message.context, flags, buffer);
  const Result<OperationId> id = call(static_cast<Handler*>(&operation));
  if (id.ok()) {
    operation.id = *id;
  } else {
    operations_.Destroy(operation);
  }
  return id.ok() ? 0 : -ErrorOf(id.status());
}

ssize_t Messages::Send(const fi_msg_tagged& message, uint64_t flags) {
  const std::optional<PeerId> peer = peers_.Find(message.addr);
  if (!peer || !Acceptable(message, flags)) return -FI_EINVAL;
  flags = (flags & ~FI_RECV) | FI_SEND;
  const Parts<const std::byte> parts({message.msg_iov, message.iov_count});
  const SendOptions options = OptionsOf(message, flags);
  if ((flags & FI_FENCE) != 0) static_cast<void>(endpoint_.FenceAll(*peer));
  // One that can be copied needs no record here. Any other meets its error again below.
  if (options.level == CompletionLevel::kBuffered && parts.size() <= kMaxShortMessage &&
      endpoint_.TrySend(*peer, parts.all(), options).ok()) {
    dispatcher_.NoteEarlyCompletion();
    sends_.Report(Describe(message.context, flags, {}), flags);
    return 0;
  }
  const ssize_t result = Post(message, flags, [&](Handler* handler) {
    return endpoint_.PostSend(*peer, parts.all(), options, handler);
  });
  if (!sends_.Forgives(static_cast<int>(-result))) return result;
  sends_.Report(Describe(message.context, flags, {}), flags);
  return 0;
}

ssize_t Messages::Inject(const fi_msg_tagged& message, uint64_t flags) {
  // Only a counter can show when it completes.
  if (sends_.counter && LevelOf(sends_.default_flags) != CompletionLevel::kBuffered)
    return Send(message, flags | sends_.default_flags | FI_INJECT | kSilent);
  const std::optional<PeerId> peer = peers_.Find(message.addr);
  if (!peer) return -FI_EINVAL;
  const SendBuffers buffer(message.msg_iov->iov_base, message.msg_iov->iov_len);
  const Status status = endpoint_.TrySend(*peer, buffer, OptionsOf(message, flags));
  if (!status.ok() && !sends_.Forgives(ErrorOf(status))) return -ErrorOf(status);
  if (sends_.counter) sends_.counter->Count(/*succeeded=*/true);
  return 0;
}

ssize_t Messages::Receive(const fi_msg_tagged& given, uint64_t flags) {
  fi_msg_tagged message = given;
  if ((flags & (FI_PEEK | FI_DISCARD)) != 0) message.iov_count = 0;  // fi_tagged(3): it is ignored.
  flags = (flags & ~FI_SEND) | FI_RECV;
  if (!Acceptable(message, flags)) return -FI_EINVAL;
  const Parts<std::byte> parts({message.msg_iov, message.iov_count});
  if ((flags & (FI_PEEK | FI_CLAIM)) == FI_CLAIM)
    return ReceiveClaimed(message, parts.all(), flags);

  const uint64_t directing = FI_DIRECTED_RECV | kExactDirectedReceive |
                             ((flags & FI_TAGGED) != 0 ? kTaggedDirectedReceive : 0);
  const bool directed = (capabilities_ & directing) != 0 && message.addr != FI_ADDR_UNSPEC;
  const std::optional<PeerId> source = directed ? peers_.Find(message.addr) : kAnyPeer;
  if (!source) return -FI_EINVAL;
  const Selector selector{*source, ContextOf(flags), TagOf(message, flags), message.ignore};
  if (!order_folder_.empty() && (flags & FI_TAGGED) != 0) [[unlikely]]
    BeginOrder();
  if ((flags & FI_PEEK) != 0) return Peek(message, selector, flags);

  const bool many = (flags & FI_MULTI_RECV) != 0;
  if ((flags & FI_DISCARD) != 0 || (many && message.iov_count != 1)) return -FI_EINVAL;
  if (steering_ && !many) return ReceiveSteered(message, selector, flags);
  return Post(message, flags, [&](Handler* handler) {
    return many ? endpoint_.PostReceiveMany(parts.all()[0], min_multi_receive_, selector, handler)
                : endpoint_.PostReceive(parts.all(), selector, handler);
  });
}

// MPICH's MPI_Dist_graph_create() probes for any source and then receives from any source, and
// takes both for one message. But its receive prefers shared memory. If the probe has found our
// message before MPICH has read one that is waiting there, such as the rank's own, the graph comes
// out wrong. Each miss makes MPICH read its shared memory, and then probe that first.
bool Messages::PutsPeekOff(const Selector& selector) {
  constexpr unsigned kMisses = 64;
  return serves_mpich_ && selector.source == kAnyPeer &&
         (selector.tag & ~selector.ignore & kCollectiveBit) != 0 && ++peeks_put_off_ % kMisses != 0;
}

ssize_t Messages::Peek(const fi_msg_tagged& message, const Selector& selector, uint64_t flags) {
  // A read polls only once the queue is empty, which in a loop of peeks it never is.
  dispatcher_.Poll();
  const bool take = (flags & (FI_CLAIM | FI_DISCARD)) != 0;
  const Result<std::optional<MessageInfo>> found = steering_ ? steering_->Probe(selector, take)
                                                   : take    ? endpoint_.TryClaim(selector)
                                                             : endpoint_.Probe(selector);
  // Not an error entry, which Open MPI would take for a miss, and go on probing for ever.
  if (!found.ok() && !HasFinished(found.status())) return -ErrorOf(found.status());
  if (!found.ok() || !*found || (!take && PutsPeekOff(selector))) {
    Entry miss = Describe(message.context, flags, {.tag = message.tag});
    miss.error = FI_ENOMSG;
    receives_.Answer(std::move(miss));
    return 0;
  }
  const MessageInfo& info = **found;
  if ((flags & FI_DISCARD) != 0) {
    return Post(message, flags, [&](Handler* handler) {
      return endpoint_.PostReceiveClaimed({}, info.claim, handler);
    });
  }
  if (take) claims_[message.context] = info;
  receives_.Answer(Describe(message.context, flags, info));
  return 0;
}

ssize_t Messages::ReceiveClaimed(const fi_msg_tagged& message, ReceiveBuffers buffers,
                                 uint64_t flags) {
  const auto claim = claims_.find(message.context);
  if (claim == claims_.end()) return -FI_EINVAL;
  const ssize_t result = Post(message, flags, [&](Handler* handler) {
    return endpoint_.PostReceiveClaimed(buffers, claim->second.claim, handler);
  });
  if (result != 0) return result;
  const MessageInfo claimed = claims_.extract(claim).mapped();
  // If the sender has gone, nobody waits for the acknowledgement.
  if (const std::optional<Tag> tag = OpenMpiAcknowledgement(claimed); tag && serves_open_mpi_4_1_)
    static_cast<void>(endpoint_.PostSend(claimed.peer, {},
                                         {.context = claimed.context, .tag = *tag},
                                         static_cast<Handler*>(&unheard_)));
  return 0;
}

void Messages::Cancel(void* context) {
  Operation* operation = operations_.Find(context, [this](Operation& candidate) {
    if (steering_ && steering_->Withdraw(candidate.ticket)) candidate.stranded = true;
    return !candidate.cancelled && (candidate.stranded || endpoint_.Cancel(candidate.id));
  });
  if (operation == nullptr) return;
  operation->cancelled = true;
  if (operation->stranded) {
    OnCompletion(*operation, {.status = {StatusCode::kCancelled, "the receive was cancelled"}});
  }
}

Entry Messages::Describe(void* context, uint64_t flags, const MessageInfo& message) const {
  Entry entry{{.op_context = context, .flags = flags & (FI_SEND | FI_RECV | FI_MSG | FI_TAGGED)}};
  if ((flags & FI_RECV) == 0) return entry;
  entry.len = message.size;
  entry.tag = (flags & FI_TAGGED) != 0 ? message.tag : 0;
  entry.data = message.immediate.value_or(0);
  if (message.immediate) entry.flags |= FI_REMOTE_CQ_DATA;
  if ((capabilities_ & FI_SOURCE) != 0) entry.source = peers_.IndexOf(message.peer);
  return entry;
}

void Messages::OnCompletion(Operation& operation, const Completion& completion) {
  const bool receive = (operation.flags & FI_RECV) != 0;
  const StatusCode code = completion.status.code();
  // A receive that matched fails only if a payload was lost, and that has a size.
  if (receive && HasFinished(completion.status) && completion.message.size == 0) {
    operation.stranded = true;
    return;
  }
  if (steering_) steering_->End(operation.ticket, completion);
  Entry entry = Describe(operation.context, operation.flags, completion.message);
  const bool discards = receive && (operation.flags & FI_DISCARD) != 0;
  if (receive && !discards) {
    entry.len = completion.received;
    entry.buf = static_cast<std::byte*>(operation.buffer) + completion.offset;
    if ((operation.flags & FI_MULTI_RECV) != 0 && !completion.more) entry.flags |= FI_MULTI_RECV;
  }
  if (code != StatusCode::kOk && !(discards && code == StatusCode::kTruncated)) {
    entry.error =
        operation.cancelled && !completion.more ? FI_ECANCELED : ErrorOf(completion.status);
    entry.dropped =
        code == StatusCode::kTruncated ? completion.message.size - completion.received : 0;
    entry.cause = completion.status;
    entry.fails_read = !receive && operation.context == nullptr && sends_.selective;
  }
  (receive ? receives_ : sends_).Report(std::move(entry), operation.flags);
  if (!completion.more) operations_.Destroy(operation);
}

}  // namespace holdfast::provider
