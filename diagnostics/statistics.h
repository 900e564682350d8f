#ifndef HOLDFAST_DIAGNOSTICS_STATISTICS_H_
#define HOLDFAST_DIAGNOSTICS_STATISTICS_H_

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "holdfast/counters.h"
#include "holdfast/links.h"
#include "holdfast/status.h"

namespace holdfast {

// Since 1970, by the host's own clock. 0 stands for never.
using Milliseconds = int64_t;

// What one endpoint tells of itself in its statistics file. docs/statistics.md has the format.
struct Statistics {
  struct Rule {
    std::string text;
    uint64_t fired = 0;
    uint64_t met = 0;  // How often all its conditions held.
  };
  struct Identity {
    uint64_t incarnation = 0;
    std::string host;
    std::optional<uint32_t> rank;
  };
  // Totals up to a time.
  struct Sample {
    Milliseconds time = 0;
    uint64_t received = 0;
    uint64_t received_bytes = 0;
    uint64_t missing = 0;
  };
  struct Interface : InterfaceStatistics {
    std::string address;
    std::map<std::string, uint64_t> device;  // The kernel's counts, since the endpoint opened.
    std::vector<Sample> history;
    // Arrivals that failed UDP's own checksum. They are not among the overflows.
    uint64_t checksum_drops = 0;
  };
  struct Link {
    Identity peer;
    size_t interface = 0;
    size_t peer_interface = 0;
    std::string peer_address;
    LinkState state = LinkState::kUntried;
    double round_trip_us = 0;
    size_t datagram_size = 0;
    Milliseconds first_heard = 0;
    Milliseconds stalled_since = 0;
    Milliseconds first_trouble = 0;
    Milliseconds last_trouble = 0;
    LinkCounters counters;
    bool routed = false;
    std::vector<PathSamples> samples;
  };
  struct Event {
    Milliseconds time = 0;
    std::string kind;
    size_t interface = 0;
    std::string peer_host;
    size_t datagram_size = 0;
  };
  struct Pending {
    std::string kind;
    std::optional<Identity> peer;
    uint32_t context = 0;
    uint64_t tag = 0;
    uint64_t size = 0;
    Milliseconds since = 0;      // When it was first seen, which is at or after its post.
    Milliseconds silent_ms = 0;  // How long its peer has not answered.
    std::string held_back_by;
  };

  std::string job_key;
  std::string job_id;
  std::string batch_id;
  std::optional<std::string> run_id;
  std::optional<std::string> purpose;
  std::optional<bool> has_secret;  // These two are absent from the files of older releases.
  std::optional<bool> encrypts;
  Identity self;
  uint32_t ranks_known = 0;  // One more than the highest among its peers.
  Milliseconds opened = 0;
  Milliseconds written = 0;
  Milliseconds last_progress = 0;  // When it was last seen to have completed anything.
  // Between its saves. It is 0 in the files of older releases, which saved every 2 s, and whose
  // gaps and singles include those that late packets filled.
  Milliseconds save_interval_ms = 0;
  bool closed = false;
  bool unattended = false;  // Its program was making no calls.
  Counters counters;
  std::vector<Rule> faults;
  std::vector<Interface> interfaces;
  std::vector<Link> links;
  std::vector<Event> events;
  std::vector<Pending> pending;  // Oldest first.
};

inline constexpr const char* kStatisticsPrefix = "holdfast-";
inline constexpr const char* kStatisticsExtension = ".json";

inline constexpr size_t kMaxStatisticsSize = 256 << 20;
// Of JSON values, in any one link, and in all the rest of a file.
inline constexpr size_t kMaxStatisticsValues = 100'000;

std::string StatisticsText(const Statistics& statistics);
std::string StatisticsPath(const std::string& folder, uint64_t incarnation);
// Replaces the endpoint's file in `folder`.
Status WriteStatistics(const Statistics& statistics, const std::string& folder);
// Every index into its own interfaces is then valid, and every time is before the year 10000.
Result<Statistics> ReadStatistics(const std::string& path);

}  // namespace holdfast

#endif  // HOLDFAST_DIAGNOSTICS_STATISTICS_H_
