#include "runtime/log.h"

#include <cstdio>

#include "absl/strings/str_cat.h"

namespace holdfast {
namespace {

constexpr size_t kMaxWaiting = 1024;

}  // namespace

void Log::Add(std::string line, Time now) {
  if (waiting_.size() >= kMaxWaiting || !limit_.Allow(now)) {
    ++left_out_;
    return;
  }

  if (left_out_ > 0)
    absl::StrAppend(&line, " (", std::exchange(left_out_, 0), " earlier lines were left out)");
  if (callback_) {
    waiting_.push_back(std::move(line));
  } else {
    std::fprintf(stderr, "holdfast: %s\n", line.c_str());
  }
}

}  // namespace holdfast
