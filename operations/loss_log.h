#ifndef HOLDFAST_OPERATIONS_LOSS_LOG_H_
#define HOLDFAST_OPERATIONS_LOSS_LOG_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "connection/connection_table.h"
#include "holdfast/message.h"
#include "holdfast/time.h"

namespace holdfast {

// Counts the messages that are given up, so that every one is in some line of the log. One line a
// second sums them up, and describes the first. Its owner takes the lines away.
class LossLog {
 public:
  explicit LossLog(const ConnectionTable& connections) : connections_(connections) {}

  void OnSendGivenUp(const MessageInfo& message, std::string_view cause) {
    Count(sends_, "to", message, cause);
  }
  void OnArrivalGivenUp(const MessageInfo& message, std::string_view cause) {
    Count(arrivals_, "from", message, cause);
  }
  // For the close, after which there is no later line. `failure` is that of a one-sided operation.
  void Conclude(const Status& failure);

  bool pending() const { return any() && quiet_until_ == Time(); }
  std::vector<std::string> Take(Time now);

  // When OnTime() will make a line pending.
  Time deadline() const { return any() ? quiet_until_ : kNever; }
  void OnTime(Time now) {
    if (now >= quiet_until_) quiet_until_ = {};
  }

 private:
  struct Losses {
    uint64_t count = 0;
    std::string first;
  };

  bool any() const { return sends_.count + arrivals_.count > 0 || !last_failure_.ok(); }
  void Count(Losses& losses, const char* direction, const MessageInfo& message,
             std::string_view cause);

  const ConnectionTable& connections_;
  Losses sends_;
  Losses arrivals_;
  Status last_failure_;
  Time quiet_until_;
};

}  // namespace holdfast

#endif  // HOLDFAST_OPERATIONS_LOSS_LOG_H_
