#include "engine/survey.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/text.h"

namespace holdfast {

namespace {

constexpr size_t kOldestReceives = 8;

}  // namespace

std::vector<LinkStatistics> Survey::Links(Time now) const {
  std::vector<LinkStatistics> links;
  parts_.peers.ForEach([&](const Peer& peer) {
    if (peer.link && peer.link->to_self) return;
    for (LinkStatistics link :
         peer.session() != nullptr ? peer.session()->rails().Statistics(now) : peer.last_links) {
      link.peer = peer.id;
      if (peer.fate.code() == StatusCode::kPeerClosed) link.stalled_since = kNever;
      links.push_back(link);
    }
  });
  return links;
}

std::vector<PendingOperation> Survey::Pending() const {
  std::vector<const ReceiveOperation*> receives;
  parts_.mailbox.ForEachReceive([&](const ReceiveOperation& receive) {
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
    pending.push_back({Mailbox::IdOf(*receive), "receive", parts_.peers.Find(source),
                       selector.context, selector.tag, receive->buffers.size()});
  }
  parts_.peers.ForEach([&](const Peer& peer) {
    if (!peer.link) return;
    if (const SendOperation* send = peer.link->outbound.oldest();
        send != nullptr && !send->withdrawn) {
      pending.push_back({Sends::IdOf(*send), "send", &peer, send->header.context, send->header.tag,
                         send->header.size, peer.link->outbound.HeldBackBy()});
    }
    if (const AccessOperation* operation =
            peer.link->accesses ? peer.link->accesses->all.front() : nullptr) {
      const wire::Access& access = operation->header.access;
      pending.push_back({.id = Initiator::IdOf(*operation),
                         .kind = access.is_atomic() ? "atomic"
                                 : access.writes()  ? "put"
                                                    : "get",
                         .peer = &peer,
                         .size = access.length});
    }
  });
  return pending;
}

std::string Survey::AwaitedByClose() const {
  const Peer* first = nullptr;
  uint64_t others = 0;
  parts_.peers.ForEach([&](const Peer& peer) {
    if (!peer.link) return;
    others += first != nullptr ? 1 : 0;
    if (first == nullptr || (peer.link->busy() && !first->link->busy())) first = &peer;
  });
  if (first == nullptr) return "";
  const SendOperation* send = first->link->outbound.oldest();
  const std::string what =
      send != nullptr       ? absl::StrFormat("take a message of %s with tag %#x",
                                              Counted(send->header.size, "byte"), send->header.tag)
      : first->link->busy() ? "answer a one-sided operation"
                            : "finish what is under way";
  return absl::StrCat("peer ", Describe(first->address), " to ", what,
                      others > 0 ? ", and for " + Counted(others, "other peer") : "");
}

uint32_t Survey::RanksKnown() const {
  uint32_t known = 0;
  parts_.peers.ForEach([&](const Peer& peer) {
    if (peer.address.rank) known = std::max(known, *peer.address.rank + 1);
  });
  return known;
}

}  // namespace holdfast
