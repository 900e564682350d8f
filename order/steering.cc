#include "order/steering.h"

#include <algorithm>
#include <utility>

#include "base/random.h"

namespace holdfast::order {
namespace {

// A program may have thousands of receives posted. Most polls look only at the earliest, and those
// that look at all take at most a fifth of the time.
constexpr size_t kMissesPerPoll = 16;
constexpr int kRestAfterFullPoll = 4;

constexpr uint64_t kBehindAll = UINT64_MAX;

bool Selects(const Selector& selector, const MessageInfo& message) {
  return (selector.source == kAnyPeer || selector.source == message.peer) &&
         ((selector.tag ^ message.tag) & ~selector.ignore) == 0;
}

// MPICH's begins at bit 31, which is 0 in all that is steered.
Tag CommunicatorOf(const Selector& selector) { return (selector.tag & ~selector.ignore) >> 32; }

Entry EntryFor(const Selector& selector, int flags) {
  flags |= Entry::kUsed | (selector.source == kAnyPeer ? Entry::kAnySource : 0) |
           ((selector.ignore & 1) != 0 ? Entry::kIgnoresTag : 0);
  return {.tag = MpiTagOf(selector.tag & ~selector.ignore),
          .communicator = static_cast<uint8_t>(Mix(CommunicatorOf(selector))),
          .flags = static_cast<uint8_t>(flags)};
}

}  // namespace

Steering::Steering(Endpoint& endpoint, std::unique_ptr<JournalWriter> journal, Order order,
                   Clock clock, Script::Say say)
    : endpoint_(endpoint),
      journal_(std::move(journal)),
      clock_(std::move(clock)),
      say_(std::move(say)),
      script_(journal_->process(), std::move(order),
              [this](const std::string& departure) {
                say_(departure);
                Write({.flags = Entry::kUsed | Entry::kDeparture});
              }),
      sources_(endpoint, script_.choices()) {}

bool Steering::IsProgramsOwn(const Selector& selector) const {
  return (selector.tag & ~selector.ignore & librarys_tag_bits_) == 0;
}

// The journal

size_t Steering::Write(const Entry& entry) {
  if (journal_failed_) return Ticket::kNoEntry;
  const Status added = journal_->Add(entry);
  if (added.ok()) return journal_->size() - 1;
  journal_failed_ = true;
  say_(Describe(journal_->process()) + " records no more: " + added.message());
  return Ticket::kNoEntry;
}

void Steering::Note(const Overtaking& overtaking) {
  if (!journal_->searching()) return;
  if (const Status added = journal_->Add(overtaking); !added.ok()) say_(added.message());
}

void Steering::NoteOvertaken(const Wait& wait, const Message& ahead) {
  if (wait.wish && wait.wish->choice && wait.skipped && wait.wish->match.source == ahead.source)
    Note({*wait.wish->choice, *wait.skipped, ahead});
}

void Steering::NoteHeldOvertaken(const Message& ahead) {
  for (const Overtaking& one : sources_.Held()) {
    if (one.held.source != ahead.source) Note({one.choice, one.held, ahead});
  }
}

Entry::Ticks Steering::Elapsed() {
  if (!journal_->searching()) return {};
  const Time now = clock_();
  if (!began_) began_ = now;
  return std::chrono::duration_cast<Entry::Ticks>(now - *began_);
}

void Steering::Finalize() {
  script_.Finalize();
  Write({.matched = Elapsed(), .flags = Entry::kUsed | Entry::kEnd});
}

// Receives

bool Steering::Begin(const Selector& selector, Ticket& ticket) {
  ticket = {};
  if (!IsProgramsOwn(selector)) return false;
  const bool wildcard = selector.source == kAnyPeer;
  const std::optional<PeerId> shown = ShownTo(selector, /*takes=*/true);
  ticket.watched = wildcard || steers_ || journal_->searching();
  if (!ticket.watched) return false;
  const Entry entry = EntryFor(selector, Entry::kTakes);
  if (wildcard || journal_->searching()) ticket.entry = Write(entry);
  if (!steers_) return false;

  next_wait_ = wildcard ? Wait{script_.Peek(entry.stream()), shown} : Wait();
  if (wildcard) script_.Advance(entry.stream());
  if (next_wait_.wish || next_wait_.shown || waiting() || sources_.any_late()) return true;
  if (!wildcard) ticket.number = sources_.Take(sources_.RankOf(selector.source)).number;
  return false;
}

void Steering::Defer(const Selector& selector, Ticket& ticket, Post post) {
  ticket.serial = ++serials_;
  deferred_.emplace(ticket.serial, Deferred{selector, &ticket, std::move(post), next_wait_});
  pending_.Add(selector, ticket.serial);
}

bool Steering::Withdraw(const Ticket& ticket) {
  const auto withdrawn = deferred_.extract(ticket.serial);
  if (withdrawn) pending_.Remove(withdrawn.mapped().selector, ticket.serial);
  return !withdrawn.empty();
}

void Steering::Poll() {
  if (deferred_.empty()) return;
  const Time began = clock_();
  const bool full = began >= next_full_poll_;
  size_t misses = 0;
  for (auto next = deferred_.begin();
       next != deferred_.end() && (full || misses < kMissesPerPoll);) {
    if (Release(next->first, next->second)) {
      next = deferred_.erase(next);
    } else {
      ++next;
      ++misses;
    }
  }
  if (misses <= kMissesPerPoll) return;
  const Time ended = clock_();
  next_full_poll_ = ended + kRestAfterFullPoll * (ended - began);
}

bool Steering::Release(uint64_t serial, Deferred& receive) {
  const Result<Found> chosen = Choose(receive.selector, receive.wait, serial);
  if (chosen.ok() && !*chosen) return false;
  pending_.Remove(receive.selector, serial);
  if (chosen.ok()) {
    receive.selector.source = (*chosen)->peer;
    const Message taken = sources_.Take(sources_.RankOf((*chosen)->peer));
    receive.ticket->number = taken.number;
    NoteOvertaken(receive.wait, taken);
  }
  receive.post(receive.selector);
  return true;
}

void Steering::End(const Ticket& ticket, const Completion& completion) {
  if (!ticket.watched) return;
  const StatusCode code = completion.status.code();
  const bool matched = code == StatusCode::kOk || code == StatusCode::kTruncated;
  const int32_t source = matched ? sources_.RankOf(completion.message.peer) : kCancelled;
  if (matched && steers_)
    NoteHeldOvertaken(ticket.number != 0 ? Message{source, ticket.number} : sources_.Take(source));
  if (ticket.entry == Ticket::kNoEntry) return;
  Entry& entry = (*journal_)[ticket.entry];
  if (matched && entry.is(Entry::kIgnoresTag)) entry.tag = MpiTagOf(completion.message.tag);
  entry.matched = Elapsed();
  entry.posted_meanwhile =
      static_cast<uint8_t>(std::min<size_t>(journal_->size() - ticket.entry - 1, UINT8_MAX));
  entry.source = source;
}

// Probes

std::optional<PeerId> Steering::ShownTo(const Selector& selector, bool takes) {
  std::optional<PeerId> source;
  std::erase_if(shown_, [&](const Shown& one) {
    if (!Selects(selector, one.message)) return false;
    source = source.value_or(one.message.peer);
    return takes;
  });
  return source;
}

uint8_t Steering::NumberOfCommunicator(const Selector& selector) {
  const auto number =
      static_cast<size_t>(std::ranges::find(probed_communicators_, CommunicatorOf(selector)) -
                          probed_communicators_.begin());
  if (number == probed_communicators_.size() && number < UINT8_MAX)
    probed_communicators_.push_back(CommunicatorOf(selector));
  return static_cast<uint8_t>(number);
}

Result<Steering::Found> Steering::Probe(const Selector& selector, bool claim) {
  const auto look = [&](const Selector& at) {
    return claim ? endpoint_.TryClaim(at) : endpoint_.Probe(at);
  };
  if (!IsProgramsOwn(selector)) return look(selector);
  const bool wildcard = selector.source == kAnyPeer;
  if (wildcard) NumberOfCommunicator(selector);
  for (const Shown& one : shown_) {
    if (wildcard && !claim && one.selector.tag == selector.tag &&
        one.selector.ignore == selector.ignore)
      return Found(one.message);
  }

  Selector narrowed = selector;
  Wait directed;
  Wait& wait = wildcard ? probe_wait_ : directed;
  if (steers_) {
    if (wildcard) wait.wish = script_.Peek({.probes = true});
    wait.shown = ShownTo(selector, /*takes=*/false);
    Result<Found> chosen = Choose(selector, wait, kBehindAll);
    if (!chosen.ok() || !*chosen) return chosen;
    narrowed.source = (*chosen)->peer;
  }
  Result<Found> found = look(narrowed);
  if (found.ok() && *found) OnProbed(selector, **found, claim, std::exchange(wait, {}));
  return found;
}

void Steering::OnProbed(const Selector& selector, const MessageInfo& message, bool claim,
                        const Wait& wait) {
  const bool wildcard = selector.source == kAnyPeer;
  Entry entry = EntryFor(selector, Entry::kProbe | (claim ? Entry::kTakes : 0));
  entry.source = sources_.RankOf(message.peer);
  entry.tag = MpiTagOf(message.tag);
  entry.matched = Elapsed();
  if (wildcard) entry.probed_communicator = NumberOfCommunicator(selector);
  if (entry.source != kUnmatched && (wildcard || (claim && journal_->searching()))) Write(entry);
  if (claim) ShownTo({message.peer, message.context, message.tag}, /*takes=*/true);
  if (wildcard && !claim) shown_.push_back({selector, message});
  if (!steers_) return;

  const Message met = claim ? sources_.Take(entry.source) : sources_.Next(entry.source);
  NoteOvertaken(wait, met);
  if (claim) NoteHeldOvertaken(met);
  if (wildcard) script_.Advance(entry.stream());
}

// Choosing

bool Steering::IsFree(const MessageInfo& message, uint64_t serial) {
  return !pending_.SelectsBefore(message, serial) &&
         !sources_.Holds(sources_.RankOf(message.peer), clock_(),
                         [this](const Overtaking& begun) { Note(begun); });
}

Steering::Found Steering::FindFrom(PeerId peer, Selector selector, uint64_t serial) {
  selector.source = peer;
  const Result<Found> found = endpoint_.Probe(selector);
  return found.ok() && *found && IsFree(**found, serial) ? *found : std::nullopt;
}

Steering::Found Steering::FindWished(const Selector& selector, const Wish& wish, uint64_t serial) {
  // All of a process's probes are one stream, whatever they select.
  const bool exact = wish.recorded && wish.stream.probes;
  if (exact && NumberOfCommunicator(selector) != wish.match.communicator) return std::nullopt;
  for (const PeerId peer : sources_.Peers(clock_())) {
    if (sources_.RankOf(peer) != wish.match.source) continue;
    const Found message = FindFrom(peer, selector, serial);
    if (message && (!exact || MpiTagOf(message->tag) == wish.match.tag)) return message;
  }
  return std::nullopt;
}

Result<Steering::Found> Steering::Choose(const Selector& selector, Wait& wait, uint64_t serial) {
  Result<Found> earliest = endpoint_.Probe(selector);
  if (!earliest.ok() || !*earliest) return earliest;
  if (selector.source != kAnyPeer) return IsFree(**earliest, serial) ? earliest : Found();

  if (wait.wish && wait.wish->recorded && !script_.follows_record()) wait = {.shown = wait.shown};
  if (wait.shown && !(wait.wish && wait.wish->recorded)) {
    if (const Found again = FindFrom(*wait.shown, selector, serial)) return again;
  }

  Found usual = IsFree(**earliest, serial) ? *earliest : Found();
  for (const PeerId peer : sources_.Peers(clock_())) {
    if (usual) break;
    if (peer != (*earliest)->peer) usual = FindFrom(peer, selector, serial);
  }
  if (!usual || !wait.wish) return usual;

  const Wish& wish = *wait.wish;
  if (const int32_t source = sources_.RankOf(usual->peer);
      source != wish.match.source && !wait.skipped)
    wait.skipped = sources_.Next(source);
  if (const Found wished = FindWished(selector, wish, serial)) return wished;
  if (!wait.ends) wait.ends = clock_() + wish.patience;
  if (clock_() < *wait.ends) return Found();
  if (wish.recorded) script_.GiveUp(wish);
  return usual;
}

}  // namespace holdfast::order
