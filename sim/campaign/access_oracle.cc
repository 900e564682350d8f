#include "sim/campaign/access_oracle.h"

#include <algorithm>
#include <cstring>
#include <map>
#include <set>

#include "absl/strings/str_cat.h"
#include "sim/campaign/content.h"

namespace holdfast::sim {

namespace {

using State = Operation::State;

std::span<const std::byte> Covered(const Access& access) {
  return std::span(access.memory).subspan(AccessOracle::kMargin, access.size);
}

bool HasContent(const Access& access, std::span<const std::byte> bytes) {
  const Buffer expected = ContentOf(access.serial, access.size);
  return std::equal(expected.begin(), expected.end(), bytes.begin());
}

void Scribble(Access& access) { std::fill(access.memory.begin(), access.memory.end(), kTakenBack); }

bool HadNoEffect(const Access& access) {
  return access.flawed || access.state == State::kRefused || !access.may_have_effect;
}

}  // namespace

void AccessOracle::Require(bool holds, const char* promise, const Access& access,
                           const char* detail) {
  if (!holds)
    oracle_.Require(false, promise,
                    absl::StrCat("access ", access.serial, " (", access.size, " bytes, by host ",
                                 access.life->host, ") ", detail));
}

void AccessOracle::Prepare(Access& access) {
  const Buffer content = ContentOf(access.serial, access.size);
  access.buffer = access.verb == Verb::kPut ? content : Buffer(access.size, kUntouched);
  if (access.verb == Verb::kAdd) return;
  access.memory.assign(access.size + 2 * kMargin, kUntouched);
  if (access.verb == Verb::kGet)
    std::copy(content.begin(), content.end(), access.memory.begin() + kMargin);
}

void AccessOracle::OnDeregistered(Access& access) {
  access.revoked = true;
  Scribble(access);
}

void AccessOracle::OnCompleted(Access& access, const Completion& completion) {
  Require(access.state == State::kOutstanding, "exactly once", access, "completed twice");
  access.succeeded = completion.status.ok();
  access.may_have_effect = access.succeeded || completion.may_have_arrived;
  if (!access.succeeded) {
    CheckFailure(access, completion.status);
    if (access.verb == Verb::kGet)
      Require(RightOrUntouched(ContentOf(access.serial, access.size), access.buffer), "buffers",
              access, "failed, and left wrong bytes");
    return TakeBack(access, State::kCompleted);
  }
  Require(!access.flawed, "protection", access, "should have been denied");
  CheckFollowed(access);
  if (access.verb == Verb::kGet)
    Require(HasContent(access, access.buffer), "content", access, "got other bytes");
  if (access.verb == Verb::kAdd)
    std::memcpy(&access.ticket, access.buffer.data(), sizeof access.ticket);
  if (access.verb == Verb::kPut && !access.revoked) {
    Require(HasContent(access, Covered(access)), "content", access,
            "completed without its bytes in place");
    CheckMemory(access);
    Scribble(access);
  }
  TakeBack(access, State::kCompleted);
}

void AccessOracle::CheckFailure(const Access& access, const Status& status) {
  if (access.verb == Verb::kFlush && status.code() != StatusCode::kClosed) {
    const auto may_fail = [&](const Access& other) {
      return other.life == access.life && other.verb != Verb::kFlush && !other.succeeded;
    };
    Require(std::any_of(ledger_.accesses.begin(), ledger_.accesses.end(), may_fail), "false alarm",
            access, "is a flush that failed for nothing");
  } else if (status.code() == StatusCode::kDenied || status.code() == StatusCode::kCancelled) {
    Require(status.code() == StatusCode::kDenied ? access.flawed || access.revoked
                                                 : access.cancelled && !access.may_have_effect,
            "false alarm", access, "was denied or cancelled wrongly");
  } else {
    oracle_.CheckCause(access, access.peer, status);
  }
}

bool AccessOracle::Settled(const Access& access) const {
  if (access.state != State::kOutstanding || access.verb == Verb::kFlush || access.flawed ||
      access.revoked || access.cancelled || oracle_.Troubled(*access.life, access.peer) ||
      (access.announces && oracle_.queues_may_fill()))
    return true;
  if (access.verb == Verb::kAdd) return !AllAre(access.buffer, kUntouched);
  return HasContent(access, access.verb == Verb::kPut ? Covered(access) : access.buffer);
}

void AccessOracle::CheckFollowed(const Access& later) {
  while (ledger_.accesses[first_outstanding_].state != State::kOutstanding) ++first_outstanding_;
  for (size_t index = first_outstanding_; index + 1 < later.fence; ++index) {
    const Access& earlier = ledger_.accesses[index];
    if (earlier.life != later.life ||
        (later.peer.id != kAnyPeer && later.peer.id != earlier.peer.id))
      continue;
    Require(Settled(earlier), "order", earlier,
            "was passed by a flush, or by what followed a fence");
  }
}

void AccessOracle::OnAnnounced(size_t host, const Completion& event) {
  Access& put = ledger_.accesses.at(event.message.immediate.value() - 1);
  Require(put.announces && put.peer.host == host && ++put.announcements == 1 &&
              event.message.size == put.size && event.offset == kMargin,
          "exactly once", put, "was announced wrongly, or twice");
  Require(put.succeeded || put.revoked || HasContent(put, Covered(put)), "order", put,
          "was announced before it was in place");
}

void AccessOracle::CheckMemory(const Access& put) {
  const std::span<const std::byte> memory = put.memory;
  Require(AllAre(memory.first(kMargin), kUntouched) && AllAre(memory.last(kMargin), kUntouched),
          "protection", put, "wrote outside its range");
  Require(HadNoEffect(put) ? AllAre(memory, kUntouched)
                           : RightOrUntouched(ContentOf(put.serial, put.size), Covered(put)),
          "content", put, "wrote what it should not have");
}

void AccessOracle::CheckTallies(size_t host, const Tallies& tallies) {
  std::vector<uint64_t> least(tallies.counts.size());
  std::vector<uint64_t> most = least;
  std::set<uint64_t> tickets;
  std::map<std::pair<const Life*, PeerId>, uint64_t> next_ticket;
  for (const Access& add : ledger_.accesses) {
    if (add.verb != Verb::kAdd || add.peer.host != host || HadNoEffect(add)) continue;
    for (size_t i = 0; i < add.size / sizeof(uint64_t); ++i) {
      least[i] += add.succeeded ? 1 : 0;
      ++most[i];
    }
    if (!add.succeeded) continue;
    Require(tickets.insert(add.ticket).second && add.ticket < tallies.counts[0], "exactly once",
            add, "drew a ticket that was not its own");
    Require(std::exchange(next_ticket[{add.life, add.peer.id}], add.ticket + 1) <= add.ticket,
            "order", add, "overtook an earlier atomic");
  }
  for (size_t i = 0; i < least.size(); ++i) {
    oracle_.Require(least[i] <= tallies.counts[i] && tallies.counts[i] <= most[i], "exactly once",
                    "an addition was lost or repeated");
  }
}

void AccessOracle::CheckAll() {
  for (const Access& access : ledger_.accesses) {
    Require(AllAre(access.buffer, kTakenBack), "buffers", access,
            "had its buffer written to after it ended");
    if (access.verb != Verb::kPut) continue;
    Require(!access.succeeded || !access.announces || access.announcements == 1, "exactly once",
            access, "was never announced");
    if (access.succeeded || access.revoked) {
      Require(AllAre(access.memory, kTakenBack), "buffers", access,
              "wrote after it had ended, or after deregistration");
    } else {
      CheckMemory(access);
    }
  }
  for (const auto& [host, tallies] : ledger_.tallies) CheckTallies(host, tallies);
}

}  // namespace holdfast::sim
