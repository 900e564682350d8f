#include "diagnostics/device.h"

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <set>
#include <sstream>
#include <utility>

namespace holdfast {

namespace {

namespace fs = std::filesystem;

// A count that is new begins now.
void SubtractFirst(std::map<std::string, uint64_t>& first,
                   std::map<std::string, uint64_t>& counts) {
  for (auto& [name, count] : counts)
    count -= std::min(count, first.try_emplace(name, count).first->second);
}

}  // namespace

HostCounts::HostCounts(const std::vector<std::string>& interfaces, std::string root)
    : root_(std::move(root)), udp_at_first_(ReadUdp()) {
  for (const std::string& name : interfaces) devices_at_first_[name] = ReadDevice(name);
}

HostCounts::Counts HostCounts::ReadDevice(const std::string& interface) const {
  const fs::path device = root_ + "/sys/class/net/" + interface;
  std::vector<fs::path> files{device / "carrier_changes"};
  for (const char* name :
       {"rx_crc_errors", "rx_errors", "rx_dropped", "rx_missed_errors", "tx_errors", "tx_dropped"})
    files.push_back(device / "statistics" / name);
  // IP over InfiniBand counts no CRC errors itself. Its adapter does, and numbers ports from 1.
  std::error_code none;
  for (const fs::path& adapter : fs::directory_iterator(device / "device/infiniband", none)) {
    uint64_t port = 0;
    std::ifstream(device / "dev_port") >> port;
    for (const char* name : {"symbol_error", "port_rcv_errors", "link_downed"})
      files.push_back(adapter / "ports" / std::to_string(port + 1) / "counters" / name);
  }
  Counts counts;
  for (const fs::path& file : files) {
    if (uint64_t count = 0; std::ifstream(file) >> count) counts[file.filename()] = count;
  }
  return counts;
}

// Of both families together. The first file has a line of names and then one of values.
HostCounts::Counts HostCounts::ReadUdp() const {
  Counts counts;
  std::ifstream ipv4(root_ + "/proc/net/snmp");
  for (std::string names, values; std::getline(ipv4, names) && std::getline(ipv4, values);) {
    if (!names.starts_with("Udp: ")) continue;
    std::istringstream each_name(names.substr(names.find(' ')));
    std::istringstream each_value(values.substr(values.find(' ') + 1));
    for (std::string name; each_name >> name;) each_value >> counts[name];
  }
  std::ifstream ipv6(root_ + "/proc/net/snmp6");
  uint64_t value = 0;
  for (std::string name; ipv6 >> name >> value;) {
    if (name.starts_with("Udp6")) counts[name.substr(name.find('6') + 1)] += value;
  }
  return counts;
}

void HostCounts::AddTo(std::vector<Statistics::Interface>& interfaces) {
  Counts udp = ReadUdp();
  SubtractFirst(udp_at_first_, udp);
  // These are of the whole host, so they say only how to divide a socket's own drops.
  const auto failed = static_cast<double>(udp["InCsumErrors"]);
  const double share = failed / std::max(failed + static_cast<double>(udp["RcvbufErrors"]), 1.0);
  drops_.resize(interfaces.size());
  std::set<std::string> seen;
  for (size_t index = 0; index < interfaces.size(); ++index) {
    Statistics::Interface& interface = interfaces[index];
    // A device with several addresses is counted once.
    if (seen.insert(interface.name).second) interface.device = ReadDevice(interface.name);
    SubtractFirst(devices_at_first_[interface.name], interface.device);

    Drops& drops = drops_[index];
    const uint64_t all = std::max(interface.overflows, drops.overflows + drops.damaged);
    const auto damaged = static_cast<uint64_t>(std::min(failed, share * static_cast<double>(all)));
    drops.damaged = std::clamp(damaged, drops.damaged, all - drops.overflows);
    drops.overflows = all - drops.damaged;
    interface.overflows = drops.overflows;
    interface.checksum_drops = drops.damaged;
  }
}

}  // namespace holdfast
