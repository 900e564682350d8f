#include "sim/campaign/actor.h"

#include <algorithm>

#include "base/check.h"
#include "base/subnet.h"
#include "sim/campaign/content.h"

namespace holdfast::sim {

namespace {

constexpr uint16_t kPort = 7000;
constexpr Tag kUpperHalf = ~Tag{0} << 32;

Endpoint Open(Domain& domain, const CompletionQueue& queue, const Actor::Stage& stage, size_t host,
              bool foreign) {
  const Setup& setup = stage.setup;
  Result<Endpoint> endpoint =
      domain.OpenEndpoint({.ports = {kPort, kPort},
                           .job_key = foreign ? "other" : "",
                           .peer_timeout = Duration(setup.timeout),
                           // Unread events would turn peers away at a low limit.
                           .peer_events = setup.operations == Limits().operations,
                           .limits = {setup.operations, setup.send_bytes, setup.unexpected_bytes,
                                      setup.unexpected_messages, setup.peers},
                           .secret = setup.secret != 0 ? "the secret of a simulated job" : "",
                           .encrypt = setup.encrypt != 0 && host % setup.encrypt == 0,
                           .admit_anyone = stage.with_aliases,
                           .trust_icmp = setup.distrust_icmp == 0},
                          queue);
  Check(endpoint.ok(), "a scenario's endpoint opens");
  return *std::move(endpoint);
}

}  // namespace

Actor::Actor(const Stage& stage, Domain domain, size_t host, bool foreign)
    : stage_(stage),
      life_(stage.ledger.lives.emplace_back(Life{.host = host, .foreign = foreign})),
      queue_(domain.OpenQueue()),
      endpoint_(Open(domain, queue_, stage, host, foreign)),
      address_(endpoint_.address()) {
  life_.incarnation = address_.incarnation;
}

void Actor::Do(const Step& step) {
  for (uint64_t done = 0; done < step.count; ++done) {
    const std::optional<Addressee> peer = life_.ended ? std::nullopt : Name(step);
    if (!peer) break;
    switch (step.verb) {
      case Verb::kSend:
        Send(step, *peer);
        break;
      case Verb::kReceive:
      case Verb::kReceiveMany:
      case Verb::kClaim:
        Receive(step, *peer);
        break;
      case Verb::kProbe:
        Probe(step, *peer);
        break;
      case Verb::kCancel:
      case Verb::kDrop:
        GiveUp(step);
        break;
      case Verb::kRelease:
        life_.released.insert(static_cast<Context>(step.context));
        endpoint_.ReleaseContext(static_cast<Context>(step.context));
        break;
      case Verb::kWatch:
        static_cast<void>(endpoint_.Watch(peer->id));
        break;
      case Verb::kRemove:
        stage_.ledger.removals.insert(std::minmax(life_.host, peer->host));
        stage_.oracle.Require(endpoint_.RemovePeer(peer->id).ok(), "false alarm",
                              "a known peer could not be removed");
        break;
      case Verb::kClose:
        static_cast<void>(Close(Duration(step.wait)));
        break;
      case Verb::kPut:
      case Verb::kGet:
        Transfer(step, *peer);
        break;
      case Verb::kAdd:
        Add(step, *peer);
        break;
      case Verb::kFence:
      case Verb::kFlush:
        Order(step, *peer);
        break;
      case Verb::kDeregister:
        Deregister(step);
        break;
      case Verb::kRestart:
      case Verb::kImpair:
      case Verb::kReroute:
      case Verb::kReject:
      case Verb::kUnplug:
      case Verb::kPlug:
        break;
    }
  }
}

bool Actor::HasHeard(const Life& other) const {
  return std::ranges::any_of(endpoint_.links(), [&](const LinkStatistics& link) {
    const Result<Address> peer = endpoint_.PeerAddress(link.peer);
    return link.counters.received > 0 && peer.ok() && peer->incarnation == other.incarnation;
  });
}

uint64_t Actor::BytesSent() const {
  uint64_t bytes = kFrameOverhead * counters().sent;
  for (const LinkStatistics& link : endpoint_.links()) bytes += link.counters.sent_bytes;
  return bytes;
}

Status Actor::Close(Duration wait) {
  const bool was_alive = !std::exchange(life_.ended, true);
  Status closed = endpoint_.Close(wait);
  if (was_alive) life_.closed_cleanly = closed.ok() && !life_.killed;
  ReapAll();
  return closed;
}

// Nothing if the endpoint has no room for the peer.
std::optional<Addressee> Actor::Name(const Step& step) {
  if (step.peer == Step::kAnyone) return Addressee();
  const Actor& other = stage_.current(step.peer);
  Address address = *Address::FromBytes(other.address_.ToBytes());
  if (stage_.setup.shared_memory == 1) std::erase_if(address.locators, IsLocal);
  if (address.locators.empty()) return std::nullopt;
  if (step.alias > 0)
    address = {
        .locators = {
            other.address_.locators[std::min(step.alias, other.address_.locators.size()) - 1]}};
  const Result<PeerId> id = endpoint_.AddPeer(address);
  if (!id.ok()) return std::nullopt;
  return Addressee{*id, step.peer, step.alias > 0 ? nullptr : &other.life_};
}

Receipt& Actor::EnterReceipt(const Step& step, const Addressee& source) {
  Receipt& receipt = Enter(stage_.ledger.receipts, source);
  receipt.selector = {source.id, static_cast<Context>(step.context), step.tag,
                      step.ignore | (step.exact != 0 ? 0 : kUpperHalf)};
  return receipt;
}

void Actor::Track(Operation& operation, const Result<OperationId>& id) {
  if (!id.ok()) return stage_.oracle.OnRefused(operation, id.status());
  handles_[&operation] = outstanding_.insert(outstanding_.end(), {&operation, *id});
}

void Actor::Track(Operation& operation, Request request) {
  // What follows a fence must not be thought to have passed a one-sided operation that never
  // started.
  if (dynamic_cast<RmaOperation*>(&operation) != nullptr) {
    if (const std::optional<Completion> completion = request.WaitFor({}))
      return Complete(operation, *completion);
  }
  handles_[&operation] =
      outstanding_.insert(outstanding_.end(), {&operation, {}, std::move(request)});
}

void Actor::Send(const Step& step, const Addressee& peer) {
  Message& message = Enter(stage_.ledger.messages, peer);
  message.size = step.size;
  const uint64_t form =
      step.form >= Step::kCopied && step.size > kMaxShortMessage ? Step::kPosted : step.form;
  SendOptions& options = message.options;
  options = {.context = static_cast<Context>(step.context),
             .tag = step.bare != 0 ? message.serial << 32 | step.tag : step.tag,
             .immediate = step.bare != 0 ? std::nullopt : std::optional(message.serial),
             .level = form == Step::kTried ? CompletionLevel::kBuffered
                                           : static_cast<CompletionLevel>(step.level),
             .copy = form == Step::kCopied};
  Oracle::Prepare(message);
  const auto parts = Scatter<const std::byte>(message.buffer, step.parts);
  const SendBuffers buffers = std::span(parts);

  if (form == Step::kRequested)
    return Track(message, endpoint_.StartSend(peer.id, buffers, options));
  if (form != Step::kTried)
    return Track(message,
                 endpoint_.PostSend(peer.id, buffers, options, static_cast<Operation*>(&message)));
  const Status tried = endpoint_.TrySend(peer.id, buffers, options);
  tried.ok() ? stage_.oracle.OnSent(message, {}, stage_.world.now())
             : stage_.oracle.OnRefused(message, tried);
}

void Actor::Receive(const Step& step, const Addressee& source) {
  Receipt& receipt = EnterReceipt(step, source);
  Operation* self = &receipt;
  const Selector& selector = receipt.selector;
  const bool requested = step.form == Step::kRequested;
  if (step.verb == Verb::kClaim) {
    return requested ? Track(receipt, endpoint_.StartClaim(selector))
                     : Track(receipt, endpoint_.PostClaim(selector, self));
  }
  Oracle::Prepare(receipt, step.size);
  receipt.many = step.verb == Verb::kReceiveMany;
  if (receipt.many)
    return Track(receipt, endpoint_.PostReceiveMany(receipt.buffer, step.size / 8, selector, self));
  const auto parts = Scatter<std::byte>(receipt.buffer, step.parts);
  const ReceiveBuffers buffers = std::span(parts);
  requested ? Track(receipt, endpoint_.StartReceive(buffers, selector))
            : Track(receipt, endpoint_.PostReceive(buffers, selector, self));
}

bool Actor::Probe(const Step& step, const Addressee& source) {
  Receipt& receipt = EnterReceipt(step, source);
  const Result<std::optional<MessageInfo>> seen = endpoint_.Probe(receipt.selector);
  if (!seen.ok()) {
    stage_.oracle.OnRefused(receipt, seen.status());
    return false;
  }
  if (!*seen) {
    stage_.ledger.receipts.pop_back();
    return false;
  }
  const Result<std::optional<MessageInfo>> claimed = endpoint_.TryClaim(receipt.selector);
  const bool same = claimed.ok() && *claimed && (*claimed)->tag == (*seen)->tag &&
                    (*claimed)->immediate == (*seen)->immediate;
  stage_.oracle.Require(same, "matching",
                        "a claim did not take the message that a probe had shown");
  if (same) Complete(receipt, {.kind = Completion::Kind::kClaim, .message = **claimed});
  return same;
}

void Actor::ReceiveClaimed() {
  while (!claims_.empty() && !life_.ended) {
    const auto [message, claim] = claims_.front();
    Receipt& receipt = Enter(stage_.ledger.receipts, {});
    receipt.claimed = message;
    Oracle::Prepare(receipt, message->size);
    const Result<OperationId> id =
        endpoint_.PostReceiveClaimed(receipt.buffer, claim, static_cast<Operation*>(&receipt));
    if (id.status().code() == StatusCode::kTryAgain) {
      stage_.ledger.receipts.pop_back();
      if (!draining_.empty()) CancelReceives();  // They may be what fills the limit.
      return;
    }
    Track(receipt, id);
    claims_.pop_front();
  }
}

bool Actor::Cancel(Handle& handle) {
  if (!(handle.request ? handle.request->Cancel() : endpoint_.Cancel(handle.id))) return false;
  handle.operation->cancelled = true;
  if (const auto* receipt = dynamic_cast<const Receipt*>(handle.operation))
    stage_.oracle.OnCancelled(*receipt);
  return true;
}

void Actor::CancelReceives() {
  for (Handle& handle : outstanding_) {
    if (dynamic_cast<const Receipt*>(handle.operation) != nullptr) Cancel(handle);
  }
}

void Actor::GiveUp(const Step& step) {
  std::vector<Handle*> candidates;
  for (Handle& handle : outstanding_) {
    if (step.verb == Verb::kCancel || handle.request) candidates.push_back(&handle);
  }
  if (candidates.empty()) return;
  Handle& handle = *candidates.rbegin()[static_cast<ptrdiff_t>(step.which % candidates.size())];
  if (step.verb == Verb::kCancel) return static_cast<void>(Cancel(handle));
  Operation& operation = *handle.operation;
  outstanding_.erase(handles_.extract(&operation).mapped());
  stage_.oracle.OnDropped(operation);
}

void Actor::Complete(Operation& operation, const Completion& completion) {
  if (completion.status.code() == StatusCode::kTryAgain) {
    stage_.oracle.OnRefused(operation, completion.status);
  } else if (auto* rma = dynamic_cast<RmaOperation*>(&operation)) {
    stage_.rma_oracle.OnCompleted(*rma, completion);
  } else if (auto* sent = dynamic_cast<Message*>(&operation)) {
    stage_.oracle.OnSent(*sent, completion, stage_.world.now());
  } else {
    const Result<Address> sender = endpoint_.PeerAddress(completion.message.peer);
    Message* taken =
        stage_.oracle.OnReceived(dynamic_cast<Receipt&>(operation), completion,
                                 sender.ok() ? sender->incarnation : 0, stage_.world.now());
    if (taken != nullptr && completion.kind == Completion::Kind::kClaim)
      claims_.emplace_back(taken, completion.message.claim);
  }
  if (completion.more) return;
  if (const auto handle = handles_.extract(&operation)) outstanding_.erase(handle.mapped());
}

void Actor::Reap() {
  for (bool again = true; again && !stage_.oracle.breach();) {
    again = false;
    for (const Context context : draining_) {
      while (!life_.ended && Probe({.context = context, .ignore = UINT32_MAX}, {})) again = true;
    }
    ReceiveClaimed();
    for (Completion completion; queue_.Read({&completion, 1}) == 1; again = true) {
      if (completion.kind == Completion::Kind::kRemoteWrite)
        stage_.rma_oracle.OnAnnounced(life_.host, completion);
      if (completion.user_data != nullptr)
        Complete(*static_cast<Operation*>(completion.user_data), completion);
    }
  }
}

void Actor::ReapAll() {
  for (auto next = outstanding_.begin(); next != outstanding_.end();) {
    Handle& handle = *next++;
    const std::optional<Completion> completion =
        handle.request ? handle.request->WaitFor({}) : std::nullopt;
    if (!completion) continue;
    Complete(*handle.operation, *completion);
  }
  Reap();
}

}  // namespace holdfast::sim
