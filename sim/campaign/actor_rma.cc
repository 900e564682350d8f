// An actor's one-sided steps. Keys reach it by the ledger, and not by messages.

#include <algorithm>
#include <vector>

#include "sim/campaign/actor.h"
#include "sim/campaign/content.h"

namespace holdfast::sim {

RmaOperation& Actor::EnterRma(const Step& step, const Addressee& peer) {
  RmaOperation& rma = Enter(stage_.ledger.rma_operations, peer);
  rma.verb = step.verb;
  rma.fence = fences_[peer.id];
  rma.fence_by_any_name = fences_by_host_[peer.host];
  return rma;
}

void Actor::Transfer(const Step& step, const Addressee& peer) {
  const bool puts = step.verb == Verb::kPut;
  RmaOperation& rma = EnterRma(step, peer);
  rma.size = step.size;
  rma.flawed = step.flaw != Step::kSound;
  rma.announces = puts && step.bare == 0;
  RmaOracle::Prepare(rma);
  const bool allowed = step.flaw != Step::kForbidden;
  rma.region = *stage_.domains[peer.host].Register(
      rma.memory.data(), rma.memory.size(),
      {.readable = puts != allowed, .writable = puts == allowed});
  const Remote remote{
      peer.id, step.flaw == Step::kWrongKey ? RegionKey{} : rma.region->key(),
      step.flaw == Step::kOutOfBounds ? 2 * RmaOracle::kMargin + 1 : RmaOracle::kMargin};
  const bool requested = step.form == Step::kRequested;
  Operation* self = &rma;
  if (puts) {
    const auto parts = Scatter<const std::byte>(rma.buffer, step.parts);
    const PutOptions options{rma.announces ? std::optional(rma.serial) : std::nullopt,
                             step.form >= Step::kCopied && step.size <= kMaxShortMessage};
    return requested ? Track(rma, endpoint_.StartPut(remote, std::span(parts), options))
                     : Track(rma, endpoint_.PostPut(remote, std::span(parts), options, self));
  }
  const auto parts = Scatter<std::byte>(rma.buffer, step.parts);
  requested ? Track(rma, endpoint_.StartGet(remote, std::span(parts)))
            : Track(rma, endpoint_.PostGet(remote, std::span(parts), self));
}

void Actor::Add(const Step& step, const Addressee& peer) {
  Tallies& tallies = stage_.ledger.tallies[peer.host];
  if (!tallies.region)
    tallies.region = *stage_.domains[peer.host].Register(tallies.counts.data(), kMaxAtomicBytes);
  const std::vector<uint64_t> ones(
      std::clamp<size_t>(step.size / sizeof(uint64_t), 1, tallies.counts.size()), 1);
  RmaOperation& rma = EnterRma(step, peer);
  rma.size = ones.size() * sizeof(uint64_t);
  RmaOracle::Prepare(rma);
  const Remote remote{peer.id, tallies.region->key()};
  const auto parts = Scatter<std::byte>(rma.buffer, step.parts);
  const Atomic atomic{.operands = ones, .results = std::span(parts)};
  step.form == Step::kRequested
      ? Track(rma, endpoint_.StartApply(remote, atomic))
      : Track(rma, endpoint_.PostApply(remote, atomic, static_cast<Operation*>(&rma)));
}

void Actor::Order(const Step& step, const Addressee& peer) {
  const uint64_t next_serial = stage_.ledger.rma_operations.size() + 1;
  if (step.verb == Verb::kFence) {
    if (endpoint_.Fence(peer.id).ok()) fences_[peer.id] = fences_by_host_[peer.host] = next_serial;
    return;
  }
  RmaOperation& flush = EnterRma(step, peer);
  flush.fence = next_serial;
  Track(flush, endpoint_.StartFlush(peer.id));
}

void Actor::Deregister(const Step& step) {
  uint64_t skip = step.which;
  for (auto rma = stage_.ledger.rma_operations.rbegin(); rma != stage_.ledger.rma_operations.rend();
       ++rma) {
    if (!rma->region || rma->peer.host != life_.host || skip-- > 0) continue;
    rma->region.reset();
    return RmaOracle::OnDeregistered(*rma);
  }
}

}  // namespace holdfast::sim
