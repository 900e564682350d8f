#ifndef HOLDFAST_REPORT_TOPOLOGY_H_
#define HOLDFAST_REPORT_TOPOLOGY_H_

#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/subnet.h"
#include "base/words.h"
#include "holdfast/status.h"

namespace holdfast::report {

// What a site has said of its network: which switch each host is under, and what its routers are
// called. docs/bad-links.md has the format.
class Topology {
 public:
  static constexpr size_t kMaxFileSize = 4 << 20;

  // Adds what a file says. An error gives the position of the mistake.
  Status Read(std::string_view text);

  // Empty if it is not known.
  std::string RackOf(const std::string& host) const;
  std::string NameOf(const std::string& address) const;

 private:
  static constexpr size_t kMaxNamed = 400'000;  // A host may be under several switches.

  Status ReadSwitch(const Statement& words);
  Status ReadName(const Statement& words);

  std::map<std::string, std::string> racks_;  // By host.
  size_t named_ = 0;
  std::vector<std::pair<Subnet, std::string>> names_;
};

}  // namespace holdfast::report

#endif  // HOLDFAST_REPORT_TOPOLOGY_H_
