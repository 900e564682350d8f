// An actor's one-sided steps. Keys reach it by the ledger, and not by messages.

#include <algorithm>
#include <vector>

#include "sim/campaign/actor.h"
#include "sim/campaign/content.h"

namespace holdfast::sim {

Access& Actor::EnterAccess(const Step& step, const Addressee& peer) {
  Access& access = Enter(stage_.ledger.accesses, peer);
  access.verb = step.verb;
  access.fence = fences_[peer.id];
  return access;
}

void Actor::Transfer(const Step& step, const Addressee& peer) {
  const bool puts = step.verb == Verb::kPut;
  Access& access = EnterAccess(step, peer);
  access.size = step.size;
  access.flawed = step.flaw != Step::kSound;
  access.announces = puts && step.bare == 0;
  AccessOracle::Prepare(access);
  const bool allowed = step.flaw != Step::kForbidden;
  access.region = *stage_.domains[peer.host].Register(
      access.memory.data(), access.memory.size(),
      {.readable = puts != allowed, .writable = puts == allowed});
  const Remote remote{
      peer.id, step.flaw == Step::kWrongKey ? RegionKey{} : access.region->key(),
      step.flaw == Step::kOutOfBounds ? 2 * AccessOracle::kMargin + 1 : AccessOracle::kMargin};
  const bool requested = step.form == Step::kRequested;
  Operation* self = &access;
  if (puts) {
    const auto parts = Scatter<const std::byte>(access.buffer, step.parts);
    const PutOptions options{access.announces ? std::optional(access.serial) : std::nullopt,
                             step.form >= Step::kCopied && step.size <= kMaxShortMessage};
    return requested ? Track(access, endpoint_.StartPut(remote, std::span(parts), options))
                     : Track(access, endpoint_.PostPut(remote, std::span(parts), options, self));
  }
  const auto parts = Scatter<std::byte>(access.buffer, step.parts);
  requested ? Track(access, endpoint_.StartGet(remote, std::span(parts)))
            : Track(access, endpoint_.PostGet(remote, std::span(parts), self));
}

void Actor::Add(const Step& step, const Addressee& peer) {
  Tallies& tallies = stage_.ledger.tallies[peer.host];
  if (!tallies.region)
    tallies.region = *stage_.domains[peer.host].Register(tallies.counts.data(), kMaxAtomicBytes);
  const std::vector<uint64_t> ones(
      std::clamp<size_t>(step.size / sizeof(uint64_t), 1, tallies.counts.size()), 1);
  Access& access = EnterAccess(step, peer);
  access.size = ones.size() * sizeof(uint64_t);
  AccessOracle::Prepare(access);
  const Remote remote{peer.id, tallies.region->key()};
  const auto parts = Scatter<std::byte>(access.buffer, step.parts);
  const Atomic atomic{.operands = ones, .results = std::span(parts)};
  step.form == Step::kRequested
      ? Track(access, endpoint_.StartApply(remote, atomic))
      : Track(access, endpoint_.PostApply(remote, atomic, static_cast<Operation*>(&access)));
}

void Actor::Order(const Step& step, const Addressee& peer) {
  const uint64_t next_serial = stage_.ledger.accesses.size() + 1;
  if (step.verb == Verb::kFence) {
    if (endpoint_.Fence(peer.id).ok()) fences_[peer.id] = next_serial;
    return;
  }
  Access& flush = EnterAccess(step, peer);
  flush.fence = next_serial;
  Track(flush, endpoint_.StartFlush(peer.id));
}

void Actor::Deregister(const Step& step) {
  uint64_t skip = step.which;
  for (auto access = stage_.ledger.accesses.rbegin(); access != stage_.ledger.accesses.rend();
       ++access) {
    if (!access->region || access->peer.host != life_.host || skip-- > 0) continue;
    access->region.reset();
    return AccessOracle::OnDeregistered(*access);
  }
}

}  // namespace holdfast::sim
