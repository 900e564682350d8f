#ifndef HOLDFAST_RELIABILITY_OWN_INTERFACES_H_
#define HOLDFAST_RELIABILITY_OWN_INTERFACES_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "base/subnet.h"
#include "holdfast/transport.h"
#include "wire/frames.h"

namespace holdfast {

// One of an endpoint's transports, with what its host says about it.
struct OwnInterface : Transport::Properties {
  std::vector<Subnet> routes;  // What the routing table reaches from it, beside its own subnet.
  bool usable = true;          // The host still has its address.
  bool forgetful = false;      // A firewall or NAT on the way may forget a flow that is idle.
  std::string advice;          // Why it may fail, and what to change.
};

// An endpoint's interfaces as they are now. The list can grow, and each keeps its place in it.
class OwnInterfaces {
 public:
  explicit OwnInterfaces(std::vector<OwnInterface> all) : all_(std::move(all)) { Summarise(); }

  const OwnInterface& operator[](size_t index) const { return all_[index]; }
  size_t size() const { return all_.size(); }
  std::span<const OwnInterface> all() const { return all_; }

  // What peers are to be told. Its version rises only when that changes.
  const wire::NoticeFrame& notice() const { return notice_; }
  // This counts every change.
  uint32_t changes() const { return changes_; }

  void Change(std::vector<OwnInterface> all) {
    all_ = std::move(all);
    ++changes_;
    const wire::NoticeFrame before = notice_;
    Summarise();
    if (notice_ != before) ++notice_.version;
  }

 private:
  void Summarise() {
    notice_ = {notice_.version, Transport::kMinDatagram};
    for (const OwnInterface& one : all_) {
      notice_.locators.push_back(one.usable ? one.locator : Locator());
      if (IsLocal(one.locator)) continue;  // Shared memory has the same sizes at both ends.
      notice_.max_datagram =
          std::max(notice_.max_datagram, static_cast<uint32_t>(one.max_datagram));
    }
  }

  std::vector<OwnInterface> all_;
  wire::NoticeFrame notice_;
  uint32_t changes_ = 0;
};

}  // namespace holdfast

#endif  // HOLDFAST_RELIABILITY_OWN_INTERFACES_H_
