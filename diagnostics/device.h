#ifndef HOLDFAST_DIAGNOSTICS_DEVICE_H_
#define HOLDFAST_DIAGNOSTICS_DEVICE_H_

#include <cstdint>
#include <map>
#include <string>

namespace holdfast {

// The kernel's counts of one network interface, by their names in sysfs: damaged frames, which
// never reach a socket, drops, and changes of carrier. Those that cannot be read are left out.
std::map<std::string, uint64_t> ReadDeviceCounts(const std::string& interface);

}  // namespace holdfast

#endif  // HOLDFAST_DIAGNOSTICS_DEVICE_H_
