#include "sim/campaign/trial.h"

#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <type_traits>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/text.h"

namespace holdfast::sim {

namespace {

static_assert(std::is_trivially_copyable_v<Totals>);

// The report is whatever the run printed, and then, if it finished, its totals. In between, one to
// a line, come the promise that it broke, how, and its log.
[[noreturn]] void RunChild(const std::function<Outcome()>& run, int report) {
  dup2(report, STDERR_FILENO);
  const rlimit processor{Trial::kProcessorSeconds, Trial::kProcessorSeconds + 1};
  const rlimit no_core{};
  setrlimit(RLIMIT_CPU, &processor);
  setrlimit(RLIMIT_CORE, &no_core);

  const Outcome outcome = run();
  const Breach breach = outcome.breach.value_or(Breach());
  std::string text = absl::StrCat(breach.promise, "\n", breach.detail);
  for (const std::string& line : outcome.log) absl::StrAppend(&text, "\n", line);
  text.append(reinterpret_cast<const char*>(&outcome.totals), sizeof outcome.totals);
  _exit(std::fwrite(text.data(), text.size(), 1, stderr) == 1 ? 0 : 1);
}

Outcome Decode(std::string report) {
  Outcome outcome;
  const size_t text_size = report.size() - sizeof outcome.totals;
  std::memcpy(&outcome.totals, &report[text_size], sizeof outcome.totals);
  report.resize(text_size);
  const std::vector<std::string> lines = absl::StrSplit(report, '\n');
  if (!lines[0].empty()) outcome.breach = {lines[0], lines[1]};
  outcome.log.assign(lines.begin() + 2, lines.end());
  return outcome;
}

}  // namespace

Result<Trial> Trial::Start(const std::function<Outcome()>& run) {
  std::array<int, 2> ends{};
  if (pipe(ends.data()) != 0) return SystemError("cannot make a pipe", errno);
  const pid_t child = fork();
  const int error = errno;
  if (child == 0) RunChild(run, ends[1]);
  close(ends[1]);
  if (child > 0) return Trial(child, ends[0]);
  close(ends[0]);
  return SystemError("cannot start a process", error);
}

Trial::~Trial() {
  if (child_ == 0) return;
  kill(child_, SIGKILL);
  Wait();
}

Outcome Trial::Wait() {
  std::string report;
  std::array<char, 4096> part{};
  for (ssize_t size = 0; (size = read(report_, part.data(), part.size())) > 0;)
    report.append(part.data(), size);
  close(report_);
  int status = 0;
  waitpid(std::exchange(child_, 0), &status, 0);

  if (status == 0 && report.size() > sizeof(Totals)) return Decode(std::move(report));
  if (WIFSIGNALED(status) && WTERMSIG(status) == SIGXCPU) {
    return {.breach = Breach{"progress", absl::StrCat("the run did not end in ", kProcessorSeconds,
                                                      " s of processor time")}};
  }
  absl::StripAsciiWhitespace(&report);
  return {.breach =
              Breach{"crash",
                     report.empty() && WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : report}};
}

}  // namespace holdfast::sim
