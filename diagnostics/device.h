#ifndef HOLDFAST_DIAGNOSTICS_DEVICE_H_
#define HOLDFAST_DIAGNOSTICS_DEVICE_H_

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "diagnostics/statistics.h"

namespace holdfast {

// The rise in what the kernel counts of this host's interfaces and of its UDP.
class HostCounts {
 public:
  // `root` has the kernel's /sys and /proc.
  explicit HostCounts(const std::vector<std::string>& interfaces, std::string root = "");

  // Fills in each interface's `device`, and moves what failed UDP's checksum out of its overflows:
  // Linux counts both as drops of the socket. No count is less than it was the last time.
  void AddTo(std::vector<Statistics::Interface>& interfaces);

 private:
  using Counts = std::map<std::string, uint64_t>;
  struct Drops {
    uint64_t overflows = 0;
    uint64_t damaged = 0;
  };

  Counts ReadDevice(const std::string& interface) const;
  Counts ReadUdp() const;

  std::string root_;
  std::map<std::string, Counts> devices_at_first_;
  Counts udp_at_first_;
  std::vector<Drops> drops_;
};

}  // namespace holdfast

#endif  // HOLDFAST_DIAGNOSTICS_DEVICE_H_
