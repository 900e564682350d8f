#include "runtime/background_thread.h"

#include <sys/timerfd.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdint>

#include "base/text.h"
#include "process/quiet_thread.h"
#include "runtime/timespec.h"

namespace holdfast {

Status BackgroundThread::Start() {
  alarm_ = Descriptor(timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC));
  if (!alarm_.valid()) return SystemError("cannot make a timer", errno);
  SetAlarm({});
  Result<std::thread> started = StartQuietThread("holdfast", [this] { Run(); });
  if (started.ok()) thread_ = std::move(*started);
  return started.status();
}

void BackgroundThread::Stop(const std::function<void()>& interrupt) {
  if (!thread_.joinable()) return;
  stopping_ = true;
  SetAlarm({});
  interrupt();
  thread_.join();
}

void BackgroundThread::SetAlarm(Time time) const {
  if (!alarm_.valid()) return;
  // A time of zero would turn it off.
  const itimerspec once{.it_value = ToTimespec(std::max(time.time_since_epoch(), Duration(1)))};
  timerfd_settime(alarm_.get(), TFD_TIMER_ABSTIME, &once, nullptr);
}

void BackgroundThread::Run() {
  for (uint64_t expirations = 0; !stopping_;) {
    if (read(alarm_.get(), &expirations, sizeof expirations) < 0 && errno != EINTR) return;
    stand_in_();
  }
}

}  // namespace holdfast
