#include "order/search.h"

#include <algorithm>
#include <chrono>
#include <span>
#include <utility>

#include "order/shrink.h"

namespace holdfast::order {
namespace {

using namespace std::chrono_literals;  // NOLINT(google-build-using-namespace)

constexpr size_t kLookAhead = 256;  // Messages, for the rivals of one.
constexpr size_t kMostStarts = 8;
constexpr size_t kMostInherited = 32;
constexpr uint64_t kMostLate = 4;
constexpr double kChanceOfOthers = 0.25;
// What a process may spend in waiting, beside twice the time that it took without.
constexpr Duration kSpareTime = 1500ms;
// Added to each wait, for a busy host and for the choices of other ranks. Up to eight times this.
constexpr Duration kLeastSlack = 30ms;

// A message that a process took, with the receive or probe that first met it.
struct Taken {
  Entry entry;
  uint64_t wildcard = 0;  // The entry's number in its stream, if it is one.
  Message message;
  size_t index = 0;  // Of the entry.
};

std::vector<Taken> MessagesOf(const Journal& journal) {
  std::vector<Taken> all;
  std::map<Stream, uint64_t> wildcards;
  std::map<int32_t, uint64_t> counts;
  std::set<int32_t> shown;  // The sources whose next message a probe has met.
  for (size_t index = 0; index < journal.entries.size(); ++index) {
    const Entry& entry = journal.entries[index];
    const uint64_t wildcard = entry.is(Entry::kAnySource) ? ++wildcards[entry.stream()] : 0;
    if (entry.source < 0) continue;
    if (shown.insert(entry.source).second)
      all.push_back({entry, wildcard, {entry.source, counts[entry.source] + 1}, index});
    if (!entry.is(Entry::kTakes)) continue;
    ++counts[entry.source];
    shown.erase(entry.source);
  }
  return all;
}

Duration Between(const Taken& one, const Taken& other) {
  return std::max<Duration>(Duration(other.entry.matched) - Duration(one.entry.matched), 0s);
}

// Draws choices for one process.
class Chooser {
 public:
  Chooser(const Process& process, const Journal& journal, Random& random, Duration slack)
      : process_(process), messages_(MessagesOf(journal)), random_(random), slack_(slack) {
    for (const Entry& entry : journal.entries) span_ = std::max<Duration>(span_, entry.matched);
  }

  // Each holds a message back until some of its rivals, or all, would have come.
  // A message that has none may still race with a test, a probe or a cancel: it is among `others`.
  void AddDelays(std::vector<Choice>& likely, std::vector<Choice>& others) {
    for (size_t at = 0; at < messages_.size(); ++at) {
      const std::vector<const Taken*> rivals = RivalsOf(at);
      // A wildcard's rival may be a message that the program never took, or that came much later.
      std::vector<Choice>& delays = rivals.empty() && messages_[at].wildcard == 0 ? others : likely;
      const Duration gap =
          rivals.empty()
              ? std::min<Duration>(span_, kSpareTime) / 2 + slack_
              : Between(messages_[at], random_.Chance(0.5) ? *rivals.back()
                                                           : *rivals[random_.Below(rivals.size())]);
      const Message& message = messages_[at].message;
      delays.push_back(
          {Choice::Kind::kLate, process_, message.source, message.number, {}, Patience(gap)});
    }
  }

  // As many wildcards as time allows take another source than they would have.
  std::vector<Choice> Shuffle(double boldness) {
    const Duration budget = kSpareTime + 2 * span_;
    Duration cost = 1ns;
    for (const Choice& choice : Shuffled(boldness)) cost += choice.patience;
    return Shuffled(boldness * std::min(1.0, std::chrono::duration<double>(budget) / cost));
  }

 private:
  Duration Patience(Duration gap) const {
    return std::chrono::ceil<std::chrono::milliseconds>(2 * gap + slack_);
  }

  // The messages of other sources that the program could have met first.
  std::vector<const Taken*> RivalsOf(size_t at) const {
    const Taken& taken = messages_[at];
    std::vector<const Taken*> rivals;
    const size_t end = std::min(at + kLookAhead, messages_.size());
    for (size_t other = at - std::min(at, kLookAhead); other < end; ++other) {
      const Taken& rival = messages_[other];
      if (rival.message.source == taken.message.source) continue;
      const auto& [early, late] = std::minmax(at, other);
      // As for MPI_Waitany.
      const bool side_by_side =
          messages_[late].index - messages_[early].index <= messages_[early].entry.posted_meanwhile;
      if ((side_by_side && rival.entry.matched >= taken.entry.matched) ||
          (other > at && taken.wildcard != 0 && taken.entry.Accepts(rival.entry)))
        rivals.push_back(&rival);
    }
    return rivals;
  }

  // Plays the receives against the messages in their old order of arrival.
  std::vector<Choice> Shuffled(double chance) {
    std::vector<Choice> choices;
    std::vector<bool> gone(messages_.size());
    for (size_t at = 0; at < messages_.size(); ++at) {
      const Taken& receive = messages_[at];
      std::vector<size_t> fronts;  // The next message of each source that it could take.
      const size_t end = std::min(at + kLookAhead, messages_.size());
      for (size_t next = at - std::min(at, kLookAhead); next < end; ++next) {
        const int32_t source = messages_[next].message.source;
        if (!gone[next] && receive.entry.Accepts(messages_[next].entry) &&
            (receive.wildcard != 0 || source == receive.message.source) &&
            std::ranges::none_of(
                fronts, [&](size_t front) { return messages_[front].message.source == source; }))
          fronts.push_back(next);
      }
      if (fronts.empty()) continue;
      const bool unusual = fronts.size() > 1 && random_.Chance(chance);
      const size_t chosen = fronts[unusual ? 1 + random_.Below(fronts.size() - 1) : 0];
      gone[chosen] = true;
      if (unusual)
        choices.push_back({Choice::Kind::kFirst, process_, messages_[chosen].message.source,
                           receive.wildcard, receive.entry.stream(),
                           Patience(Between(messages_[fronts[0]], messages_[chosen]))});
    }
    return choices;
  }

  Process process_;
  std::vector<Taken> messages_;
  Random& random_;
  Duration slack_;
  Duration span_{};
};

// Equal for runs in which each process made the same kinds of receive.
uint64_t PathOf(const Journals& journals) {
  uint64_t path = 0;
  for (const auto& [process, journal] : journals) {
    std::set<std::pair<uint8_t, int32_t>> kinds;
    for (const Entry& entry : journal.entries) kinds.emplace(entry.flags, entry.tag);
    for (const auto& [flags, tag] : kinds) path = Mix(Mix(path, process.rank), Mix(flags, tag));
  }
  return path;
}

}  // namespace

Search::Search(uint64_t seed, Journals plain) : random_(seed), paths_{PathOf(plain)} {
  starts_.push_back({{}, std::move(plain)});
}

std::vector<Choice> Search::Draw() {
  const Start& start = starts_[random_.Chance(0.5) ? 0 : random_.Below(starts_.size())];
  const Duration slack = kLeastSlack * (1 << random_.Below(4));
  const bool shuffles = draws_++ % 2 == 0;
  const double boldness = random_.Chance(0.5) ? 0.9 : 0.5;

  std::vector<Choice> choices = start.choices;
  std::vector<Choice> delays;
  std::vector<Choice> other_delays;
  for (const auto& [process, journal] : start.journals) {
    Chooser chooser(process, journal, random_, slack);
    std::ranges::copy(shuffles ? chooser.Shuffle(boldness) : std::vector<Choice>(),
                      std::back_inserter(choices));
    chooser.AddDelays(delays, other_delays);
  }
  if (choices.size() > start.choices.size()) return choices;
  if (delays.empty() || (!other_delays.empty() && random_.Chance(kChanceOfOthers)))
    delays = std::move(other_delays);
  for (uint64_t left = 1 + random_.Below(kMostLate); left > 0 && !delays.empty(); --left) {
    std::swap(delays[random_.Below(delays.size())], delays.back());
    choices.push_back(delays.back());
    delays.pop_back();
  }
  return choices;
}

void Search::Learn(const std::vector<Choice>& choices, Journals journals) {
  std::vector<Choice> felt;
  for (const Effect& effect : EffectsOf(choices, journals)) felt.push_back(effect.choice);
  if (felt.size() > kMostInherited || !paths_.insert(PathOf(journals)).second) return;
  if (starts_.size() == kMostStarts) starts_.erase(starts_.begin() + 1);
  starts_.push_back({std::move(felt), std::move(journals)});
}

}  // namespace holdfast::order
