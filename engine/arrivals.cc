#include "engine/arrivals.h"

#include <utility>

#include "base/check.h"

namespace holdfast {
namespace {

using Type = wire::Control::Type;

}  // namespace

Arrival* Arrivals::Create(Peer& peer, OperationNumber number, const wire::MessageHeader& header) {
  const uint64_t cost = header.size <= kMaxShortMessage ? PayloadCost(header.size) : 0;
  const uint64_t spent = header.announced ? 0 : cost;
  if (peer.link->credit.headers <= peer.session()->queue().unsent_header_credit() ||
      !credit_.Spend(peer.link->credit, spent))
    return nullptr;

  Arrival& arrival = pool_.Create();
  arrival.envelope = {peer.id, header.tag, header.context};
  arrival.number = number;
  arrival.size = header.size;
  arrival.immediate = header.immediate;
  arrival.cost = static_cast<uint32_t>(spent);
  arrival.payload = header.announced ? Arrival::Payload::kAtSender : Arrival::Payload::kArriving;
  arrival.has_immediate = header.has_immediate;
  arrival.owes_answer = header.wants_match;
  ++peer.backlog;

  if (cost > 0) TopUpBytes(peer.link->credit, cost, /*starved=*/header.announced);
  TopUpHeaders(peer);
  return &arrival;
}

void Arrivals::Destroy(Arrival& arrival) {
  Peer* peer = peers_.Find(arrival.envelope.source);
  credit_.Release(arrival.cost);
  if (arrival.block) blocks_.Return(std::move(arrival.block), arrival.size);
  pool_.Destroy(arrival);

  if (peer != nullptr) {
    --peer->backlog;
    if (peer->session() != nullptr) TopUpHeaders(*peer);
  }
  while (CreditAccount* account = credit_.PopNoLongerHeldBack()) {
    TopUpHeaders(*peers_.Find(account->peer));
  }
  Fetch();
}

void Arrivals::FetchWhenPossible(Arrival& arrival) {
  to_fetch_.PushBack(arrival);
  Fetch();
}

void Arrivals::Fetch() {
  while (Arrival* arrival = to_fetch_.front()) {
    const Peer* peer = peers_.Find(arrival->envelope.source);
    if (peer == nullptr || peer->session() == nullptr) {
      to_fetch_.Remove(*arrival);
      continue;
    }
    if (!credit_.Reserve(PayloadCost(arrival->size))) return Recall(nullptr);
    arrival->cost = static_cast<uint32_t>(PayloadCost(arrival->size));
    Store(*arrival);
    Pull(*arrival, arrival->size);
  }
}

void Arrivals::Pull(Arrival& arrival, uint64_t size) {
  to_fetch_.Remove(arrival);
  const Peer* peer = peers_.Find(arrival.envelope.source);
  Session* session = peer == nullptr ? nullptr : peer->session();
  if (session == nullptr) {
    arrival.payload = Arrival::Payload::kLost;
    return;
  }
  Tell(peer->id, {Type::kPull, arrival.number, size});
  arrival.payload = size == 0 ? Arrival::Payload::kComplete : Arrival::Payload::kArriving;
  if (size > 0) session->reassembler().Expect(arrival.number, arrival, size, /*pulled=*/true);
}

void Arrivals::OnMatched(Arrival& arrival) {
  if (std::exchange(arrival.owes_answer, false)) {
    Tell(arrival.envelope.source, {Type::kMatched, arrival.number});
  }
}

void Arrivals::OnDeclined(Arrival& arrival) {
  if (std::exchange(arrival.owes_answer, false) || arrival.payload == Arrival::Payload::kAtSender) {
    Tell(arrival.envelope.source, {Type::kDeclined, arrival.number});
  }
}

bool Arrivals::OnYield(Peer& peer, uint64_t bytes) {
  if (!credit_.TakeBack(peer.link->credit, bytes)) return false;
  Fetch();
  return true;
}

void Arrivals::OnSessionEnded(Peer& peer) {
  Check(OnYield(peer, peer.link->credit.bytes), "a peer's whole credit can be taken back");
}

void Arrivals::TopUpBytes(CreditAccount& account, uint64_t cost, bool starved) {
  if (!to_fetch_.empty()) return;  // Room goes first to the senders that are already waiting.
  if (const uint64_t grant = credit_.TopUpBytes(account, cost, starved); grant > 0) {
    Tell(account.peer, {.type = Type::kGrantBytes, .amount = grant});
  } else if (account.bytes < cost) {
    Recall(&account);
  }
}

void Arrivals::TopUpHeaders(Peer& peer) {
  // An endpoint that held back its own messages would wait for itself.
  const size_t backlog = peer.link->to_self ? 0 : peer.backlog;
  if (const uint32_t grant = credit_.TopUpHeaders(peer.link->credit, backlog); grant > 0) {
    Tell(peer.id, {.type = Type::kGrantHeaders, .amount = grant});
  }
}

void Arrivals::Recall(const CreditAccount* needy) {
  if (const CreditAccount* idlest = credit_.PopIdlest(needy)) Tell(idlest->peer, {Type::kRecall});
}

void Arrivals::Tell(PeerId id, const wire::Control& control) {
  Peer* peer = peers_.Find(id);
  if (peer == nullptr || peer->session() == nullptr) return;
  peer->session()->queue().Add(control);
  agenda_.Now(*peer);
}

}  // namespace holdfast
