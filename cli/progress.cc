#include "cli/progress.h"

#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/counter_fields.h"

namespace holdfast::cli {
namespace {

using Clock = std::chrono::steady_clock;

constexpr Duration kRedrawInterval = std::chrono::milliseconds(200);
constexpr Duration kExplainAfter = std::chrono::seconds(2);

double Megabytes(uint64_t bytes) { return static_cast<double>(bytes) / 1e6; }

}  // namespace

Progress::Progress(const std::string& command)
    : prefix_(absl::StrCat("holdfast ", command, ": ")), terminal_(isatty(STDERR_FILENO) == 1) {
  Begin();
}

void Progress::Begin() {
  began_ = last_moved_ = last_drawn_ = Clock::now();
  DoneWaiting();
}

void Progress::Add(uint64_t bytes) {
  bytes_ += bytes;
  last_moved_ = Clock::now();
  DoneWaiting();
  Draw(last_moved_);
}

void Progress::Waiting(const std::string& for_what) {
  const Time now = Clock::now();
  if (!explain_at_) explain_at_ = now + kExplainAfter;
  if (now >= *explain_at_) {
    explain_at_ = kNever;
    Say("waiting for " + for_what);
  }
  Draw(now);
}

void Progress::Say(const std::string& line) {
  ClearLine();
  absl::FPrintF(stderr, "%s%s\n", prefix_, line);
}

void Progress::Summarize(const Counters& counters) {
  const double seconds = Seconds(last_moved_);
  Say(absl::StrFormat(
      "%u bytes in %.2f s (%.1f MB/s); datagrams: %u resent, %u rejected, %u duplicates", bytes_,
      seconds, seconds > 0 ? Megabytes(bytes_) / seconds : 0, counters.resent, counters.rejected,
      counters.duplicates));
  if (Total(counters.injected) == 0) return;
  Say(absl::StrCat("injected into ", counters.sent, " datagrams: ", Describe(counters.injected)));
}

void Progress::Draw(Time now) {
  if (!terminal_ || bytes_ == 0 || now - last_drawn_ < kRedrawInterval) return;
  last_drawn_ = now;
  line_drawn_ = true;
  absl::FPrintF(stderr, "\r%s%.1f MB, %.1f MB/s\033[K", prefix_, Megabytes(bytes_),
                Megabytes(bytes_) / Seconds(now));
}

void Progress::ClearLine() {
  if (std::exchange(line_drawn_, false)) absl::FPrintF(stderr, "\r\033[K");
}

double Progress::Seconds(Time now) const {
  return std::chrono::duration<double>(now - began_).count();
}

}  // namespace holdfast::cli
