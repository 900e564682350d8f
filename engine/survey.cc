#include "engine/survey.h"

#include <algorithm>
#include <span>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/text.h"

namespace holdfast {
namespace {

constexpr size_t kOldestReceives = 8;

}  // namespace

std::vector<PeerId> Survey::Peers() const {
  std::vector<PeerId> peers;
  connections_.ForEach([&](const Connection& connection) {
    if (connection.state() < Connection::State::kClosed) peers.push_back(connection.id());
  });
  return peers;
}

uint32_t Survey::RanksKnown() const {
  uint32_t known = 0;
  connections_.ForEach([&](const Connection& connection) {
    if (const auto& rank = connection.address().rank) known = std::max(known, *rank + 1);
  });
  return known;
}

std::vector<LinkStatistics> Survey::Links(Time now) const {
  std::vector<LinkStatistics> links;
  connections_.ForEach([&](const Connection& connection) {
    for (const LinkStatistics& link : connection.Links(now)) links.push_back(link);
  });
  return links;
}

std::vector<PendingOperation> Survey::Pending() const {
  std::vector<const ReceiveOperation*> receives;
  mailbox_.ForEachReceive([&](const ReceiveOperation& receive) {
    // One that takes many messages is always there, and waits for none in particular.
    if (!receive.stays) receives.push_back(&receive);
  });
  const auto oldest_end =
      receives.begin() + static_cast<ptrdiff_t>(std::min(receives.size(), kOldestReceives));
  std::partial_sort(receives.begin(), oldest_end, receives.end(),
                    [](auto* a, auto* b) { return a->order < b->order; });

  std::vector<PendingOperation> pending;
  for (const ReceiveOperation* receive : std::span(receives.begin(), oldest_end)) {
    const Selector& selector = receive->selector;
    const PeerId source =
        receive->arrival != nullptr ? receive->arrival->envelope.source : selector.source;
    pending.push_back({Mailbox::IdOf(*receive), "receive", connections_.Find(source),
                       selector.context, selector.tag, receive->buffers.size()});
  }
  connections_.ForEach([&](const Connection& connection) {
    if (const std::optional<Sender::Outstanding> send = sender_.Oldest(connection);
        send && !send->withdrawn) {
      pending.push_back({send->id, "send", &connection, send->header.context, send->header.tag,
                         send->header.size, sender_.HeldBackBy(connection)});
    }
    if (const RmaOperation* operation = initiator_.Oldest(connection)) {
      const wire::Rma& rma = operation->header.rma;
      pending.push_back({.id = RmaInitiator::IdOf(*operation),
                         .kind = rma.is_atomic() ? "atomic"
                                 : rma.writes()  ? "put"
                                                 : "get",
                         .connection = &connection,
                         .size = rma.length});
    }
  });
  return pending;
}

bool Survey::AwaitsOnlyPrograms(absl::FunctionRef<bool(const Address&)> chosen) const {
  bool only = true;
  connections_.ForEach([&](const Connection& connection) {
    only = only && (!connection.is_active() ||
                    (connection.state() == Connection::State::kOpen &&
                     !connection.waits_for_network() && chosen(connection.address())));
  });
  return only;
}

std::string Survey::AwaitedByClose() const {
  const auto busy = [&](const Connection& one) {
    return sender_.busy(one) || initiator_.Oldest(one) != nullptr;
  };
  const Connection* first = nullptr;
  connections_.ForEach([&](const Connection& connection) {
    if (connection.is_active() && (first == nullptr || (busy(connection) && !busy(*first))))
      first = &connection;
  });
  if (first == nullptr) return "";
  const std::optional<Sender::Outstanding> send = sender_.Oldest(*first);
  const std::string what =
      send           ? absl::StrFormat("take a message of %s with tag %#x",
                                       Counted(send->header.size, "byte"), send->header.tag)
      : busy(*first) ? "answer a one-sided operation"
                     : "finish what is under way";
  const size_t others = connections_.active() - 1;
  return absl::StrCat("peer ", Describe(first->address()), " to ", what,
                      others > 0 ? ", and for " + Counted(others, "other peer") : "");
}

}  // namespace holdfast
