#ifndef HOLDFAST_DIAGNOSTICS_STATISTICS_H_
#define HOLDFAST_DIAGNOSTICS_STATISTICS_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "holdfast/counters.h"
#include "holdfast/status.h"

namespace holdfast {

// What one endpoint tells of itself in its statistics file. docs/statistics.md has the format.
struct Statistics {
  struct Rule {
    std::string text;
    uint64_t fired = 0;
  };

  std::string job_key;
  std::string host;
  std::optional<uint32_t> rank;
  uint64_t incarnation = 0;
  uint32_t ranks_known = 0;  // One more than the highest among its peers.
  bool closed = false;
  Counters counters;
  std::vector<Rule> faults;
};

inline constexpr const char* kStatisticsPrefix = "holdfast-";
inline constexpr const char* kStatisticsExtension = ".json";

// Replaces the endpoint's file in `folder`.
Status WriteStatistics(const Statistics& statistics, const std::string& folder);
Result<Statistics> ReadStatistics(const std::string& path);

}  // namespace holdfast

#endif  // HOLDFAST_DIAGNOSTICS_STATISTICS_H_
