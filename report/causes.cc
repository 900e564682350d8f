#include "report/causes.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>
#include <vector>

namespace holdfast::report {

namespace {

constexpr uint64_t kEpisodePackets = 20;
constexpr uint64_t kBulkPacket = 500;  // Bytes, on average.
constexpr double kOutagePackets = 8;
constexpr uint64_t kOutageStallUs = 15'000;
// Traffic is off a dead route well before this.
constexpr uint64_t kRoutedOutageStallUs = 100'000;
constexpr uint64_t kManyTries = 10;
// Fewer losses than this show no pattern.
constexpr double kTellingLosses = 8;

double Real(uint64_t count) { return static_cast<double>(count); }
double Ratio(double part, double whole) { return whole > 0 ? part / whole : 0; }

bool IsBulk(const Path& path) { return path.sender.sent_bytes > kBulkPacket * path.sender.sent; }

// Sums over the paths into an interface, or out of it.
struct Traffic {
  double sent = 0;
  double arrived = 0;
  double missing = 0;
  double gaps = 0;
  // The same, of those that carry mostly small packets.
  double small_packets = 0;
  double small_missing = 0;
};

Traffic Sum(const Network& network, const std::vector<size_t>& indexes) {
  Traffic traffic;
  for (const size_t index : indexes) {
    const Path& path = network.paths[index];
    traffic.sent += Real(path.sender.sent);
    traffic.arrived += Real(path.receiver.received);
    traffic.missing += Real(path.receiver.missing);
    traffic.gaps += Real(path.receiver.gaps);
    if (IsBulk(path)) continue;
    traffic.small_packets += path.packets();
    traffic.small_missing += Real(path.receiver.missing);
  }
  return traffic;
}

// Whether some stretch of the job had enough loss to be judged by itself.
bool HadEpisode(const Nic& nic) {
  return std::ranges::any_of(nic.files, [](const Statistics::Interface* file) {
    return std::ranges::adjacent_find(file->history, [](const auto& before, const auto& after) {
             const double missing = Real(after.missing) - Real(before.missing);
             return missing >= kEpisodePackets &&
                    missing >= kEpisodeLoss * (Real(after.received) - Real(before.received));
           }) != file->history.end();
  });
}

// What a path's own losses look like.
enum class Pattern {
  kBadLink,    // Single packets, in calm rounds too.
  kSingles,    // The same, with too few calm rounds to tell.
  kCalmRuns,   // A link that fails in bursts, or a queue that one burst fills.
  kUnderLoad,  // Single packets, but hardly any in calm rounds.
  kFullQueue,
};

Pattern PatternOf(const Path& path) {
  const LinkCounters& sent = path.sender;
  const LinkCounters& got = path.receiver;
  const double missing = Real(got.missing) - Real(got.outage_missing);
  const double rate = Ratio(missing, path.packets());
  const double expected_when_calm = rate * Real(sent.calm_delivered + sent.calm_lost);
  const bool lost_when_calm = Real(sent.calm_lost) >= expected_when_calm / 3;
  // A loss often ends a calm spell before it is counted, so a bad link shows only about half of
  // these. This is too few even for that, by more than chance.
  const double half = expected_when_calm / 2;
  const bool spared_when_calm =
      IsBulk(path) && !lost_when_calm && Real(sent.calm_lost) < half - 2 * std::sqrt(half);
  const bool proven =
      lost_when_calm && std::min(Real(sent.calm_lost), Real(got.gaps)) >= 2 * kTellingLosses;
  // By chance alone, this many of the lost would have both their neighbours.
  const double chance_singles = (1 - rate) * (1 - rate) * missing;
  const double singles = Real(got.singles);
  if (missing - singles <= 2 || singles >= 0.7 * chance_singles)
    return spared_when_calm ? Pattern::kUnderLoad : proven ? Pattern::kBadLink : Pattern::kSingles;
  return proven ? Pattern::kCalmRuns : Pattern::kFullQueue;
}

class Judge {
 public:
  Judge(const Job& job, Network& network) : network_(network) {
    for (const Statistics& endpoint : job.endpoints())
      faults_given_ = faults_given_ || !endpoint.faults.empty();
    for (const Nic& nic : network.nics) {
      in_.push_back(Sum(network, nic.in));
      out_.push_back(Sum(network, nic.out));
    }
  }

  void Explain(Path& path) const {
    const Nic& from = network_.nics[path.from];
    const Nic& to = network_.nics[path.to];
    const LinkCounters& got = path.receiver;
    const double missing = Real(got.missing);
    // The rules of an end that left no file may have done anything.
    const bool unknown = faults_given_ && (from.files.empty() || to.files.empty());
    const double injected = unknown ? missing
                                    : Part(from.injected_out, path, out_[path.from]) +
                                          Part(to.injected_in, path, in_[path.to]);
    path.injected = injected > 0;
    if (path.from == path.to || unknown) return;  // No cable is involved, or none can be blamed.

    const bool damage_injected =
        (from.injects_damage && from.injected_out > 0) || (to.injects_damage && to.injected_in > 0);
    const double checksum_drops =
        Real(to.checksum_drops) * Ratio(Real(got.gaps), in_[path.to].gaps);
    if (!damage_injected || Real(got.rejected) > 2 * injected + kTellingLosses)
      path.damaged = Real(got.rejected);
    path.damaged += std::min(checksum_drops, missing);

    // Our own hosts count a dropped burst as one, so they are set against runs, and not packets.
    const double own_drops = Real(to.overflows) * Ratio(Real(got.gaps), in_[path.to].gaps) +
                             Real(from.refusals) * Ratio(Real(got.gaps), out_[path.from].gaps);
    const double runs = Real(got.gaps) - Real(got.outages) - Real(path.sender.trials) -
                        Real(got.rejected) - checksum_drops;
    // These are estimates, so a remainder counts only if it is the greater part.
    const double explained = own_drops + injected * Ratio(Real(got.gaps), missing);
    if (runs - explained >= std::max(explained, 0.9)) path.losses = runs - explained;
    const double run_length = own_drops > 0 ? 1
                                            : Ratio(missing - Real(got.outage_missing),
                                                    Real(got.gaps) - Real(got.outages));
    path.lost = path.losses * std::max(run_length, 1.0);

    // A rail is left whichever direction failed. This one did if packets never came, which only the
    // next one to come can show.
    const bool unseen = path.cut || path.down || got.received == 0;
    const double vanished = unseen ? std::max(Real(path.sender.sent) - Real(got.received), missing)
                            : path.sender.left + got.left > 0 ? missing - Real(got.singles)
                                                              : Real(got.outage_missing);
    path.outage = vanished >= kOutagePackets && WasOut(path) &&
                  Real(from.injected_out + to.injected_in) < vanished / 2 &&
                  (unseen || 2 * own_drops < Real(got.gaps - got.singles));
  }

  // An interface's queue is common to the paths into it: if it drops one's runs, it drops another's
  // acks.
  void FindCongestion(const Nic& nic) {
    std::vector<Pattern> patterns;
    std::map<Pattern, double> lost;
    for (const size_t index : nic.in) {
      const Path& path = network_.paths[index];
      Pattern& pattern = patterns.emplace_back(PatternOf(path));
      if (pattern == Pattern::kCalmRuns)
        pattern = StrikesAcksToo(path) ? Pattern::kSingles : Pattern::kFullQueue;
      lost[pattern] += path.lost;
    }
    // Now and then a bad link spares one sender's calm rounds too, so that takes a majority.
    const bool overflowed =
        4 * lost[Pattern::kFullQueue] + lost[Pattern::kUnderLoad] > lost[Pattern::kSingles];
    double losses = 0;
    for (size_t i = 0; i < nic.in.size(); ++i) {
      Path& path = network_.paths[nic.in[i]];
      const bool queued =
          patterns[i] == Pattern::kSingles ? overflowed : patterns[i] != Pattern::kBadLink;
      if (queued) {
        path.congestion = std::exchange(path.lost, 0);
        path.losses = 0;
      }
      losses += path.losses;
    }
    const bool episode = losses >= kEpisodePackets && HadEpisode(nic);
    for (const size_t index : nic.in) network_.paths[index].episodic = episode;
  }

 private:
  // What an interface dropped itself is known only in total. A rule may strike all its paths alike,
  // or just those that miss something; and the files of two ends are not of one moment.
  static double Part(uint64_t dropped, const Path& path, const Traffic& all) {
    return Real(dropped) * std::max(Ratio(Real(path.receiver.missing), all.missing),
                                    Ratio(path.packets(), all.sent));
  }

  // A queue that bulk data fills has room for acks. A bad link makes no such difference.
  bool StrikesAcksToo(const Path& path) const {
    const auto struck = [&](const Traffic& traffic) {
      return traffic.small_missing >= kTellingLosses &&
             Ratio(traffic.small_missing, traffic.small_packets) >=
                 Ratio(Real(path.receiver.missing), path.packets()) / 3;
    };
    return struck(in_[path.to]) || struck(out_[path.from]);
  }

  bool WasOut(const Path& path) const {
    const LinkCounters& sent = path.sender;
    const LinkCounters& got = path.receiver;
    // Two interfaces that reach no one at all may not be meant to.
    const auto works = [&](size_t nic) { return in_[nic].arrived + out_[nic].arrived > 0; };
    if (got.received == 0)
      return std::min(sent.sent, got.sent) >= kManyTries && (works(path.from) || works(path.to));
    // Without a stall, the silence was a rail that had nothing to carry.
    return path.cut || sent.left + got.left > 0 ||
           (got.outages > 0 && std::max(sent.stalled_us, got.stalled_us) >=
                                   (path.routed ? kRoutedOutageStallUs : kOutageStallUs));
  }

  Network& network_;
  bool faults_given_ = false;
  std::vector<Traffic> in_;
  std::vector<Traffic> out_;
};

}  // namespace

void AssignCauses(const Job& job, Network& network) {
  Judge judge(job, network);
  for (Path& path : network.paths) judge.Explain(path);
  for (const Nic& nic : network.nics) judge.FindCongestion(nic);
}

}  // namespace holdfast::report
