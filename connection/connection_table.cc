#include "connection/connection_table.h"

#include <algorithm>
#include <iterator>

#include "base/counter_fields.h"
#include "base/text.h"
#include "wire/checksum.h"

namespace holdfast {
namespace {

bool IsAt(const Connection& connection, const Locator& locator) {
  const std::vector<Locator>& locators = connection.address().locators;
  return std::ranges::find(locators, locator) != locators.end();
}

}  // namespace

Connection* ConnectionTable::Search(PeerId id) const {
  Connection* found = FindEvenIfMerged(id);
  if (found != nullptr && found->state() == Connection::State::kMerged)
    return FindEvenIfMerged(found->merged_into());
  if (found != nullptr) last_named_ = {id, found};
  return found;
}

Connection& ConnectionTable::Enrol(Connection& connection) {
  serials_.resize(std::max(serials_.size(), SlotOf(connection) + 1));
  serials_[SlotOf(connection)] = created_++;
  Index(connection);
  return connection;
}

void ConnectionTable::Destroy(Connection& connection) {
  Check(!connection.is_active(), "a connection closes before it is destroyed");
  for (const LinkStatistics& link : connection.Links(Time())) {
    forgotten_.resize(std::max<size_t>(forgotten_.size(), link.interface + 1));
    AddCounters(link.counters, forgotten_[link.interface]);
  }
  if (departed_.Linked(connection)) --departed_count_;
  Unindex(connection);
  pool_.Destroy(connection);
}

void ConnectionTable::Update(Connection& connection, absl::FunctionRef<void()> change) {
  Unindex(connection);
  change();
  last_named_ = {};
  Index(connection);
  if (connection.state() == Connection::State::kClosed && !connection.added())
    PushDeparted(connection);
}

void ConnectionTable::Index(Connection& connection) {
  const Address& address = connection.address();
  if (connection.is_active()) ++active_;
  if (address.incarnation != 0) by_incarnation_[address.incarnation] = &connection;
  if (const auto nonce = connection.dial_nonce()) by_dial_nonce_[*nonce] = &connection;
  if (const auto id = connection.incoming_id()) by_incoming_id_[*id] = &connection;
  for (const Locator& locator : address.locators) {
    if (locator != Locator())
      by_locator_[{wire::Hash(locator.bytes()), serials_[SlotOf(connection)]}] = &connection;
  }
}

void ConnectionTable::Unindex(Connection& connection) {
  const Address& address = connection.address();
  last_found_ = {};
  last_named_ = {};
  if (connection.is_active()) --active_;
  if (FindByIncarnation(address.incarnation) == &connection)
    by_incarnation_.erase(address.incarnation);
  if (const auto nonce = connection.dial_nonce()) by_dial_nonce_.erase(*nonce);
  if (const auto id = connection.incoming_id()) by_incoming_id_.erase(*id);
  for (const Locator& locator : address.locators)
    by_locator_.erase({wire::Hash(locator.bytes()), serials_[SlotOf(connection)]});
}

Connection* ConnectionTable::FindByLocator(const Locator& locator) const {
  const uint64_t hash = wire::Hash(locator.bytes());
  for (auto at = std::reverse_iterator(by_locator_.upper_bound({hash, UINT64_MAX}));
       at != by_locator_.rend() && at->first.first == hash; ++at) {
    if (IsAt(*at->second, locator)) return at->second;
  }
  return nullptr;
}

// It also drops closed connections from the index, except the newest, to keep later scans short.
std::vector<Connection*> ConnectionTable::AllAt(const Locator& locator) {
  std::vector<Connection*> found;
  const uint64_t hash = wire::Hash(locator.bytes());
  const Connection* newest = FindByLocator(locator);
  for (auto at = by_locator_.lower_bound({hash, 0});
       at != by_locator_.end() && at->first.first == hash;) {
    Connection* connection = at->second;
    const bool there = IsAt(*connection, locator);
    const bool closed = connection->state() == Connection::State::kClosed;
    if (there && !closed) found.push_back(connection);
    at = there && closed && connection != newest ? by_locator_.erase(at) : std::next(at);
  }
  return found;
}

Connection& ConnectionTable::PopDeparted() {
  --departed_count_;
  return *departed_.PopFront();
}

void ConnectionTable::PushDeparted(Connection& connection) {
  ++departed_count_;
  departed_.PushBack(connection);
}

Status UnknownPeer() {
  return Invalid("no such peer: it was never added, was removed, or is another endpoint's");
}

}  // namespace holdfast
