#ifndef HOLDFAST_SIM_SITE_H_
#define HOLDFAST_SIM_SITE_H_

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <utility>

#include "holdfast/address.h"
#include "holdfast/time.h"

namespace holdfast::sim {

// What stands between IP addresses and the switch: firewalls, NAT, and nothing at all where an
// address has gone. Each call takes a locator for its address, and ignores its port.
class Site {
 public:
  enum class Fate { kPasses, kVanishes, kRejected };

  struct Guard {
    Duration memory{};        // It forgets a flow that has been idle this long.
    bool translates = false;  // A flow that it learns anew leaves from another port.
  };

  // Only handshakes, and packets of flows that it remembers, come in to the address.
  void Protect(const Locator& address, const Guard& guard) { guards_[HostOf(address)] = guard; }
  // All that goes to or from the address is answered as if a port were closed.
  void Reject(const Locator& address, Time until) { rejecting_[HostOf(address)] = until; }
  void SetAbsent(const Locator& address, bool absent);

  // For a datagram as it is sent, and as it arrives. Each may change the end that is inside.
  Fate Leave(Locator& from, const Locator& to, bool handshake, Time now);
  Fate Arrive(const Locator& from, Locator& to, bool handshake, Time now);

 private:
  using Ends = std::pair<std::string, std::string>;  // The near one first.
  struct Flow {
    Locator inside;
    Locator outside;  // What the far end sees in its place.
    Time used;
  };

  static std::string HostOf(const Locator& locator);
  Fate FateAt(const Locator& own, Time now) const;
  void Remember(const Flow& flow, const Locator& far);

  std::map<std::string, Guard> guards_;
  std::map<std::string, Time> rejecting_;
  std::set<std::string> absent_;
  std::map<Ends, Flow> by_inside_;
  std::map<Ends, Locator> by_outside_;  // The inside end.
  uint16_t translations_ = 0;
};

}  // namespace holdfast::sim

#endif  // HOLDFAST_SIM_SITE_H_
