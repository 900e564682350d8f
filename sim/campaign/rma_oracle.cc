#include "sim/campaign/rma_oracle.h"

#include <algorithm>
#include <cstring>
#include <map>
#include <set>

#include "absl/strings/str_cat.h"
#include "sim/campaign/content.h"

namespace holdfast::sim {

namespace {

using State = Operation::State;

std::span<const std::byte> Covered(const RmaOperation& rma) {
  return std::span(rma.memory).subspan(RmaOracle::kMargin, rma.size);
}

bool HasContent(const RmaOperation& rma, std::span<const std::byte> bytes) {
  const Buffer expected = ContentOf(rma.serial, rma.size);
  return std::equal(expected.begin(), expected.end(), bytes.begin());
}

void Scribble(RmaOperation& rma) { std::fill(rma.memory.begin(), rma.memory.end(), kTakenBack); }

bool HadNoEffect(const RmaOperation& rma) {
  return rma.flawed || rma.state == State::kRefused || !rma.may_have_effect;
}

}  // namespace

void RmaOracle::Require(bool holds, const char* promise, const RmaOperation& rma,
                        const char* detail) {
  if (!holds)
    oracle_.Require(false, promise,
                    absl::StrCat("access ", rma.serial, " (", rma.size, " bytes, by host ",
                                 rma.life->host, ") ", detail));
}

void RmaOracle::Prepare(RmaOperation& rma) {
  const Buffer content = ContentOf(rma.serial, rma.size);
  rma.buffer = rma.verb == Verb::kPut ? content : Buffer(rma.size, kUntouched);
  if (rma.verb == Verb::kAdd) return;
  rma.memory.assign(rma.size + 2 * kMargin, kUntouched);
  if (rma.verb == Verb::kGet)
    std::copy(content.begin(), content.end(), rma.memory.begin() + kMargin);
}

void RmaOracle::OnDeregistered(RmaOperation& rma) {
  rma.revoked = true;
  Scribble(rma);
}

void RmaOracle::OnCompleted(RmaOperation& rma, const Completion& completion) {
  Require(rma.state == State::kOutstanding, "exactly once", rma, "completed twice");
  rma.succeeded = completion.status.ok();
  rma.may_have_effect = rma.succeeded || completion.may_have_arrived;
  if (!rma.succeeded) {
    CheckFailure(rma, completion.status);
    if (rma.verb == Verb::kGet)
      Require(RightOrUntouched(ContentOf(rma.serial, rma.size), rma.buffer), "buffers", rma,
              "failed, and left wrong bytes");
    return TakeBack(rma, State::kCompleted);
  }
  Require(!rma.flawed, "protection", rma, "should have been denied");
  CheckFollowed(rma);
  if (rma.verb == Verb::kGet)
    Require(HasContent(rma, rma.buffer), "content", rma, "got other bytes");
  if (rma.verb == Verb::kAdd) std::memcpy(&rma.ticket, rma.buffer.data(), sizeof rma.ticket);
  if (rma.verb == Verb::kPut && !rma.revoked) {
    Require(HasContent(rma, Covered(rma)), "content", rma, "completed without its bytes in place");
    CheckMemory(rma);
    Scribble(rma);
  }
  TakeBack(rma, State::kCompleted);
}

bool RmaOracle::MayFollowADenial(const RmaOperation& rma) const {
  return std::ranges::any_of(ledger_.rma_operations, [&](const RmaOperation& earlier) {
    return earlier.serial < rma.fence_by_any_name && earlier.life == rma.life &&
           earlier.peer.host == rma.peer.host && (earlier.flawed || earlier.revoked);
  });
}

void RmaOracle::CheckFailure(const RmaOperation& rma, const Status& status) {
  if (rma.verb == Verb::kFlush && status.code() != StatusCode::kClosed) {
    const auto may_fail = [&](const RmaOperation& other) {
      return other.life == rma.life && other.verb != Verb::kFlush && !other.succeeded;
    };
    Require(std::any_of(ledger_.rma_operations.begin(), ledger_.rma_operations.end(), may_fail),
            "false alarm", rma, "is a flush that failed for nothing");
  } else if (status.code() == StatusCode::kDenied || status.code() == StatusCode::kCancelled) {
    Require(status.code() == StatusCode::kDenied
                ? rma.flawed || rma.revoked
                : (rma.cancelled || MayFollowADenial(rma)) && !rma.may_have_effect,
            "false alarm", rma, "was denied or cancelled wrongly");
  } else {
    oracle_.CheckCause(rma, rma.peer, status);
  }
}

bool RmaOracle::Settled(const RmaOperation& rma) const {
  if (rma.state != State::kOutstanding || rma.verb == Verb::kFlush || rma.flawed || rma.revoked ||
      rma.cancelled || MayFollowADenial(rma) || oracle_.Troubled(*rma.life, rma.peer) ||
      (rma.announces && oracle_.queues_may_fill()))
    return true;
  if (rma.verb == Verb::kAdd) return !AllAre(rma.buffer, kUntouched);
  return HasContent(rma, rma.verb == Verb::kPut ? Covered(rma) : rma.buffer);
}

void RmaOracle::CheckFollowed(const RmaOperation& later) {
  while (ledger_.rma_operations[first_outstanding_].state != State::kOutstanding)
    ++first_outstanding_;
  for (size_t index = first_outstanding_; index + 1 < later.fence; ++index) {
    const RmaOperation& earlier = ledger_.rma_operations[index];
    if (earlier.life != later.life ||
        (later.peer.id != kAnyPeer && later.peer.id != earlier.peer.id))
      continue;
    Require(Settled(earlier), "order", earlier,
            "was passed by a flush, or by what followed a fence");
  }
}

void RmaOracle::OnAnnounced(size_t host, const Completion& event) {
  RmaOperation& put = ledger_.rma_operations.at(event.message.immediate.value() - 1);
  Require(put.announces && put.peer.host == host && ++put.announcements == 1 &&
              event.message.size == put.size && event.offset == kMargin,
          "exactly once", put, "was announced wrongly, or twice");
  Require(put.succeeded || put.revoked || HasContent(put, Covered(put)), "order", put,
          "was announced before it was in place");
}

void RmaOracle::CheckMemory(const RmaOperation& put) {
  const std::span<const std::byte> memory = put.memory;
  Require(AllAre(memory.first(kMargin), kUntouched) && AllAre(memory.last(kMargin), kUntouched),
          "protection", put, "wrote outside its range");
  Require(HadNoEffect(put) ? AllAre(memory, kUntouched)
                           : RightOrUntouched(ContentOf(put.serial, put.size), Covered(put)),
          "content", put, "wrote what it should not have");
}

void RmaOracle::CheckTallies(size_t host, const Tallies& tallies) {
  std::vector<uint64_t> least(tallies.counts.size());
  std::vector<uint64_t> most = least;
  std::set<uint64_t> tickets;
  std::map<std::pair<const Life*, PeerId>, uint64_t> next_ticket;
  for (const RmaOperation& add : ledger_.rma_operations) {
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

void RmaOracle::CheckAll() {
  for (const RmaOperation& rma : ledger_.rma_operations) {
    Require(AllAre(rma.buffer, kTakenBack), "buffers", rma,
            "had its buffer written to after it ended");
    if (rma.verb != Verb::kPut) continue;
    Require(!rma.succeeded || !rma.announces || rma.announcements == 1, "exactly once", rma,
            "was never announced");
    if (rma.succeeded || rma.revoked) {
      Require(AllAre(rma.memory, kTakenBack), "buffers", rma,
              "wrote after it had ended, or after deregistration");
    } else {
      CheckMemory(rma);
    }
  }
  for (const auto& [host, tallies] : ledger_.tallies) CheckTallies(host, tallies);
}

}  // namespace holdfast::sim
