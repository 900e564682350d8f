#include "runtime/log.h"

#include "absl/strings/str_cat.h"
#include "process/standard_error.h"

namespace holdfast {
namespace {

constexpr size_t kMaxWaiting = 1024;

}  // namespace

void Log::Add(std::string line, Time now) {
  if (waiting_.size() >= kMaxWaiting || !limit_.Allow(now)) {
    ++left_out_;
    return;
  }
  AddWithoutLimit(std::move(line));
}

void Log::AddWithoutLimit(std::string line) {
  if (left_out_ > 0)
    absl::StrAppend(&line, " (", std::exchange(left_out_, 0), " earlier lines were left out)");
  waits_ ? waiting_.push_back(std::move(line)) : WriteToStandardError(line);
}

void Log::Deliver(std::span<const std::string> lines) const {
  for (const std::string& line : lines) {
    try {
      callback_(line);
    } catch (...) {
      WriteToStandardError(line);
    }
  }
}

void Log::SwitchToStandardError() {
  waits_ = false;
  for (const std::string& line : Take()) WriteToStandardError(line);
}

}  // namespace holdfast
