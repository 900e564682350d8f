#include "faults/fault_dice.h"
#include "faults/fault_spec.h"
#include "tests/support/support.h"

namespace holdfast {
namespace {

TEST(FaultSpec, ReadsWhatPeopleType) {
  const FaultSpec expected{.loss = 0.05, .corrupt = 0.005, .delay = 10ms};
  for (const char* text :
       {"loss=5% corrupt=0.5% delay=10ms", " LOSS = 5 %, Corrupt=.5%;\r\ndelay= 10 ms\r\n",
        "delay=0.01s\tloss=5%,corrupt=0.5% truncate=0"}) {
    EXPECT_EQ(Must(FaultSpec::Parse(text)), expected) << text;
  }
  EXPECT_EQ(Must(FaultSpec::Parse("")), FaultSpec());
}

TEST(FaultSpec, NamesTheMistake) {
  for (const auto& [text, part] : std::vector<std::pair<std::string, std::string>>{
           {"loss=5", "'loss=5': expected a percentage"},
           {"loss=101%", "percentage"},
           {"loss=nan%", "percentage"},
           {"loss=0,5%", "percentage"},
           {"loss=", "percentage"},
           {"lose=5%", "one of loss, duplicate"},
           {"delay=10", "a time"},
           {"delay=inf", "a time"},
           {"loss", "NAME=VALUE"},
           {"loss=1% loss=2%", "only once"}}) {
    EXPECT_TRUE(Is(FaultSpec::Parse(text).status(), StatusCode::kInvalidArgument, part)) << text;
  }
}

std::vector<int> Copies(uint64_t seed, size_t datagram_size) {
  FaultDice dice({.loss = 0.2, .duplicate = 0.1, .corrupt = 0.5}, seed);
  std::vector<int> copies(10000);
  for (int& count : copies) count = dice.Roll(datagram_size).copies;
  return copies;
}

TEST(FaultDice, DecisionsDependOnTheSeedAlone) {
  EXPECT_EQ(Copies(1, 100), Copies(1, 1400));
  EXPECT_NE(Copies(1, 100), Copies(2, 100));
}

TEST(FaultDice, StrikesAtTheRatesAsked) {
  const std::vector<int> copies = Copies(1, 100);
  EXPECT_NEAR(static_cast<double>(std::count(copies.begin(), copies.end(), 0)), 2000, 150);
  EXPECT_NEAR(static_cast<double>(std::count(copies.begin(), copies.end(), 2)), 800, 100);
}

}  // namespace
}  // namespace holdfast
