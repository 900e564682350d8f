// How a Connection judges whether its peer is still there.

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/text.h"
#include "connection/connection.h"

namespace holdfast {
namespace {

constexpr Duration kAdviseAfter = std::chrono::seconds(1);
// A peer that still lacks our last ack asks for it more often than this, even if only one of its
// source ports gets through.
constexpr Duration kLingerWhenRefused = std::chrono::milliseconds(800);

}  // namespace

void Connection::OnHeard(Time now) {
  Active& active = *active_;
  if (!active.welcome.empty()) active.welcome = std::vector<std::byte>();
  // A peer that answers, and that no data can reach, is as good as silent.
  if (!channel().black_holed()) {
    active.liveness.OnHeard(now);
    active.errors.Clear();
    if (std::exchange(active.silence_logged, false)) log_.OnHeardAgain(address_, now);
  }
  active.checking_alive = false;
  // A peer that is still sending may lack our last ack.
  if (active.linger_ends != kNever) active.linger_ends = now + kLinger;
}

bool Connection::Awaits(const ConnectionHandler::Demand& demand) const {
  if (demand.sending || watched_) return true;
  // A peer that we only want to hear from may have finished, or be behind a firewall until it
  // speaks. Neither is a failure, and whoever has us distrust ICMP will report its death.
  if (!is_established()) return patience_.trusts_icmp;
  return demand.receiving || active_->checking_alive || !queue().idle() ||
         !channel().payloads().empty() || channel().awaiting_acks();
}

void Connection::CheckLiveness(const ConnectionHandler::Demand& demand, Time now) {
  Active& active = *active_;
  const Liveness::Verdict verdict = active.liveness.OnTime(now, Awaits(demand) && !is_self());
  if (verdict == Liveness::Verdict::kAlive) return;
  if (verdict == Liveness::Verdict::kTimedOut) {
    return Abort(StatusCode::kPeerLost,
                 DescribeSilence(patience_.timeout) + active.errors.DescribeLast(),
                 Reason::kUnknownConnection);
  }
  if (is_established()) channel().RequestProbe();
  if (silence() >= kAdviseAfter) log_.OnStall();
  if (silence() < EventLog::kLongWait || std::exchange(active.silence_logged, true)) return;
  log_.OnSilence(
      address_,
      [&] {
        return absl::StrCat(
            DescribeSilence(EventLog::kLongWait), "; ",
            active.errors.Explain(self_.interfaces().all(), address_, is_established()));
      },
      now);
}

std::string Connection::DescribeSilence(Duration lasted) const {
  const char* what = !is_established() ? "has not answered in "
                     : channel().black_holed()
                         ? "has been reached by only the smallest datagrams for "
                         : "has been silent for ";
  return what + FormatDuration(lasted);
}

void Connection::OnSendError(const Route& to, int error, Time now) {
  if (!is_active() || is_self()) return;
  active_->errors.Add(to, error);
  // An alias that nobody has answered may simply not have started yet.
  if (error != ECONNREFUSED || address_.incarnation == 0) return;
  if (!HeedsHint(to.remote, now)) return;

  const UnreachableOn refused =
      is_established() ? channel().OnPortUnreachable(to)
      : active_->dialer->RuleOut(address_, to.remote) != Dialer::RuledOut::kNotYet
          ? UnreachableOn::kAllRails
          : UnreachableOn::kNoRail;
  if (refused == UnreachableOn::kNoRail) return;
  if (close_has_begun()) return Abort(StatusCode::kPeerClosed, "has closed");
  if (refused == UnreachableOn::kForCertain ||
      ConfirmsAbsence(refused == UnreachableOn::kAllRails, now)) {
    Abort(is_established() ? StatusCode::kPeerLost : StatusCode::kPeerAbsent,
          "is gone: nothing listens at its port any more");
  }
}

// A firewall says the same as a host whose port is closed, and NAT may give the peer's port to
// another endpoint for a while. Neither has a say within a host.
bool Connection::HeedsHint(const Locator& about, Time now) {
  if (patience_.trusts_icmp || IsLocal(about) || state_ == State::kDraining) return true;
  if (state_ == State::kClosing) {
    active_->linger_ends = std::min(active_->linger_ends, now + kLingerWhenRefused);
    Wake();
  }
  return false;
}

bool Connection::ConfirmsAbsence(bool on_every_rail, Time now) {
  if (is_established()) {
    channel().RequestProbe();
    scheduler_.Now(*this);
  }
  return active_->liveness.OnRefused(now, on_every_rail);
}

}  // namespace holdfast
