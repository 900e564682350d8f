#include "cli/progress_bar.h"

#include <unistd.h>

#include <string>

#include "absl/strings/str_format.h"

namespace holdfast::cli {

namespace {

using Clock = std::chrono::steady_clock;

constexpr size_t kWidth = 30;
constexpr Duration kRedrawInterval = std::chrono::milliseconds(100);
constexpr Duration kLineInterval = std::chrono::seconds(10);

}  // namespace

ProgressBar::ProgressBar(uint64_t total)
    : total_(total), terminal_(isatty(STDERR_FILENO) == 1), began_(Clock::now()), shown_(began_) {}

ProgressBar::~ProgressBar() {
  if (terminal_ && shown_ != began_) absl::FPrintF(stderr, "\r\033[K");
}

void ProgressBar::Show(uint64_t done) {
  const Time now = Clock::now();
  if (now - shown_ < (terminal_ ? kRedrawInterval : kLineInterval) || done == 0) return;
  shown_ = now;
  const double share = static_cast<double>(done) / static_cast<double>(total_);
  std::string bar(static_cast<size_t>(share * kWidth), '#');
  bar.resize(kWidth, '.');
  const double seconds_left = std::chrono::duration<double>(now - began_).count() * (1 / share - 1);
  absl::FPrintF(stderr, "%s[%s] %d of %d, %.0f s left%s", terminal_ ? "\r" : "", bar, done, total_,
                seconds_left, terminal_ ? "\033[K" : "\n");
}

}  // namespace holdfast::cli
