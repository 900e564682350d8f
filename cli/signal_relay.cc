#include "cli/signal_relay.h"

#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>

#include "base/text.h"

namespace holdfast::cli {

namespace {

constexpr std::chrono::milliseconds kHoldTime{100};
constexpr int kBriefMilliseconds = 10;

bool IsStop(uint32_t signal) { return signal == SIGTSTP || signal == SIGTTIN || signal == SIGTTOU; }

// Linux discards a pending stop at SIGCONT, and a pending SIGCONT at a stop.
bool Cancels(uint32_t later, uint32_t earlier) {
  return (later == SIGCONT && IsStop(earlier)) || (IsStop(later) && earlier == SIGCONT);
}

}  // namespace

Result<SignalRelay> SignalRelay::Start(pid_t command, const std::vector<std::string>& words) {
  sigset_t all;
  sigfillset(&all);
  Descriptor signals(signalfd(-1, &all, SFD_NONBLOCK | SFD_CLOEXEC));
  if (!signals.valid()) return SystemError("cannot receive signals", errno);
  Result<Witness> inside = Witness::Start(Witness::Group::kTheTools, signals.get(), words);
  if (!inside.ok()) return inside.status();
  Result<Witness> outside = Witness::Start(Witness::Group::kItsOwn, signals.get(), words);
  if (!outside.ok()) return outside.status();
  return SignalRelay(command, std::move(signals), *std::move(inside), *std::move(outside));
}

bool SignalRelay::TakeSignals() {
  const Witness::Clock::time_point due = Witness::Clock::now() - kHoldTime;
  const size_t first_new = held_.size();
  bool acted = ReadSignals(first_new);
  inside_.Hear();
  outside_.Hear();
  acted |= ReadSignals(first_new);

  // The newest come first, since a witness gets a signal at much the same time as the tool.
  for (auto held = held_.rbegin(); held != held_.rend(); ++held) {
    held->to_group = held->to_group || inside_.Confirms(held->signal);
    held->to_all = held->to_all || outside_.Confirms(held->signal);
  }
  inside_.ForgetBefore(due);
  outside_.ForgetBefore(due);
  for (; !held_.empty() && held_.front().since < due; held_.pop_front()) {
    PassOn(held_.front());
    acted = true;
  }
  return acted;
}

bool SignalRelay::ReadSignals(size_t first_new) {
  bool any = false;
  for (signalfd_siginfo signal; read(signals_.get(), &signal, sizeof signal) > 0; any = true) {
    const auto sender = static_cast<pid_t>(signal.ssi_pid);
    const bool about_a_child = signal.ssi_signo == SIGCHLD && signal.ssi_code > 0;
    if (about_a_child || sender == getpid() || sender == outside_.pid()) continue;
    // Linux merges repeats of a signal that is not real-time. A witness may have seen as one all
    // that came since it was last heard, so they count as one here too.
    const bool repeat =
        static_cast<int>(signal.ssi_signo) < SIGRTMIN &&
        std::any_of(held_.begin() + static_cast<ptrdiff_t>(first_new), held_.end(),
                    [&](const Held& held) { return held.signal.ssi_signo == signal.ssi_signo; });
    if (!repeat) held_.push_back({signal, Witness::Clock::now()});
  }
  return any;
}

void SignalRelay::PassOn(const Held& held) const {
  const pid_t group = getpgid(command_);
  const auto reached_it = [in_ours = group == getpgrp()](const Held& one) {
    return in_ours ? one.to_group : one.to_all;
  };
  const auto overtook_it = [&](const Held& later) {
    return reached_it(later) && Cancels(later.signal.ssi_signo, held.signal.ssi_signo);
  };
  if (reached_it(held) || std::ranges::any_of(held_, overtook_it)) return;

  const auto number = static_cast<int>(held.signal.ssi_signo);
  if (held.signal.ssi_code == SI_QUEUE) {
    sigqueue(command_, number, {.sival_ptr = reinterpret_cast<void*>(held.signal.ssi_ptr)});
  } else if (held.to_group && group == command_) {
    killpg(group, number);  // Without the tool, the job's group would have been this one.
  } else {
    kill(command_, number);
  }
}

void SignalRelay::Wait(bool briefly) const {
  std::array<pollfd, 3> sources{
      {{signals_.get(), POLLIN}, {inside_.socket(), POLLIN}, {outside_.socket(), POLLIN}}};
  const bool busy = !idle() || inside_.has_unconfirmed() || outside_.has_unconfirmed();
  poll(sources.data(), sources.size(), briefly || busy ? kBriefMilliseconds : -1);
}

void SignalRelay::Finish() {
  // What only a witness has got so far may be on its way to the tool.
  const Witness::Clock::time_point end = Witness::Clock::now() + kHoldTime;
  for (TakeSignals(); inside_.has_unconfirmed() && Witness::Clock::now() < end; TakeSignals())
    Wait(/*briefly=*/true);
}

}  // namespace holdfast::cli
