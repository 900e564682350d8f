#ifndef HOLDFAST_REPORT_PARTS_H_
#define HOLDFAST_REPORT_PARTS_H_

#include <compare>
#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "report/network.h"
#include "report/topology.h"

namespace holdfast::report {

// What a technician can be sent to.
struct Part {
  enum class Kind : uint8_t {
    kInterface,
    kRouter,   // One that traced routes cross, or the link that leads into it.
    kRack,     // The switch that some hosts are under.
    kFabric,   // Whatever lies between the subnets of one rail.
    kNetwork,  // Whatever all the hosts of one rail have in common.
  };
  friend auto operator<=>(const Part&, const Part&) = default;

  Kind kind = Kind::kInterface;
  std::string host;
  std::string interface;  // Empty for a router.
  std::string address;    // Of an interface, or of a router that has no name.
  std::string name;       // Of a router or a rack.
};

// Between fewer interfaces, a fault of their network cannot be told from that of one end.
inline constexpr size_t kLeastOfNetwork = 3;

Part PartOf(const Nic& nic);
Part RouterAt(const std::string& address, const Topology& topology);
// Such as "eth1 on node7".
std::string NameOf(const Part& part);

// Which of a part's traffic a fault strikes.
enum class Side : uint8_t { kIn, kOut, kBoth, kUplink };

struct Candidate {
  Part part;
  Side side = Side::kBoth;
  std::vector<size_t> paths;  // In order.
};

// Every part but the routers, on each of its sides. Interfaces come first, and receiving ends
// before sending ones.
std::vector<Candidate> ListCandidates(const Network& network, const Topology& topology);

}  // namespace holdfast::report

#endif  // HOLDFAST_REPORT_PARTS_H_
