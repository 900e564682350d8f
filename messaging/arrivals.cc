#include "messaging/arrivals.h"

#include <utility>

namespace holdfast {
namespace {

using Type = wire::Control::Type;

}  // namespace

uint32_t Arrivals::FirstCredit(const Connection& connection) {
  CreditAccount& account = sources_[connection].credit;
  account.peer = connection.id();
  if (to_fetch_.empty()) credit_.GrantFirst(account);
  return static_cast<uint32_t>(account.bytes);
}

void Arrivals::OnOpen(const Connection& connection) { credit_.Open(sources_[connection].credit); }

Arrival* Arrivals::Create(Connection& from, OperationNumber number,
                          const wire::MessageHeader& header) {
  const uint64_t cost = header.size <= kMaxShortMessage ? PayloadCost(header.size) : 0;
  const uint64_t spent = header.rendezvous ? 0 : cost;
  Source& source = sources_[from];
  if (source.credit.headers <= from.unsent_header_credit() || !credit_.Spend(source.credit, spent))
    return nullptr;

  Arrival& arrival = pool_.Create();
  arrival.envelope = {from.id(), header.tag, header.context};
  arrival.number = number;
  arrival.size = header.size;
  arrival.immediate = header.immediate;
  arrival.cost = static_cast<uint32_t>(spent);
  arrival.payload = header.rendezvous ? Arrival::Payload::kAtSender : Arrival::Payload::kArriving;
  arrival.has_immediate = header.has_immediate;
  arrival.owes_answer = header.wants_match;
  ++source.held_messages;

  if (cost > 0) TopUpBytes(source.credit, cost, /*starved=*/header.rendezvous);
  TopUpHeaders(from, source);
  return &arrival;
}

void Arrivals::Destroy(Arrival& arrival) {
  Connection* from = connections_.Find(arrival.envelope.source);
  credit_.Release(arrival.cost);
  if (arrival.block) blocks_.Return(std::move(arrival.block), arrival.size);
  pool_.Destroy(arrival);

  if (from != nullptr) {
    Source& source = sources_[*from];
    --source.held_messages;
    if (from->is_established()) TopUpHeaders(*from, source);
  }
  while (CreditAccount* account = credit_.PopNoLongerHeldBack()) {
    Connection& released = *connections_.Find(account->peer);
    TopUpHeaders(released, sources_[released]);
  }
  Fetch();
}

bool Arrivals::Pass(Connection& from, uint64_t size) {
  const uint64_t cost = PayloadCost(size);
  Source& source = sources_[from];
  if (source.credit.headers <= from.unsent_header_credit() || !credit_.Spend(source.credit, cost))
    return false;
  credit_.Release(cost);
  if (cost > 0) {
    Fetch();
    TopUpBytes(source.credit, cost, /*starved=*/false);
  }
  TopUpHeaders(from, source);
  return true;
}

void Arrivals::FetchWhenPossible(Arrival& arrival) {
  to_fetch_.PushBack(arrival);
  Fetch();
}

void Arrivals::Fetch() {
  while (Arrival* arrival = to_fetch_.front()) {
    if (Established(arrival->envelope.source) == nullptr) {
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
  Connection* from = Established(arrival.envelope.source);
  if (from == nullptr) {
    arrival.payload = Arrival::Payload::kLost;
    return;
  }
  from->Pull(arrival.number, arrival, size);
  arrival.payload = size == 0 ? Arrival::Payload::kComplete : Arrival::Payload::kArriving;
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

bool Arrivals::OnYield(const Connection& from, uint64_t bytes) {
  if (!credit_.TakeBack(sources_[from].credit, bytes)) return false;
  Fetch();
  return true;
}

void Arrivals::OnClosed(const Connection& connection) {
  Source* source = sources_.Find(connection);
  if (source == nullptr) return;
  credit_.Close(source->credit);
  if (source->held_messages == 0) sources_.Erase(connection);
  Fetch();
}

void Arrivals::TopUpBytes(CreditAccount& account, uint64_t cost, bool starved) {
  if (!to_fetch_.empty()) return;  // Room goes first to the senders that are already waiting.
  if (const uint64_t grant = credit_.TopUpBytes(account, cost, starved); grant > 0) {
    if (Connection* connection = Established(account.peer)) connection->Grant(grant, 0);
  } else if (account.bytes < cost) {
    Recall(&account);
  }
}

void Arrivals::TopUpHeaders(Connection& connection, Source& source) {
  // An endpoint that held back its own messages would wait for itself.
  if (const uint32_t grant =
          credit_.TopUpHeaders(source.credit, connection.is_self() ? 0 : source.held_messages);
      grant > 0)
    connection.Grant(0, grant);
}

void Arrivals::Recall(const CreditAccount* needy) {
  if (const CreditAccount* idlest = credit_.PopIdlest(needy)) Tell(idlest->peer, {Type::kRecall});
}

Connection* Arrivals::Established(PeerId id) const {
  Connection* connection = connections_.Find(id);
  return connection != nullptr && connection->is_established() ? connection : nullptr;
}

void Arrivals::Tell(PeerId id, const wire::Control& control) {
  if (Connection* connection = Established(id)) connection->SendControl(control);
}

}  // namespace holdfast
