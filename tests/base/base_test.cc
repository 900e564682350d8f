#include <deque>
#include <map>

#include "base/block_pool.h"
#include "base/pool.h"
#include "base/ring.h"
#include "base/scatter_list.h"
#include "base/text.h"
#include "base/timer_queue.h"
#include "tests/support/support.h"

namespace holdfast {
namespace {

TEST(Ring, AgreesWithADeque) {
  Random random(1);
  Ring<uint64_t> ring;
  std::deque<uint64_t> model;
  for (uint64_t step = 0; step < 20000; ++step) {
    if (model.empty() || random.Chance(0.52)) {
      ring.PushBack(step);
      model.push_back(step);
    } else {
      ASSERT_EQ(ring.PopFront(), model.front());
      model.pop_front();
    }
    ASSERT_EQ(ring.size(), model.size());
    if (const size_t at = random.Below(model.size()); !model.empty()) {
      ASSERT_EQ(ring[at], model[at]);
    }
  }
}

TEST(Pool, RefusesStaleAndInventedHandles) {
  Pool<int> pool;
  int& first = pool.Create(1);
  const uint64_t handle = Pool<int>::HandleOf(first);
  EXPECT_EQ(pool.Find(handle), &first);
  pool.Destroy(first);
  EXPECT_EQ(pool.Find(handle), nullptr);

  const int& second = pool.Create(2);
  EXPECT_NE(Pool<int>::HandleOf(second), handle);
  for (const uint64_t invented : {handle, uint64_t{0}, uint64_t{5}, ~uint64_t{0}}) {
    EXPECT_EQ(pool.Find(invented), nullptr);
  }
}

TEST(BlockPool, FreesSpareBlocksOfOtherClassesToStayWithinItsLimit) {
  constexpr size_t kLimit = 1 << 17;
  BlockPool pool(kLimit);
  for (const size_t size : {100, 5000, 65536, 17}) {
    std::vector<BlockPool::Block> blocks(kLimit / BlockPool::ClassSize(size));
    for (BlockPool::Block& block : blocks) block = pool.Take(size);
    EXPECT_EQ(pool.allocated(), kLimit);
    for (BlockPool::Block& block : blocks) pool.Return(std::move(block), size);
  }
}

TEST(ScatterList, CopiesAtAnyOffsetAcrossPartsOfAnySize) {
  Random random(2);
  Buffer flat = Pattern(3000);
  std::vector<std::span<std::byte>> parts;
  for (std::span<std::byte> rest = flat; !rest.empty(); rest = rest.subspan(parts.back().size())) {
    parts.push_back(rest.first(std::min<size_t>(rest.size(), random.Below(4) * random.Below(60))));
  }
  BlockPool pool(1 << 20);
  ScatterList<std::byte> list;
  list.Assign(parts, pool);
  ASSERT_EQ(list.size(), flat.size());
  for (uint64_t step = 0; step < 500; ++step) {
    const size_t offset = random.Below(flat.size());
    const Buffer piece = Pattern(random.Below(flat.size() - offset + 1), step);
    list.CopyIn(offset, piece);
    ASSERT_TRUE(std::equal(piece.begin(), piece.end(), &flat[offset]));
    Buffer back(piece.size());
    list.CopyOut(offset, back);
    ASSERT_EQ(back, piece);
  }
}

TEST(TimerQueue, AgreesWithAScan) {
  Random random(3);
  std::vector<Timer> timers(50);
  std::vector<Time> model(timers.size(), kNever);
  TimerQueue queue;
  for (int step = 0; step < 20000; ++step) {
    const size_t which = random.Below(timers.size());
    model[which] = random.Chance(0.2) ? kNever : Time(Duration(random.Below(1000)));
    queue.Set(timers[which], model[which]);
    const Time earliest = *std::min_element(model.begin(), model.end());
    ASSERT_EQ(queue.next(), earliest);
    const Time now(Duration(random.Below(100)));
    const Timer* due = queue.PopDue(now);
    ASSERT_EQ(due != nullptr, earliest <= now);
    if (due != nullptr) {
      ASSERT_EQ(std::exchange(model[due - timers.data()], kNever), earliest);
    }
  }
}

TEST(Text, ReadsDurationsAsPeopleTypeThem) {
  const std::map<std::string, Duration> good = {{"10ms", 10ms}, {"10 MS", 10ms}, {"1.5s", 1500ms},
                                                {"2min", 2min}, {"0", 0s},       {"inf", kForever}};
  for (const auto& [text, duration] : good) EXPECT_EQ(ParseDuration(text), duration) << text;
  for (const char* bad : {"", "10", "-1s", "soon", "1x"}) EXPECT_FALSE(ParseDuration(bad)) << bad;
}

TEST(Text, QuotingDisarmsTerminalEscapes) { EXPECT_EQ(Quoted("a\033[2J\n"), R"('a\x1b[2J\n')"); }

TEST(ResultDeathTest, UsingAFailureNamesTheCause) {
  const Result<int> failed = Invalid("the cause");
  EXPECT_DEATH(static_cast<void>(*failed), "failed call was used: the cause");
}

}  // namespace
}  // namespace holdfast
