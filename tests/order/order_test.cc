// Recording, steering and searching, on simulated ranks that send to rank 0.

#include "order/order.h"

#include <cstdlib>
#include <deque>
#include <filesystem>

#include "base/mpi_tag.h"
#include "holdfast/simulation.h"
#include "order/search.h"
#include "order/shrink.h"
#include "order/steering.h"
#include "tests/support/support.h"

namespace holdfast::order {
namespace {

using Ranks = std::vector<int>;
constexpr int kAnyone = -1;
constexpr Tag kAnyMpiTag = kCollectiveBit - 1;

Order Parsed(const std::string& lines) { return Must(Order::Parse("holdfast-order 1\n" + lines)); }

// It stands in for the MPI library and the provider.
class Job {
 public:
  struct Receive {
    Steering::Ticket ticket;
    std::optional<Request> request;
  };

  explicit Job(const Order& order, int ranks = 4) {
    Check(mkdtemp(folder_.data()) != nullptr, "a folder is made");
    EXPECT_TRUE(Ok(PrepareFolder(folder_, order, /*searching=*/true)));
    for (int rank = 0; rank < ranks; ++rank)
      ranks_.push_back(Must(simulation_.AddHost().OpenEndpoint()));
    auto journal = Must(JournalWriter::Open(folder_, 0));
    Order own = Must(journal->ReadOrder());
    steering_.emplace(
        ranks_[0], std::move(journal), std::move(own),
        [this] { return Time(simulation_.elapsed()); },
        [this](const std::string& line) { said += line; });
  }
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;
  ~Job() { std::filesystem::remove_all(folder_); }

  void SendAt(Duration time, int from, Tag tag = 0) { sends_.emplace(time, std::pair(from, tag)); }
  void SendInTurn() {
    for (size_t rank = 1; rank < ranks_.size(); ++rank) SendAt(rank * 10ms, static_cast<int>(rank));
  }

  Receive& Post(int from = kAnyone, Tag tag = 0, Tag ignore = 0) {
    Receive& receive = receives_.emplace_back();
    const auto post = [this, &receive](const Selector& selector) {
      receive.request = ranks_[0].StartReceive({}, selector);
    };
    const Selector selector = SelectorFor(from, tag, ignore);
    steering_->Begin(selector, receive.ticket) ? steering_->Defer(selector, receive.ticket, post)
                                               : post(selector);
    return receive;
  }
  // The rank that it matched.
  int Wait(Receive& receive) {
    while (!receive.request || !receive.request->WaitFor({})) Step();
    const Completion done = receive.request->Wait();
    steering_->End(receive.ticket, done);
    return RankOf(done.message.peer);
  }
  Ranks Take(size_t count) {
    Ranks sources(count);
    for (int& source : sources) source = Wait(Post());
    return sources;
  }
  int Probe(Tag tag = 0, Tag ignore = 0) {
    for (;; Step()) {
      if (const auto found = Must(steering_->Probe(SelectorFor(kAnyone, tag, ignore), false)))
        return RankOf(found->peer);
    }
  }

  Journals Finalize() {
    steering_->Finalize();
    return Must(ReadJournals(folder_));
  }
  Steering& steering() { return *steering_; }
  Duration elapsed() const { return simulation_.elapsed(); }

  std::string said;

 private:
  Selector SelectorFor(int from, Tag tag, Tag ignore) {
    return {from == kAnyone ? kAnyPeer : Must(ranks_[0].AddPeer(ranks_[from].address())), 0, tag,
            ignore};
  }
  int RankOf(PeerId peer) {
    return static_cast<int>(Must(ranks_[0].PeerAddress(peer)).rank.value());
  }
  void Step() {
    Check(elapsed() < 1min, "the job goes on");
    while (!sends_.empty() && sends_.begin()->first <= elapsed()) {
      const auto [from, tag] = sends_.extract(sends_.begin()).mapped();
      EXPECT_TRUE(Ok(
          ranks_[from].TrySend(Must(ranks_[from].AddPeer(ranks_[0].address())), {}, {.tag = tag})));
    }
    simulation_.RunFor(2ms);
    steering_->Poll();
  }

  std::string folder_ = testing::TempDir() + "order-XXXXXX";
  Simulation simulation_ = Must(Simulation::Open());
  std::vector<Endpoint> ranks_;
  std::optional<Steering> steering_;
  std::multimap<Duration, std::pair<int, Tag>> sends_;
  std::deque<Receive> receives_;
};

TEST(OrderFile, ReadsWhatPeopleSave) {
  const Order order =
      Must(Order::Parse("\xef\xbb\xbf# why\r\nHoldfast-Order 1\r\n\r\nrank 2 launch=3\r\n"
                        "  Receives tag=ANY from 1, 2 X - # so\r\nreceives tag any from 7"));
  EXPECT_EQ(order.records.at({2, 3}).matches.at({}),
            (std::vector<Match>{{1}, {2}, {kCancelled}, {kUnmatched}, {7}}));
  EXPECT_EQ(Must(Order::Parse(order.Format())), order);
}

TEST(OrderFile, NamesItsMistakes) {
  EXPECT_TRUE(Is(Order::Parse("").status(), StatusCode::kInvalidArgument, "not an order file"));
  EXPECT_TRUE(Is(Order::Parse("holdfast-order 2").status(), StatusCode::kInvalidArgument, "newer"));
  for (const auto& [text, part] : std::vector<std::pair<std::string, std::string>>{
           {"receives tag=1 from 2", "line 2, column 1: expected seed, fault, patience or rank"},
           {"rank 0\nreceives tag=1 from two", "line 3, column 21: expected a rank"},
           {"rank 0\nprobes from 1", "RANK:TAG"},
           {"rank 0\nreceives tag=1 from", "expected a rank, x or - after this"},
           {"rank 0\nprobes from # 1:1", "expected RANK:TAG after this"},
           {"rank 0\nlate from=1 message=0 for=1s", "from 1"},
           {"rank 0\nlate from=1 message=1 for=5", "its unit"},
           {"rank 0\nlate from=1", "expected message after this"},
           {"rank -1", "from 0"},
           {"rank 0 1", "the end of the line"},
           {"fault", "a rule"},
           {"fault loss=5", "percentage"},
           {"rank 0\n\x1b[2J", "'\\x1b[2J'"},
           {std::string(2 << 20, 'a'), "line 2 is longer"}}) {
    EXPECT_TRUE(
        Is(Order::Parse("holdfast-order 1\n" + text).status(), StatusCode::kInvalidArgument, part))
        << text.substr(0, 80);
  }
}

TEST(Words, CountAsPeopleDo) {
  EXPECT_EQ(Ordinal(2) + Ordinal(11) + Ordinal(12) + Ordinal(21) + Ordinal(103) + Ordinal(114),
            "second11th12th21st103rd114th");
}

TEST(Steering, ARecordReplaysUnderOtherTiming) {
  Job first({});
  for (const int rank : {1, 2, 3}) first.SendAt((4 - rank) * 10ms, rank);
  EXPECT_EQ(first.Take(3), (Ranks{3, 2, 1}));

  Job second({.records = RecordsOf(first.Finalize())});
  second.SendInTurn();
  EXPECT_EQ(second.Take(3), (Ranks{3, 2, 1}));
  second.Finalize();
  EXPECT_EQ(second.said, "");
}

TEST(Steering, NoReceiveTakesWhatAnEarlierOneSelects) {
  Job job(Parsed("rank 0\nfirst from=2 receive=1 tag=0 for=1s"));
  job.SendAt(0ms, 1);
  job.SendAt(0ms, 1, /*tag=*/5);
  job.SendAt(500ms, 2);
  Job::Receive& wildcard = job.Post();
  EXPECT_EQ(job.Wait(job.Post(1, 5)), 1);
  EXPECT_LT(job.elapsed(), 100ms);
  EXPECT_EQ(job.Wait(job.Post(1)), 1);
  EXPECT_GT(job.elapsed(), 500ms);
  EXPECT_EQ(job.Wait(wildcard), 2);
}

TEST(Steering, AChoiceThatCannotBeMetLapses) {
  Job job(Parsed("rank 0\nfirst from=9 receive=1 tag=0 for=1s"));
  job.SendInTurn();
  EXPECT_EQ(job.Take(3), (Ranks{1, 2, 3}));
  EXPECT_GT(job.elapsed(), 1s);
  EXPECT_EQ(job.said, "");
}

TEST(Steering, ALateMessageHoldsBackThoseBehindItAndIsDescribed) {
  const Order order = Parsed("rank 0\nlate from=1 message=2 for=200ms");
  Job job(order);
  for (const Duration time : {0ms, 10ms, 20ms}) job.SendAt(time, 1);
  job.SendAt(100ms, 3);
  EXPECT_EQ(job.Take(4), (Ranks{1, 3, 1, 1}));
  EXPECT_EQ(EffectsOf(order.choices, job.Finalize()).at(0).InWords(),
            "at rank 0, rank 1's second message came after rank 3's first");
}

TEST(Steering, WhatAProbeShowedIsWhatTheNextWildcardTakes) {
  Job job(Parsed("rank 0\nfirst from=3 probe=1 for=1s\nfirst from=2 receive=1 tag=0 for=1s"));
  job.SendInTurn();
  EXPECT_EQ(job.Probe(), 3);
  EXPECT_EQ(job.Probe(0, kAnyMpiTag), 3);
  EXPECT_EQ(job.Take(3), (Ranks{3, 1, 2}));
}

TEST(Steering, AProbeIsRecordedOnceWithItsCommunicator) {
  constexpr Tag kOther = Tag{1} << 40;
  Job first({});
  first.SendAt(10ms, 1, kOther);
  EXPECT_FALSE(Must(first.steering().Probe({}, false)));
  for (int look = 0; look < 3; ++look) EXPECT_EQ(first.Probe(kOther), 1);
  const std::map<Process, Record> records = RecordsOf(first.Finalize());
  EXPECT_EQ(records.at({}).matches.at({.probes = true}), (std::vector<Match>{{1, 0, 1}}));

  Job second({.records = records});
  second.SendAt(0ms, 1);
  second.SendAt(0ms, 2, /*tag=*/5);
  second.SendAt(50ms, 1, kOther);
  EXPECT_EQ(second.Wait(second.Post(2, 5)), 2);
  EXPECT_FALSE(Must(second.steering().Probe({}, false)));
  EXPECT_EQ(second.Probe(kOther), 1);
}

TEST(Steering, AReceiveThatWasCancelledInTheRecordStaysCancellable) {
  Job job(Parsed("rank 0\nreceives tag=0 from x"));
  job.SendAt(0ms, 1);
  job.SendAt(100ms, 2, /*tag=*/5);
  const Job::Receive& wildcard = job.Post();
  EXPECT_EQ(job.Wait(job.Post(2, 5)), 2);
  EXPECT_TRUE(job.steering().Withdraw(wildcard.ticket));
  EXPECT_EQ(job.Wait(job.Post(1)), 1);
}

TEST(Steering, CollectivesAreLeftAlone) {
  Job job(Parsed("rank 0\nlate from=1 message=1 for=10s"));
  job.SendAt(0ms, 1, kCollectiveBit);
  EXPECT_EQ(job.Wait(job.Post(kAnyone, kCollectiveBit)), 1);
  EXPECT_LT(job.elapsed(), 1s);
  EXPECT_TRUE(RecordsOf(job.Finalize()).at({}).matches.empty());
}

TEST(Steering, ADepartureIsToldOnceAndTheJobGoesOn) {
  for (const auto& [record, told] : std::vector<std::pair<std::string, std::string>>{
           {"1 7 7",
            "its second wildcard receive with tag 0 matched rank 7 in the record, and now only "
            "other messages have come for 1s"},
           {"1\nfinalize", "its second wildcard receive with tag 0 is not in the record"},
           {"1 2 3 1", "it ends before its fourth wildcard receive with tag 0"}}) {
    Job job(Parsed("patience 1s\nrank 0\nreceives tag=0 from " + record));
    job.SendInTurn();
    EXPECT_EQ(job.Take(3), (Ranks{1, 2, 3}));
    EXPECT_TRUE(AnyDeparted(job.Finalize()));
    EXPECT_EQ(job.said, "rank 0 departs from the record: " + told);
    EXPECT_LT(job.elapsed(), 2s);
  }
}

// The runs that it took, and the choices that are left.
std::pair<int, std::vector<Effect>> Explore(uint64_t seed, int ranks,
                                            const std::function<bool(Job&)>& fails) {
  Journals journals;
  const Trial trial = [&](const std::vector<Choice>& choices) {
    Job job({.choices = choices}, ranks);
    const bool failed = fails(job);
    journals = job.Finalize();
    return failed ? std::optional(EffectsOf(choices, journals)) : std::nullopt;
  };
  EXPECT_FALSE(trial({}));
  Search search(seed, journals);
  for (int run = 2; run <= 50; ++run) {
    const std::vector<Choice> choices = search.Draw();
    if (const auto effects = trial(choices)) return {run, Shrink(*effects, trial)};
    search.Learn(choices, journals);
  }
  return {0, {}};
}

TEST(Search, FindsTwoUnusualMatchesAtOnceAndKeepsOnlyThose) {
  for (uint64_t seed = 1; seed <= 5; ++seed) {
    const auto [runs, effects] = Explore(seed, 4, [](Job& job) {
      Ranks firsts;
      for (Tag round = 0; round < 4; ++round) {
        for (const int rank : {1, 2, 3}) job.SendAt(job.elapsed() + rank * 10ms, rank, round);
        firsts.push_back(job.Wait(job.Post(kAnyone, round)));
        for (int more = 0; more < 2; ++more) job.Wait(job.Post(kAnyone, round));
      }
      return firsts[1] == 3 && firsts[3] == 2;
    });
    EXPECT_GT(runs, 0) << seed;
    EXPECT_EQ(effects.size(), 2) << seed;
  }
}

TEST(Search, FindsOneMessageThatMustComeAfterMany) {
  for (uint64_t seed = 1; seed <= 5; ++seed) {
    const auto [runs, effects] = Explore(seed, 8, [](Job& job) {
      job.SendInTurn();
      return job.Take(7).back() == 1;
    });
    ASSERT_EQ(effects.size(), 1) << seed;
    EXPECT_EQ(effects[0].held.source, 1);
  }
}

TEST(Search, DelaysAMessageThatHasNoRival) {
  const auto [runs, effects] = Explore(1, 2, [](Job& job) {
    job.SendAt(0ms, 1);
    job.Wait(job.Post(1));
    return job.elapsed() > 20ms;
  });
  EXPECT_EQ(effects.size(), 1);
}

TEST(Search, FollowsAPathThatOnlyAnUnusualMatchOpens) {
  const auto [runs, effects] = Explore(1, 4, [](Job& job) {
    job.SendInTurn();
    if (job.Take(3).front() != 2) return false;
    for (const int rank : {1, 2}) job.SendAt(job.elapsed() + rank * 10ms, rank, 9);
    const int first = job.Wait(job.Post(kAnyone, 9));
    return job.Wait(job.Post(kAnyone, 9)) < first;
  });
  EXPECT_EQ(effects.size(), 2);
}

}  // namespace
}  // namespace holdfast::order
