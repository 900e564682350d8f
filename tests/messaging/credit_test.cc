// Credit alone: both ends of the books, with no messages behind them.

#include "messaging/credit.h"

#include <algorithm>
#include <vector>

#include "tests/support/support.h"

namespace holdfast {
namespace {

constexpr uint64_t kCost = PayloadCost(4000);

TEST(SendCredit, APayloadGoesEagerlyOnlyIfItIsTinyOrPaidFor) {
  SendCredit credit({});
  EXPECT_TRUE(credit.Spend(kMaxTinyMessage));
  EXPECT_FALSE(credit.Spend(4000));
  credit.AddBytes(kCost + 1);
  EXPECT_TRUE(credit.Spend(4000));
  EXPECT_FALSE(credit.Spend(4000));
  EXPECT_EQ(credit.YieldBytes(), 1U);
  credit.AddBytes(1 << 30);
  EXPECT_FALSE(credit.Spend(kMaxShortMessage + 1));
}

TEST(SendCredit, EveryMessageCostsAHeader) {
  SendCredit credit({});
  for (uint32_t sent = 0; sent < kHeaderAllowance; ++sent) {
    ASSERT_TRUE(credit.has_header());
    credit.Spend(uint64_t{sent} * 100);
  }
  EXPECT_FALSE(credit.has_header());
  credit.AddHeaders(1);
  EXPECT_TRUE(credit.has_header());
}

TEST(SendCredit, StartsWithWhatThePeersHandshakeSaid) {
  SendCredit credit({.messages = 3, .bytes = 1024, .free_payload = 200});
  EXPECT_TRUE(credit.Spend(200));
  EXPECT_TRUE(credit.Spend(1000));
  EXPECT_FALSE(credit.Spend(201));
  EXPECT_FALSE(credit.has_header());
}

TEST(CreditPool, HandshakesPromiseAtMostAQuarterOfTheLimit) {
  CreditPool pool({});
  std::vector<CreditAccount> peers(5000);
  uint64_t promised = 0;
  for (CreditAccount& peer : peers) {
    pool.GrantFirst(peer);
    pool.GrantFirst(peer);
    promised += peer.bytes;
  }
  EXPECT_GE(peers[1000].bytes, 1024U);
  EXPECT_LE(promised, Limits().unexpected_bytes / 4);
  EXPECT_EQ(pool.PopIdlest(nullptr), nullptr) << "none is open yet";
  pool.Open(peers[7]);
  EXPECT_EQ(pool.PopIdlest(nullptr), &peers[7]);
}

TEST(CreditPool, RefusesWhatWasNotGranted) {
  CreditPool pool({});
  CreditAccount peer;
  EXPECT_FALSE(pool.Spend(peer, kCost));
  const uint64_t granted = pool.TopUpBytes(peer, kCost, /*starved=*/true);
  EXPECT_TRUE(pool.Spend(peer, kCost));
  EXPECT_FALSE(pool.TakeBack(peer, granted));
  EXPECT_TRUE(pool.TakeBack(peer, granted - kCost));
  while (peer.headers > 0) ASSERT_TRUE(pool.Spend(peer, 0));
  EXPECT_FALSE(pool.Spend(peer, 0));
}

TEST(CreditPool, CreditAndStoredPayloadsNeverExceedTheLimit) {
  constexpr uint64_t kLimit = 1 << 20;
  std::vector<CreditAccount> peers(50);
  CreditPool pool({.unexpected_bytes = kLimit});
  std::vector<uint64_t> stored;
  uint64_t stored_bytes = 0;
  uint64_t most = 0;
  Random random(1);
  for (int step = 0; step < 20'000; ++step) {
    if (!stored.empty() && random.Chance(step / 1000 % 2 == 0 ? 0.2 : 0.8)) {
      pool.Release(stored.back());
      stored_bytes -= stored.back();
      stored.pop_back();
      continue;
    }
    CreditAccount& peer = peers[random.Below(peers.size())];
    const uint64_t cost = PayloadCost(100 + random.Below(20'000));
    const bool eager = cost <= peer.bytes;
    ASSERT_TRUE(pool.Spend(peer, eager ? cost : 0));
    stored_bytes += stored.emplace_back(eager || pool.Reserve(cost) ? cost : 0);
    pool.TopUpBytes(peer, cost, /*starved=*/!eager);

    uint64_t granted = 0;
    for (const CreditAccount& each : peers) granted += each.bytes;
    ASSERT_LE(granted, kLimit / 2);
    most = std::max(most, granted + stored_bytes);
  }
  EXPECT_LE(most, kLimit);
  EXPECT_GT(most, kLimit * 9 / 10);
}

TEST(CreditPool, RecallsFromThePeerThatHasBeenIdleLongest) {
  std::vector<CreditAccount> peers(3);
  CreditPool pool({});
  for (CreditAccount& peer : peers) pool.TopUpBytes(peer, kCost, /*starved=*/true);
  ASSERT_TRUE(pool.Spend(peers.front(), kCost));
  pool.Close(peers[2]);
  EXPECT_EQ(pool.PopIdlest(nullptr), &peers[1]);
  EXPECT_EQ(pool.PopIdlest(&peers.front()), nullptr);
  EXPECT_EQ(pool.PopIdlest(nullptr), &peers.front());
}

TEST(CreditPool, AFloodHoldsBackOnlyItsOwnSender) {
  CreditAccount flood;
  CreditAccount other;
  CreditPool pool({.unexpected_messages = 1000});
  for (int sent = 0; sent < 1000; ++sent) ASSERT_TRUE(pool.Spend(flood, 0) && pool.Spend(other, 0));
  for (int received = 0; received < 1000; ++received) pool.Release(0);
  EXPECT_EQ(pool.TopUpHeaders(flood, /*held_messages=*/1000), 0U);
  EXPECT_EQ(pool.TopUpHeaders(other, /*held_messages=*/0), 1000U);
  EXPECT_EQ(pool.PopNoLongerHeldBack(), nullptr);
  pool.Release(0);
  EXPECT_EQ(pool.PopNoLongerHeldBack(), &flood);
  EXPECT_EQ(pool.TopUpHeaders(flood, /*held_messages=*/999), 1000U);
}

}  // namespace
}  // namespace holdfast
