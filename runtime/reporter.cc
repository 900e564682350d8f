#include "runtime/reporter.h"

#include "absl/strings/str_format.h"
#include "base/counter_fields.h"
#include "base/text.h"

namespace holdfast {

std::vector<std::string> Reporter::Save(Statistics statistics) const {
  if (folder_.empty()) return {};
  statistics.job_key = job_key_;
  const Status written = WriteStatistics(statistics, folder_);
  return written.ok() ? std::vector<std::string>() : std::vector{written.message()};
}

std::vector<std::string> Reporter::Conclude(Statistics statistics,
                                            const std::vector<std::string>& idle_rules) const {
  statistics.closed = true;
  std::vector<std::string> lines = Save(statistics);
  if (summary_) {
    const Counters& counters = statistics.counters;
    lines.push_back(
        absl::StrFormat("messages: %d sent, %d received; one-sided: %d made, %d served; datagrams: "
                        "%d sent, %d resent, %d rejected, %d "
                        "duplicates; "
                        "faults injected: %d",
                        counters.messages_sent, counters.messages_received, counters.accesses_made,
                        counters.accesses_served, counters.sent, counters.resent, counters.rejected,
                        counters.duplicates, Total(counters.injected)));
  }
  // With files, whoever collects them can tell whether a rule fired in any process.
  if (!folder_.empty()) return lines;
  for (const std::string& rule : idle_rules)
    lines.push_back("the fault rule " + Quoted(rule) + " never fired");
  return lines;
}

}  // namespace holdfast
