#include "diagnostics/device.h"

#include <filesystem>
#include <fstream>

namespace holdfast {

std::map<std::string, uint64_t> ReadDeviceCounts(const std::string& interface) {
  std::map<std::string, uint64_t> counts;
  for (const std::filesystem::path file :
       {"statistics/rx_crc_errors", "statistics/rx_errors", "statistics/rx_dropped",
        "statistics/rx_missed_errors", "statistics/tx_errors", "statistics/tx_dropped",
        "carrier_changes"}) {
    if (uint64_t count = 0;
        std::ifstream("/sys/class/net/" + interface + "/" + file.string()) >> count)
      counts[file.filename()] = count;
  }
  return counts;
}

}  // namespace holdfast
