#include "sim/campaign/oracle.h"

#include <algorithm>
#include <cstring>
#include <functional>
#include <map>
#include <tuple>

#include "absl/strings/str_cat.h"
#include "base/random.h"
#include "sim/campaign/content.h"
#include "sim/campaign/moves.h"

namespace holdfast::sim {

namespace {

using State = Operation::State;

// How far past Limits::unexpected_messages each connection may go.
constexpr uint64_t kHeadersInFlight = 2560;

// The source aside.
bool Selects(const Selector& selector, const Message& message) {
  return selector.context == message.options.context &&
         (selector.tag | selector.ignore) == (message.options.tag | selector.ignore);
}

bool NamesAlias(const Operation& operation) {
  return operation.peer.id != kAnyPeer && operation.peer.life == nullptr;
}
bool Succeeded(const Message& message) {
  return message.state == State::kCompleted && message.outcome == StatusCode::kOk;
}
bool IsShort(const Message& message) { return message.size <= kMaxShortMessage; }

bool NeverSent(const Message& message) {
  return message.state == State::kRefused || !message.may_have_arrived;
}

// Such a send completes at once, and no limit on memory applies to it.
bool ToItself(const Message& message) {
  return message.peer.life == nullptr ? message.peer.host == message.life->host
                                      : message.peer.life == message.life;
}

// Whether its sender was told that the peer has it.
bool Acknowledged(const Message& message) {
  if (ToItself(message) && message.options.level != CompletionLevel::kMatched)
    return Succeeded(message) && message.life->closed_cleanly;
  return Succeeded(message) && (message.options.level != CompletionLevel::kBuffered ||
                                !IsShort(message) || message.life->closed_cleanly);
}

// The messages of one connection, which alone are ordered.
using Connection = std::pair<const Life*, PeerId>;
Connection ConnectionOf(const Message& message) { return {message.life, message.peer.id}; }

bool ConnectionsMayFail(const Scenario& scenario) {
  const bool restarts = std::any_of(scenario.steps.begin(), scenario.steps.end(),
                                    [](const Step& step) { return step.verb == Verb::kRestart; });
  Duration longest_silence = scenario.calm() + std::chrono::seconds(10);
  for (const FaultRule& rule : scenario.faults) {
    // No one is awake to count a pause of the whole job, unless they started after it.
    if (rule.ranks.empty() && rule.hosts.empty() && !rule.schedule.nth && !restarts)
      longest_silence -= rule.pause;
  }
  return Duration(scenario.setup.timeout) < longest_silence ||
         scenario.setup.peers < Limits().peers || SiteMaySever(scenario);
}

std::string Describe(const Message& message) {
  return absl::StrCat("message ", message.serial, " (", message.size, " bytes from host ",
                      message.life->host, " to host ", message.peer.host, ")");
}

std::string Describe(const Receipt& receipt) {
  return absl::StrCat("receive ", receipt.serial, " on host ", receipt.life->host);
}

}  // namespace

Oracle::Oracle(const Scenario& scenario, Ledger& ledger)
    : setup_(scenario.setup),
      faults_(scenario.faults),
      ledger_(ledger),
      connections_may_fail_(ConnectionsMayFail(scenario)) {}

void Oracle::Require(bool holds, const char* promise, const std::string& detail) {
  if (!holds && !breach_) breach_ = {promise, detail};
}

void Oracle::Require(bool holds, const char* promise, const Message& message, const char* detail) {
  if (!holds) Require(false, promise, absl::StrCat(Describe(message), " ", detail));
}

bool Oracle::undisturbed() const {
  const auto maybe_claim = [](const Receipt* dropped) { return dropped->buffer.empty(); };
  const auto unheard = [](const RmaOperation& rma) { return rma.state == State::kDropped; };
  return std::none_of(dropped_.begin(), dropped_.end(), maybe_claim) &&
         std::none_of(ledger_.rma_operations.begin(), ledger_.rma_operations.end(), unheard) &&
         !connections_may_fail_ &&
         std::none_of(faults_.begin(), faults_.end(), std::mem_fn(&FaultRule::fail)) &&
         ledger_.removals.empty() &&
         std::none_of(ledger_.lives.begin(), ledger_.lives.end(),
                      [](const Life& life) { return life.ended || !life.released.empty(); });
}

bool Oracle::Troubled(const Life& life, const Addressee& peer) const {
  const auto unfit = [](const Life& one) { return one.ended || one.foreign; };
  if (connections_may_fail_ || unfit(life) ||
      ledger_.removals.contains(std::minmax(life.host, peer.host)))
    return true;
  const auto fails_them = [&](const FaultRule& rule) {
    return rule.fail && (rule.ranks.Selects(life.host, "") || rule.ranks.Selects(peer.host, ""));
  };
  if (std::any_of(faults_.begin(), faults_.end(), fails_them)) return true;
  if (peer.life != nullptr) return unfit(*peer.life);
  return std::any_of(ledger_.lives.begin(), ledger_.lives.end(),
                     [&](const Life& other) { return other.host == peer.host && unfit(other); });
}

bool Oracle::MayHaveVanished(const Message& message) const {
  const auto discards = [&](const Life& life) {
    const bool addressed =
        message.peer.life != nullptr ? &life == message.peer.life : life.host == message.peer.host;
    return addressed && (life.ended || life.released.contains(message.options.context));
  };
  const auto takes = [&](const Receipt* dropped) {
    return dropped->life->host == message.peer.host && Selects(dropped->selector, message);
  };
  return ledger_.removals.contains(std::minmax(message.life->host, message.peer.host)) ||
         std::any_of(ledger_.lives.begin(), ledger_.lives.end(), discards) ||
         std::any_of(dropped_.begin(), dropped_.end(), takes);
}

// Buffers

void Oracle::Prepare(Message& message) { message.buffer = ContentOf(message.serial, message.size); }
void Oracle::Prepare(Receipt& receipt, size_t capacity) {
  receipt.buffer.assign(capacity, kUntouched);
}

// Events

void Oracle::CheckCause(const Operation& operation, const Addressee& peer, const Status& status) {
  const StatusCode code = status.code();
  const bool about_peer = code == StatusCode::kPeerLost || code == StatusCode::kPeerAbsent ||
                          code == StatusCode::kPeerClosed;
  const bool about_self = code == StatusCode::kClosed || code == StatusCode::kTimedOut;
  Require((about_peer && Troubled(*operation.life, peer)) || (about_self && operation.life->ended),
          "false alarm",
          absl::StrCat("an operation on host ", operation.life->host,
                       " failed without cause: ", status.message()));
}

void Oracle::OnRefused(Operation& operation, const Status& status) {
  TakeBack(operation, State::kRefused);
  if (status.code() != StatusCode::kTryAgain) CheckCause(operation, operation.peer, status);
}

void Oracle::OnDropped(Operation& operation) {
  TakeBack(operation, State::kDropped);
  if (const auto* receipt = dynamic_cast<const Receipt*>(&operation)) dropped_.push_back(receipt);
}

void Oracle::OnSent(Message& message, const Completion& completion, Time now) {
  digest_ = Mix(Mix(digest_, message.serial), Mix(static_cast<uint64_t>(completion.status.code()),
                                                  now.time_since_epoch().count()));
  Require(message.state == State::kOutstanding, "exactly once", message,
          "completed twice at its sender");
  TakeBack(message, State::kCompleted);
  message.outcome = completion.status.code();
  message.completed = now;
  message.may_have_arrived = completion.status.ok() || completion.may_have_arrived;
  if (message.cancelled || message.outcome == StatusCode::kCancelled) {
    Require(message.cancelled ? !message.may_have_arrived
                              : MayHaveVanished(message) || Troubled(*message.life, message.peer),
            "false alarm", message, "was cancelled wrongly");
  } else if (!completion.status.ok()) {
    CheckCause(message, message.peer, completion.status);
  }
}

Message* Oracle::OnReceived(Receipt& receipt, const Completion& completion, uint64_t sender,
                            Time now) {
  const uint64_t serial = completion.message.immediate.value_or(completion.message.tag >> 32);
  digest_ =
      Mix(Mix(digest_, Mix(receipt.serial, serial)),
          Mix(static_cast<uint64_t>(completion.status.code()), now.time_since_epoch().count()));
  if (receipt.state != State::kOutstanding)
    Require(false, "exactly once", Describe(receipt) + " completed twice");

  Message* message = serial - 1 < ledger_.messages.size() ? &ledger_.messages[serial - 1] : nullptr;
  if (message != nullptr) {
    CheckEnvelope(receipt, *message, completion, sender);
    if (receipt.claimed == nullptr) {
      message->taker = &receipt;
      message->seen_from = completion.message.peer;
      message->offset = completion.offset;
    }
    if (completion.kind == Completion::Kind::kReceive) CheckPayload(receipt, *message, completion);
  } else if (completion.status.ok() || serial != 0) {
    Require(false, "content", Describe(receipt) + " got a message that no one sent");
  } else if (completion.status.code() == StatusCode::kCancelled) {
    Require(receipt.cancelled || receipt.life->released.contains(receipt.selector.context),
            "false alarm", Describe(receipt) + " was cancelled wrongly");
  } else {
    CheckCause(receipt, receipt.peer, completion.status);
  }
  if (!completion.more) TakeBack(receipt, State::kCompleted);
  return message;
}

void Oracle::CheckEnvelope(const Receipt& receipt, const Message& message,
                           const Completion& completion, uint64_t sender) {
  const MessageInfo& info = completion.message;
  Require(receipt.claimed != nullptr ? receipt.claimed == &message : message.taker == nullptr,
          "exactly once", message, "arrived twice");
  Require(info.context == message.options.context && info.tag == message.options.tag &&
              info.size == message.size && info.immediate == message.options.immediate &&
              (sender == 0 || sender == message.life->incarnation),
          "content", message, "arrived with another header");
  Require(receipt.life->host == message.peer.host &&
              (message.peer.life == nullptr || message.peer.life == receipt.life) &&
              receipt.life->foreign == message.life->foreign,
          "matching", message, "reached another endpoint");
  const bool its_source =
      receipt.peer.id == kAnyPeer || (NamesAlias(receipt) ? receipt.peer.host == message.life->host
                                                          : receipt.peer.life == message.life);
  Require(receipt.claimed != nullptr || (its_source && Selects(receipt.selector, message)),
          "matching", message, "went to a receive that does not select it");
}

void Oracle::CheckPayload(const Receipt& receipt, Message& message, const Completion& completion) {
  const std::span<const std::byte> room =
      std::span(receipt.buffer)
          .subspan(std::min<uint64_t>(completion.offset, receipt.buffer.size()));
  const Buffer expected = ContentOf(message.serial, std::min<uint64_t>(message.size, room.size()));
  Require(receipt.many || AllAre(room.subspan(expected.size()), kUntouched), "buffers", message,
          "was written past its end");

  const StatusCode code = completion.status.code();
  if (code == StatusCode::kOk || code == StatusCode::kTruncated) {
    Require((code == StatusCode::kTruncated) == (message.size > room.size()) &&
                completion.received == expected.size(),
            "content", message, "arrived with another length");
    Require(expected.empty() || std::memcmp(expected.data(), room.data(), expected.size()) == 0,
            "content", message, "arrived changed");
    ++delivered_;
    return;
  }

  message.payload_lost = true;
  Require(RightOrUntouched(expected, room), "buffers", message,
          "left wrong bytes in a receive that failed");
  if (code == StatusCode::kCancelled) {
    Require(message.state == State::kDropped || MayHaveVanished(message), "false alarm", message,
            "was withdrawn, though not by its sender");
  } else {
    CheckCause(receipt, {.host = message.life->host, .life = message.life}, completion.status);
  }
}

void Oracle::OnCancelled(const Receipt& receipt) {
  if (NamesAlias(receipt)) return;
  for (const Message& message : ledger_.messages) {
    const Receipt* taker = message.taker;
    if (taker == nullptr || taker->life != receipt.life || taker->serial <= receipt.serial)
      continue;
    const bool its_source = receipt.peer.id == kAnyPeer || receipt.peer.id == message.seen_from;
    Require(!its_source || !Selects(receipt.selector, message), "order", message,
            "passed over an earlier receive that selects it");
  }
}

// The whole run

void Oracle::CheckMemory() {
  struct Held {
    uint64_t bytes = 0;
    uint64_t messages = 0;
    std::set<Connection> connections;
  };
  std::map<size_t, Held> at_receiver;
  std::map<Connection, uint64_t> at_either_end;
  for (const Message& message : ledger_.messages) {
    if (!Succeeded(message) || !IsShort(message) || ToItself(message) || message.taker != nullptr ||
        MayHaveVanished(message) || Troubled(*message.life, message.peer))
      continue;
    const uint64_t bytes = message.size > kMaxTinyMessage ? message.size : 0;
    Require((at_either_end[ConnectionOf(message)] += bytes) <=
                setup_.send_bytes + setup_.unexpected_bytes,
            "memory", message, "was copied past send_bytes");
    if (!Acknowledged(message)) continue;
    Held& held = at_receiver[message.peer.host];
    held.connections.insert(ConnectionOf(message));
    Require((held.bytes += bytes) <= setup_.unexpected_bytes, "memory", message,
            "was stored past unexpected_bytes");
    Require(
        ++held.messages <= setup_.unexpected_messages + kHeadersInFlight * held.connections.size(),
        "memory", message, "was stored past unexpected_messages");
  }
}

std::optional<std::string> Oracle::Awaited() const {
  // In these a message may be missing, and those behind it then never get their turn.
  std::set<Connection> with_gaps;
  for (const Message& message : ledger_.messages) {
    if (message.state == State::kOutstanding)
      return Describe(message) + " never completed at its sender";
    if (message.taker != nullptr || NeverSent(message)) continue;
    const bool certain = Acknowledged(message) && !with_gaps.contains(ConnectionOf(message));
    if (!certain) with_gaps.insert(ConnectionOf(message));
    const bool due = certain || (Succeeded(message) && !Troubled(*message.life, message.peer));
    if (due && !MayHaveVanished(message)) return Describe(message) + " never arrived";
  }
  for (const RmaOperation& rma : ledger_.rma_operations) {
    if (rma.state == State::kOutstanding)
      return absl::StrCat("access ", rma.serial, " never completed");
  }
  for (const Receipt& receipt : ledger_.receipts) {
    // Where ICMP is distrusted, a receive waits for good for a peer that has never answered.
    const bool hopeless =
        receipt.life->ended ||
        (receipt.peer.life != nullptr && receipt.peer.life->ended && setup_.distrust_icmp == 0);
    if (receipt.state == State::kOutstanding &&
        (hopeless || receipt.claimed != nullptr || all_cancelled_))
      return Describe(receipt) + " never completed";
  }
  return std::nullopt;
}

void Oracle::CheckDeliveries() {
  CheckOrder();
  CheckLevels();
}

void Oracle::CheckAll() {
  CheckDeliveries();
  for (const Message& message : ledger_.messages)
    Require(AllAre(message.buffer, kTakenBack), "buffers", message,
            "had its send buffer written to");
  for (const Receipt& receipt : ledger_.receipts) {
    if (receipt.state == State::kOutstanding)
      Require(false, "progress", Describe(receipt) + " never completed");
    if (!AllAre(receipt.buffer, kTakenBack))
      Require(false, "buffers", Describe(receipt) + " was written to after it ended");
  }
}

// MPI's rule: taken in the order they were posted, receives each got the earliest message of a
// sender that they select and that no earlier receive got.
void Oracle::CheckOrder() {
  std::map<Connection, std::set<uint64_t>> waiting;
  std::vector<const Message*> taken;
  for (const Message& message : ledger_.messages) {
    if (message.taker != nullptr) taken.push_back(&message);
    const bool excused =
        message.taker == nullptr &&
        (NeverSent(message) || message.state == State::kDropped || MayHaveVanished(message));
    if (!excused) waiting[ConnectionOf(message)].insert(message.serial);
  }
  const auto place = [](const Message* message) {
    return std::tuple(message->taker->serial, message->offset, message->serial);
  };
  std::sort(taken.begin(), taken.end(), [&](auto* a, auto* b) { return place(a) < place(b); });

  for (const Message* message : taken) {
    std::set<uint64_t>& serials = waiting[ConnectionOf(*message)];
    // An alias selects nothing until it is known whom it names.
    for (auto earlier = serials.begin();
         *earlier != message->serial && !NamesAlias(*message->taker); ++earlier) {
      Require(!Selects(message->taker->selector, ledger_.messages[*earlier - 1]), "order", *message,
              "overtook an earlier one");
    }
    serials.erase(message->serial);
  }
}

void Oracle::CheckLevels() {
  for (const Message& message : ledger_.messages) {
    const Receipt* taker = message.taker;
    Require(taker == nullptr || !NeverSent(message), "completion", message,
            "arrived, though its sender was told that it could not have");
    if (!Acknowledged(message)) continue;
    Require(
        taker == nullptr || !message.payload_lost || taker->life->ended || MayHaveVanished(message),
        "completion", message, "was acknowledged, and then lost");
    if (message.options.level == CompletionLevel::kBuffered) continue;
    Require(ToItself(message) || message.completed - message.posted >= Duration(2 * setup_.latency),
            "completion", message, "was acknowledged within less than a round trip");
    if (message.options.level != CompletionLevel::kMatched) continue;
    Require(taker != nullptr ? taker->posted <= message.completed : MayHaveVanished(message),
            "completion", message, "was reported matched before it was");
  }
}

}  // namespace holdfast::sim
