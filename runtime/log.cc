#include "runtime/log.h"

#include <algorithm>
#include <chrono>
#include <cstdio>

#include "absl/strings/str_cat.h"

namespace holdfast {
namespace {

constexpr int kBurst = 64;
constexpr Duration kInterval = std::chrono::seconds(1);
constexpr size_t kMaxWaiting = 1024;

}  // namespace

void Log::Add(std::string line, Time now) {
  if (paid_until_ >= now + kBurst * kInterval || waiting_.size() >= kMaxWaiting) {
    ++left_out_;
    return;
  }
  paid_until_ = std::max(paid_until_, now) + kInterval;
  if (left_out_ > 0)
    absl::StrAppend(&line, " (", std::exchange(left_out_, 0), " earlier lines were left out)");
  if (callback_) {
    waiting_.push_back(std::move(line));
  } else {
    std::fprintf(stderr, "holdfast: %s\n", line.c_str());
  }
}

}  // namespace holdfast
