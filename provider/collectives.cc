#include "provider/collectives.h"

#include <algorithm>
#include <utility>

#include "base/mpi_tag.h"
#include "base/random.h"
#include "provider/errors.h"
#include "wire/checksum.h"

namespace holdfast::provider {

namespace {

// Messages has 0 and 8.
constexpr Context kContext = 1;

bool IsSameEndpoint(const Address& own, const Address& other) {
  return other.incarnation != 0 ? other.incarnation == own.incarnation
                                : std::ranges::count(own.locators, other.locators.front()) > 0;
}

}  // namespace

// One collective. It removes itself when it has ended.
//
// After a failure it still takes every step, so that no member waits for it in vain. What it then
// sends has immediate data, which fails the collective at the receiver too.
class Collectives::Run final : private Handler {
 public:
  Run(Collectives& owner, std::shared_ptr<Membership> group, const CollectiveCall& call,
      AtomicKind kind, CollectivePlan::Places places, Report report)
      : owner_(owner),
        group_(std::move(group)),
        tag_(group_->next_tag++ | kCollectiveBit),
        plan_(call, kind, places),
        report_(std::move(report)) {}

  void Advance() {
    for (const CollectivePlan::Step* step = nullptr;
         outstanding_ == 0 && !owner_.aborted_ && (step = plan_.Next()) != nullptr;) {
      for (const CollectivePlan::Transfer& transfer : step->transfers) Post(transfer);
    }
    if (outstanding_ > 0) return;
    if (!owner_.aborted_) report_(status_);
    owner_.runs_.erase(this);
  }

 private:
  void Post(const CollectivePlan::Transfer& transfer) {
    const PeerId peer = group_->peers[transfer.member];
    Handler* const handler = this;
    const Result<OperationId> id =
        transfer.send
            ? owner_.endpoint_.PostSend(
                  peer, {transfer.bytes.data(), transfer.bytes.size()},
                  {.context = kContext,
                   .tag = tag_,
                   .immediate = status_.ok() ? std::nullopt : std::optional<uint64_t>(0)},
                  handler)
            : owner_.endpoint_.PostReceive(transfer.bytes, {peer, kContext, tag_}, handler);
    if (id.ok()) ++outstanding_;
    if (status_.ok()) status_ = id.status();
  }

  void Handle(const Completion& completion) override {
    --outstanding_;
    if (status_.ok()) status_ = completion.status;
    if (status_.ok() && completion.message.immediate)
      status_ = {StatusCode::kPeerLost, "the collective has failed at another member"};
    Advance();
  }

  Collectives& owner_;
  std::shared_ptr<Membership> group_;
  Tag tag_;
  CollectivePlan plan_;
  Report report_;
  size_t outstanding_ = 0;
  Status status_;
};

Collectives::Collectives(holdfast::Endpoint& endpoint, const Peers& peers, const Direction& sends)
    : endpoint_(endpoint), peers_(peers), sends_(sends) {}

Collectives::~Collectives() = default;

std::optional<fi_addr_t> Collectives::AddGroup(const AddressSet& set) {
  auto group = std::make_shared<Membership>(Membership{.indexes = set.members()});
  uint64_t hash = 0;
  for (const fi_addr_t index : set.members()) {
    const std::optional<PeerId> peer = peers_.Find(index);
    if (!peer) return std::nullopt;
    const Address& address = set.vector().At(index);
    if (IsSameEndpoint(endpoint_.address(), address)) group->own_place = group->peers.size();
    group->peers.push_back(*peer);
    hash = Mix(hash, wire::Hash(address.ToBytes()));
  }
  group->next_tag = Mix(hash, joins_[hash]++);
  groups_[++last_address_] = std::move(group);
  return last_address_;
}

void Collectives::Join(fid_mc& group, bool agreed, EventQueue& events) {
  const auto report = [this, &group, &events, address = group.fi_addr](const Status& status) {
    if (groups_.contains(address)) events.ReportJoin(group.fid, ErrorOf(status));
  };
  // One that is no member has nobody to wait for.
  if (agreed || Start({.group = group.fi_addr}, report) != 0) report({});
}

ssize_t Collectives::Start(const CollectiveCall& call) {
  if ((call.flags & kUnsupportedFlags) != 0) return -FI_EBADFLAGS;
  const uint64_t flags = call.flags | (sends_.default_flags & FI_COMPLETION);
  return Start(call, [this, context = call.context, flags](const Status& status) {
    Entry entry{{.op_context = context, .flags = FI_COLLECTIVE}};
    entry.error = ErrorOf(status);
    entry.cause = status;
    sends_.Report(std::move(entry), flags);
  });
}

ssize_t Collectives::Start(const CollectiveCall& call, Report report) {
  const std::optional<AtomicKind> kind = KindOfCollective(call.kind, call.op, call.type);
  if (!kind) return -FI_EOPNOTSUPP;
  const auto found = groups_.find(call.group);
  if (found == groups_.end() || !found->second->own_place) return -FI_EINVAL;
  const std::vector<fi_addr_t>& members = found->second->indexes;
  const size_t root = call.root ? std::ranges::find(members, *call.root) - members.begin() : 0;
  if (root == members.size()) return -FI_EINVAL;
  if (call.count > kMaxMessage / SizeOf(kind->type) / members.size()) return -FI_EMSGSIZE;
  auto run = std::make_unique<Run>(
      *this, found->second, call, *kind,
      CollectivePlan::Places{members.size(), *found->second->own_place, root}, std::move(report));
  Run* const started = run.get();
  runs_[started] = std::move(run);
  started->Advance();
  return 0;
}

}  // namespace holdfast::provider
