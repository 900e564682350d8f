#include "operations/loss_log.h"

#include <chrono>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/text.h"

namespace holdfast {

void LossLog::Count(Losses& losses, const char* direction, const MessageInfo& message,
                    std::string_view cause) {
  if (losses.count++ > 0) return;
  const Connection* connection = connections_.Find(message.peer);
  losses.first = absl::StrFormat(
      "%s with tag %#x %s %s: %s", Counted(message.size, "byte"), message.tag, direction,
      connection != nullptr ? "peer " + Describe(connection->address()) : "an unknown peer",
      std::string(cause));
}

void LossLog::Conclude(const Status& failure) {
  last_failure_ = failure;
  quiet_until_ = {};
}

std::vector<std::string> LossLog::Take(Time now) {
  std::vector<std::string> lines;
  if (!pending()) return lines;
  quiet_until_ = now + std::chrono::seconds(1);
  for (Losses* losses : {&sends_, &arrivals_}) {
    const auto [count, first] = std::exchange(*losses, {});
    if (count > 0)
      lines.push_back(absl::StrCat("gave up ", Counted(count, "message"),
                                   count == 1 ? ", of " : "; the first, of ", first));
  }
  if (const Status failure = std::exchange(last_failure_, {}); !failure.ok())
    lines.push_back("gave up a one-sided operation: " + failure.message());
  return lines;
}

}  // namespace holdfast
