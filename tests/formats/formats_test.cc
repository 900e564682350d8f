// What users have stored must open whole in every later release. The samples in version1/ are
// never changed; a new format gets a folder of its own.

#include <filesystem>

#include "diagnostics/files.h"
#include "diagnostics/statistics.h"
#include "diagnostics/trace.h"
#include "faults/parser.h"
#include "nlohmann/json.hpp"
#include "order/order.h"
#include "sim/campaign/scenario.h"
#include "tests/support/support.h"
#include "wire/datagram_text.h"

namespace holdfast {
namespace {

using Path = std::filesystem::path;

const Path kSamples = "tests/formats/version1";

std::string Text(const Path& path) { return Must(ReadFile(path, 1 << 20)); }
nlohmann::json Json(const Path& path) { return nlohmann::json::parse(Text(path)); }

TEST(Version1, FaultsMeanWhatTheyDid) {
  const FaultRules rules = Must(ParseFaults(Text(kSamples / "every_word.faults")));
  ASSERT_EQ(rules.size(), 11);
  EXPECT_EQ(std::tuple(rules[0].loss, rules[1].corrupt, rules[2].delay),
            std::tuple(0.02, 0.005, 10ms));
  EXPECT_EQ(Must(ParseFaults(FormatFaults(rules))), rules);
}

TEST(Version1, AScenarioIsReadWhole) {
  EXPECT_EQ(Must(sim::Scenario::Parse(Text(kSamples / "every_word.scenario"))).Format(),
            Text(kSamples / "every_word.printed"));
}

TEST(Version1, AnOrderIsReadWhole) {
  const std::string text = Text(kSamples / "every_word.order");
  EXPECT_EQ(Must(order::Order::Parse(text)).Format(), text);
}

TEST(Version1, StatisticsAreReadWholeAndWrittenTheSame) {
  size_t files = 0;
  for (const Path& path : std::filesystem::directory_iterator(kSamples / "statistics")) {
    ASSERT_TRUE(Ok(WriteStatistics(Must(ReadStatistics(path)), testing::TempDir())));
    EXPECT_EQ(Json(testing::TempDir() / path.filename()), Json(path));
    ++files;
  }
  EXPECT_EQ(files, 3);
}

TEST(Version1, TracesAreWrittenTheSame) {
  const Address peer = Must(Address::Resolve("127.0.0.1:7000"));
  Trace trace({1, peer.locators, "node7", 3}, {"eth0"}, 1s);
  const Buffer junk(20);
  trace.OnDatagram(DescribeDatagram(junk), junk.size(), peer.locators[0], 0, /*outgoing=*/false,
                   Time(2ms));
  trace.OnLine("a line of the log", Time(3ms));
  ASSERT_TRUE(Ok(trace.Write(testing::TempDir())));
  const Path name = "holdfast-0000000000000001.trace";
  EXPECT_EQ(Json(testing::TempDir() / name), Json(kSamples / name));
}

}  // namespace
}  // namespace holdfast
