#include "connection/peer_directory.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/text.h"
#include "reliability/pairing.h"

namespace holdfast {
namespace {

using State = Connection::State;

// Strangers that have left are remembered for a while, since the program may still ask about them.
constexpr size_t kRememberedStrangers = 4096;
// For each new peer. It is more than one, so that a backlog of them shrinks.
constexpr size_t kStrangersLookedAt = 4;

}  // namespace

PeerDirectory::PeerDirectory(ConnectionTable& table, const Handshaker& self,
                             ConnectionHandler& handler, size_t max_peers, Make make,
                             std::function<QueueFill()> queue_fill)
    : table_(table),
      self_(self),
      handler_(handler),
      max_peers_(max_peers),
      make_(std::move(make)),
      queue_fill_(std::move(queue_fill)) {}

// It has only a part of a local locator, which is of use if that names this host.
Address PeerDirectory::Complete(Address published) const {
  const size_t place = PlaceOfLocal(published.locators);
  const Locator own = self_.local_locator();
  if (place == published.locators.size() || own == Locator()) return published;
  Locator& local = published.locators[place];
  if (LocalHostOf(local) == (LocalHostOf(own) & kPublishedHostBits))
    local = LocalLocator(LocalHostOf(own), LocalNameOf(local));
  return published;
}

// An interface that appears later may bring another IP family, but never an opaque address.
bool PeerDirectory::MayEverReach(const Address& address) const {
  return !PairInterfaces(self_.interfaces().all(), address.locators).empty() ||
         (self_.follows_host() && std::ranges::any_of(address.locators, [](const Locator& one) {
            return RealmOf(one) != Realm::kOpaque && RealmOf(one) != Realm::kNone;
          }));
}

Result<PeerId> PeerDirectory::Add(const Address& published) {
  const Address address = Complete(published);
  const bool is_alias = address.incarnation == 0;
  if (address.locators.empty() ||
      address.locators.size() > (is_alias ? 1 : Address::kMaxLocators)) {
    return Invalid(absl::StrCat("an address must have from 1 to ", Address::kMaxLocators,
                                " locators, and an alias 1"));
  }
  if (!MayEverReach(address)) {
    return Invalid(absl::StrCat("cannot reach ", Describe(address), " from ",
                                Describe(self_.address()), ", which is another kind of address"));
  }

  Connection* connection = table_.FindByIncarnation(address.incarnation);
  if (is_alias) {
    const Connection* there = table_.FindByLocator(address.locators.front());
    connection = there == nullptr ? nullptr : table_.Find(there->id());
    if (connection != nullptr && connection->state() == State::kClosed) connection = nullptr;
  } else if (connection == nullptr) {
    connection = IdentifyAlias(address);
  }
  if (connection == nullptr) connection = Create(address);
  if (connection == nullptr) return Status(StatusCode::kTryAgain, "too many peers (Limits::peers)");
  connection->MarkAdded();
  return connection->id();
}

Status PeerDirectory::Remove(PeerId id) {
  Connection* connection = table_.FindEvenIfMerged(id);
  if (connection == nullptr) return UnknownPeer();
  if (Connection* real = table_.FindEvenIfMerged(connection->merged_into())) Destroy(*real);
  Destroy(*connection);
  return {};
}

Connection* PeerDirectory::ForDialer(const Address& address, Time now) {
  Connection* known = table_.FindByIncarnation(address.incarnation);
  if (known != nullptr && known->is_established())
    known->Abort(StatusCode::kPeerLost, "has ended the connection, and begun another");
  if (known != nullptr && known->state() != State::kClosed) return known;
  if (Connection* alias = IdentifyAlias(address)) return alias;
  if (queue_fill_() == QueueFill::kFull) return nullptr;

  Connection* stranger = Create(address);
  if (stranger == nullptr && liveness_checks_.Allow(now)) {
    // Those that turn out to be dead will make room.
    table_.ForEach([](Connection& connection) {
      if (!connection.added()) connection.CheckAlive();
    });
  }
  return stranger;
}

Connection* PeerDirectory::IdentifyAlias(const Address& address) {
  for (const Locator& locator : address.locators) {
    Connection* alias = table_.FindByLocator(locator);
    if (alias != nullptr && alias->address().incarnation == 0 &&
        alias->state() <= State::kDialing) {
      alias->Identify(address);
      return alias;
    }
  }
  return nullptr;
}

Connection* PeerDirectory::Create(const Address& address) {
  // An unread completion may name a departed peer, so none is forgotten until the queue is empty.
  if (queue_fill_() == QueueFill::kNone) {
    for (size_t i = 0; i < kStrangersLookedAt && table_.departed() > kRememberedStrangers; ++i)
      ForgetLongestDeparted();
  }
  for (size_t left = table_.departed(); left > 0 && table_.size() >= max_peers_; --left)
    ForgetLongestDeparted();
  return table_.size() < max_peers_ ? &make_(address) : nullptr;
}

// One whose messages have not all been received goes to the back of the line.
void PeerDirectory::ForgetLongestDeparted() {
  Connection& departed = table_.PopDeparted();
  if (departed.added()) return;
  handler_.HoldsMessagesFrom(departed) ? table_.PushDeparted(departed) : Destroy(departed);
}

void PeerDirectory::Destroy(Connection& connection) {
  if (connection.state() < State::kClosed)
    connection.Abort(StatusCode::kPeerLost, "was removed", Connection::Reason::kAborted);
  handler_.OnRemoved(connection);
  table_.Destroy(connection);
}

}  // namespace holdfast
