#ifndef HOLDFAST_CLI_PROGRESS_BAR_H_
#define HOLDFAST_CLI_PROGRESS_BAR_H_

#include <cstdint>

#include "holdfast/time.h"

namespace holdfast::cli {

// How far a count has come, on standard error: a bar on a terminal, and otherwise a line now and
// then.
class ProgressBar {
 public:
  explicit ProgressBar(uint64_t total);
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar();

  void Show(uint64_t done);

 private:
  const uint64_t total_;
  const bool terminal_;
  const Time began_;
  Time shown_;
};

}  // namespace holdfast::cli

#endif  // HOLDFAST_CLI_PROGRESS_BAR_H_
