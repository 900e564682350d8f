#ifndef HOLDFAST_CLI_PROGRESS_H_
#define HOLDFAST_CLI_PROGRESS_H_

#include <cstdint>
#include <optional>
#include <string>

#include "holdfast/counters.h"
#include "holdfast/time.h"

namespace holdfast::cli {

// All that a command tells its user on standard error while it runs: a live line if that is a
// terminal, what it is waiting for once that has taken a few seconds, and a summary.
class Progress {
 public:
  explicit Progress(const std::string& command);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress() { ClearLine(); }

  uint64_t bytes() const { return bytes_; }

  // Starts the clock that rates are measured by.
  void Begin();
  void Add(uint64_t bytes);
  // Call the first several times a second while a wait lasts. Add() ends a wait too.
  void Waiting(const std::string& for_what);
  void DoneWaiting() { explain_at_.reset(); }

  void Say(const std::string& line);
  void Summarize(const Counters& counters);

 private:
  void Draw(Time now);
  void ClearLine();
  double Seconds(Time now) const;

  std::string prefix_;
  bool terminal_;
  bool line_drawn_ = false;
  uint64_t bytes_ = 0;
  Time began_;
  Time last_moved_;
  Time last_drawn_;
  std::optional<Time> explain_at_;  // kNever once this wait has been explained.
};

}  // namespace holdfast::cli

#endif  // HOLDFAST_CLI_PROGRESS_H_
