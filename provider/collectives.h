#ifndef HOLDFAST_PROVIDER_COLLECTIVES_H_
#define HOLDFAST_PROVIDER_COLLECTIVES_H_

#include <rdma/fi_cm.h>

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "holdfast/endpoint.h"
#include "provider/address_set.h"
#include "provider/collective_plan.h"
#include "provider/direction.h"
#include "provider/event_queue.h"
#include "provider/peers.h"

namespace holdfast::provider {

// One endpoint's groups, and the collectives that are under way in them. Each call needs the
// domain's lock.
//
// They travel as messages in a context of their own. Every member derives the same tag from who the
// members are, how many such groups came before, and how many collectives the group has had.
class Collectives {
 public:
  Collectives(holdfast::Endpoint& endpoint, const Peers& peers, const Direction& sends);
  ~Collectives();

  // Gives the group's address. Nothing if a member is no longer in the address vector.
  std::optional<fi_addr_t> AddGroup(const AddressSet& set);
  void RemoveGroup(fi_addr_t address) { groups_.erase(address); }
  // Tells `events` once all members have joined; or at once, if the program has `agreed` on them.
  void Join(fid_mc& group, bool agreed, EventQueue& events);

  // Returns 0 or a negative error.
  ssize_t Start(const CollectiveCall& call);
  // The endpoint is closing. Nothing more is posted or reported.
  void Abort() { aborted_ = true; }

 private:
  struct Membership {
    std::vector<fi_addr_t> indexes;
    std::vector<PeerId> peers;
    std::optional<size_t> own_place;
    Tag next_tag = 0;
  };
  class Run;
  using Report = std::function<void(const Status&)>;

  ssize_t Start(const CollectiveCall& call, Report report);

  holdfast::Endpoint& endpoint_;
  const Peers& peers_;
  const Direction& sends_;
  std::map<fi_addr_t, std::shared_ptr<Membership>> groups_;
  std::map<uint64_t, uint64_t> joins_;  // By the hash of the members.
  std::map<const Run*, std::unique_ptr<Run>> runs_;
  fi_addr_t last_address_ = 0;
  bool aborted_ = false;
};

}  // namespace holdfast::provider

#endif  // HOLDFAST_PROVIDER_COLLECTIVES_H_
