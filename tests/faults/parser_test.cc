#include "faults/parser.h"

#include <set>

#include "tests/support/support.h"
#include "wire/datagram_kinds.h"

namespace holdfast {

namespace {

FaultRule Rule(const std::string& text) {
  FaultRules rules = Must(ParseFaults(text));
  EXPECT_EQ(rules.size(), 1U) << text;
  EXPECT_EQ(Must(ParseFaults(FormatFaults(rules))), rules) << text;
  rules.at(0).text.clear();
  return rules[0];
}

TEST(FaultLanguage, ReadsWhatPeopleType) {
  const FaultRule expected{.loss = 0.05, .corrupt = 0.005, .delay = 10ms};
  for (const char* text :
       {"loss=5% corrupt=0.5% delay=10ms", " LOSS = 5 %, Corrupt=.5%, delay= 10 ms;\r\n",
        "delay=0.01s\tloss=5%,corrupt=0.5% truncate=0", "loss 5% corrupt 0.5% delay 10 ms",
        "loss=5\u00a0% corrupt=0.5% delay=10000\u00b5s", "loss=5% corrupt=0.5% delay 0.01 seconds",
        "\xef\xbb\xbf# a flaky link; really\r\n\r\nloss=5% corrupt=0.5% delay=10ms # why\r\n"}) {
    EXPECT_EQ(Rule(text), expected) << text;
  }
  EXPECT_TRUE(Must(ParseFaults(" ;\n# nothing")).empty());
  EXPECT_EQ(FormatFaults(Must(ParseFaults("Loss 1 %\rkill at 5 s; drop packet=3"))),
            "loss=1%; kill at=5s; drop packet=3");
}

TEST(FaultLanguage, ReadsConditions) {
  EXPECT_EQ(Rule("rate=1.5 Gbit/s blackhole=1300 bytes rank=0, 4-7 host=Node*,message "
                 "peer=3,10.0.0.7,fe80::1 rail=ib0 direction=in kind=ack,message"),
            (FaultRule{.bits_per_second = 1'500'000'000,
                       .largest = 1300,
                       .ranks = {{{0, 0}, {4, 7}}},
                       .hosts = {.patterns = {"node*", "message"}},
                       .peers = {{{3, 3}}, {"10.0.0.7", "fe80::1"}},
                       .rails = {.patterns = {"ib0"}},
                       .out = false,
                       .in = true,
                       .kinds = kAckKind | kMessageKind}));
  EXPECT_EQ(Rule("rank=1,kill,at=1s"),
            (FaultRule{.kill = true, .ranks = {{{1, 1}}}, .schedule = {.at = 1s}}));
  EXPECT_EQ(Rule("partition at=2s for=500ms every=3s"),
            (FaultRule{.loss = 1, .in = true, .schedule = {2s, 500ms, 3s}}));
  EXPECT_EQ(Rule("drop every=10").schedule, (Schedule{.nth = Span{10, 10}, .stride = 10}));
  EXPECT_EQ(Rule("drop packet=5..").schedule.nth, (Span{5, UINT64_MAX}));
  EXPECT_EQ(Rule("pause=1s every=10s").schedule, (Schedule{.at = 10s, .period = 10s}));
}

TEST(FaultLanguage, ReadsAProgramsOwnTerms) {
  EXPECT_EQ(Rule("kill tag=7, 10-12,collective size=1k-2 MiB direction=in once"),
            (FaultRule{.kill = true,
                       .out = false,
                       .in = true,
                       .tags = {{{7, 7}, {10, 12}}, {"collective"}},
                       .sizes = Span{1 << 10, 2 << 20},
                       .once = true}));
  EXPECT_EQ(Rule("hold=1ms-5ms chance=10%"),
            (FaultRule{.hold = 1ms, .longest_hold = 5ms, .chance = 0.1}));
  EXPECT_EQ(Rule("tamper 1%"), (FaultRule{.tamper = 0.01, .out = false, .in = true}));
}

TEST(FaultLanguage, ARandomVictimIsOneRankOfThoseThatExist) {
  std::set<uint64_t> victims;
  for (uint64_t seed = 0; seed < 50; ++seed) {
    FaultRules rules = Must(ParseFaults("kill rank=random:2-9 at=1s"));
    ASSERT_TRUE(Ok(ChooseVictims(rules, seed, 5)));
    EXPECT_EQ(rules[0].ranks.numbers.at(0).first, rules[0].ranks.numbers.at(0).last);
    victims.insert(rules[0].ranks.numbers[0].first);
  }
  EXPECT_EQ(victims, (std::set<uint64_t>{2, 3, 4}));
  FaultRules open = Must(ParseFaults("drop rank=random"));
  EXPECT_TRUE(Is(ChooseVictims(open, 1, std::nullopt), StatusCode::kInvalidArgument, "a range"));
}

TEST(FaultLanguage, GivesThePositionAndWhatWasExpected) {
  for (const auto& [text, part] : std::vector<std::pair<std::string, std::string>>{
           {"delay=1ms loss=5", "column 11: bad fault 'loss=5': expected a percentage"},
           {"# one\r\n\r\n  loss=101%", "line 3, column 3: bad fault 'loss=101%'"},
           {"loss=nan%", "percentage"},
           {"loss=0,5%", "percentage"},
           {"loss= corrupt=1%", "percentage"},
           {"loss", "percentage"},
           {"lose=5%", "unknown word 'lose': expected a fault (loss, duplicate"},
           {"\x1b[2J", "'\\x1b[2J'"},
           {"delay=10", "a time"},
           {"delay=inf", "a time"},
           {"delay 10ms 5ms", "jitter=5ms"},
           {"drop host=node[01-04]", "only * and ?"},
           {"rate=100mbps", "100mbit"},
           {"rate=100", "100mbit"},
           {"drop path=0/4", "such as 2/4"},
           {"drop path=5/4", "such as 2/4"},
           {"drop path=2", "such as 2/4"},
           {"loss=1% loss=2%", "only once"},
           {"loss=1%\nrank=3",
            "line 2, column 1: bad fault 'rank=3': expected a fault in the same rule"},
           {"kill=3", "no value"},
           {"kill rank=3", "at=TIME or message=N"},
           {"kill at=1s peer=3", "rank or host"},
           {"kill at=1s loss=1%", "nothing about datagrams"},
           {"loss=1% message=3", "nothing about the process"},
           {"pause=1s at=1s for=2s", "pause=TIME"},
           {"pause=2s every=1s", "longer than the pause"},
           {"drop every=1s", "for=TIME"},
           {"drop packet=0", "from 1"},
           {"drop packet=1-5 every=3", "larger than the range"},
           {"drop rank=3-1", "ranks"},
           {"drop rank=random,3", "random:1-7"},
           {"drop tag=3", "nothing about the process"},
           {"hold=5ms-1ms", "a range"},
           {"hold=5ms direction=in", "only a sender"},
           {"tamper=1% direction=out", "the receiver"},
           {"tamper=1% kill tag=1", "a rule of its own"},
           {"kill direction=in", "message, tag, size or chance"},
           {"kill tag=4294967296", "MPI tags"},
           {"kill size=big", "1k-64k"},
           {"drop kind=acks", "handshake"},
           {"corrupt=1% burst=3", "loss in the same rule"},
           {std::string(kMaxFaultBytes + 1, ' '), "longer than 65536"}}) {
    EXPECT_TRUE(Is(ParseFaults(text).status(), StatusCode::kInvalidArgument, part)) << text;
  }
  std::string many;
  for (size_t i = 0; i <= kMaxFaultRules; ++i) many += "drop;";
  EXPECT_TRUE(Is(ParseFaults(many).status(), StatusCode::kInvalidArgument, "at most 256 rules"));
}

}  // namespace

}  // namespace holdfast
