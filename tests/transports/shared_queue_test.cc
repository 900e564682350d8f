// One queue, with writers that are stopped, killed or mad, all in one thread.

#include "transports/shared_queue.h"

#include <deque>
#include <memory>
#include <set>

#include "tests/support/support.h"

namespace holdfast {
namespace {

class Queue : public testing::Test {
 protected:
  // Its name is its place in `writers_`, from 1.
  QueueWriter& AddWriter() {
    living_.insert(writers_.size() + 1);
    return writers_.emplace_back(*queue_, writers_.size() + 1);
  }

  static bool Write(QueueWriter& writer, const Buffer& bytes) {
    const std::span<std::byte> room = writer.Reserve(bytes.size());
    if (room.empty()) return false;
    std::ranges::copy(bytes, room.begin());
    writer.Publish(bytes.size(), bytes.size() % 2 == 0);
    return true;
  }

  static void BeginRecord(QueueWriter& writer) {
    const std::span<std::byte> room = writer.Reserve(1000);
    ASSERT_FALSE(room.empty());
    std::ranges::fill(room.first(500), std::byte{0xff});
  }

  std::vector<Buffer> Read(size_t budget = SIZE_MAX) {
    std::vector<Buffer> read;
    reader_.Read(budget, [&](const QueueReader::Datagram& datagram) {
      read.emplace_back(datagram.bytes.begin(), datagram.bytes.end());
    });
    return read;
  }

  bool Repair() {
    return reader_.Repair([this](uint64_t name) { return living_.contains(name); });
  }

  std::unique_ptr<SharedQueue> queue_ = std::make_unique<SharedQueue>();
  QueueReader reader_{*queue_, UINT64_MAX};
  std::deque<QueueWriter> writers_;
  std::set<uint64_t> living_;
};

TEST_F(Queue, KeepsEachWritersOrderAcrossWrapsAndWhenFull) {
  std::vector<std::deque<Buffer>> model(3 * SharedQueue::kRings);
  for (size_t i = 0; i < model.size(); ++i) AddWriter();
  Random random(1);
  int refusals = 0;
  for (uint64_t step = 0; step < 20'000; ++step) {
    if (!random.Chance(step / 1000 % 2 == 0 ? 0.002 : 0.1)) {
      const size_t who = random.Below(model.size());
      Buffer bytes = Pattern(1 + (random.Below(kMaxLocalDatagram) >> random.Below(4)), step);
      bytes[0] = static_cast<std::byte>(who);
      Write(writers_[who], bytes) ? model[who].push_back(bytes) : static_cast<void>(++refusals);
      continue;
    }
    for (const Buffer& bytes : Read(random.Below(100'000))) {
      std::deque<Buffer>& expected = model.at(static_cast<size_t>(bytes.at(0)));
      ASSERT_FALSE(expected.empty());
      ASSERT_EQ(bytes, expected.front());
      expected.pop_front();
    }
    ASSERT_FALSE(Repair());
  }
  EXPECT_GT(refusals, 0);
  size_t unread = 0;
  for (const std::deque<Buffer>& rest : model) unread += rest.size();
  EXPECT_EQ(Read().size(), unread);
}

TEST_F(Queue, AnOldPayloadIsNotTakenForARecord) {
  QueueWriter& writer = AddWriter();
  // Where the next lap's second record will begin, this has the word that would publish it.
  Buffer forgery(200);
  const uint64_t word = (SharedQueue::kRingCapacity / 64 + 2) << 20 | 8;
  std::memcpy(&forgery[56], &word, sizeof word);
  ASSERT_TRUE(Write(writer, forgery));
  ASSERT_EQ(Read().size(), 1U);
  for (size_t at = 256; at <= SharedQueue::kRingCapacity; at += 64) {
    ASSERT_TRUE(Write(writer, Pattern(8)));
    ASSERT_EQ(Read().size(), 1U);
  }
}

TEST_F(Queue, AShortDatagramPassesARingThatLongOnesHaveFilled) {
  QueueWriter& writer = AddWriter();
  while (Write(writer, Pattern(2040))) {
  }
  EXPECT_TRUE(Write(writer, Pattern(100)));
}

TEST_F(Queue, WritersThatAreStoppedInMidRecordHoldUpNoOther) {
  QueueWriter& runner = AddWriter();
  ASSERT_TRUE(Write(runner, Pattern(10, 1)));
  for (size_t i = 1; i < SharedQueue::kRings; ++i) {
    queue_->writers = 0;  // So that the first takes the runner's ring.
    BeginRecord(AddWriter());
  }
  EXPECT_EQ(Read(), std::vector<Buffer>{Pattern(10, 1)});
  EXPECT_FALSE(Repair());
  for (uint64_t i = 0; i < 100; ++i) {
    EXPECT_TRUE(Read().empty());
    ASSERT_TRUE(Write(runner, Pattern(10'000, i)));
    ASSERT_EQ(Read(), std::vector<Buffer>{Pattern(10'000, i)});
  }
  writers_[1].Publish(1000, /*unsealed=*/true);
  EXPECT_EQ(Read().at(0).size(), 1000U);
}

TEST_F(Queue, TheRingsOfWritersThatDiedInMidRecordAreTakenBack) {
  for (size_t i = 0; i < SharedQueue::kRings; ++i) {
    ASSERT_TRUE(Write(AddWriter(), Pattern(10)));
    BeginRecord(writers_.back());
  }
  living_.clear();
  QueueWriter& survivor = AddWriter();
  EXPECT_FALSE(Write(survivor, Pattern(20)));
  EXPECT_FALSE(Repair());
  EXPECT_EQ(Read(), std::vector(SharedQueue::kRings, Pattern(10)));
  EXPECT_FALSE(Repair());
  EXPECT_TRUE(Write(survivor, Pattern(20)));
  EXPECT_EQ(Read(), std::vector<Buffer>{Pattern(20)});
}

TEST_F(Queue, ADatagramWhoseWriterDiedJustAfterPublishingItIsKept) {
  ASSERT_TRUE(Write(AddWriter(), Pattern(10)));
  queue_->rings[0].written = 0;
  queue_->rings[0].holder = 1;
  living_.clear();
  queue_->writers = 0;
  EXPECT_FALSE(Repair());
  EXPECT_TRUE(Write(AddWriter(), Pattern(20)));
  EXPECT_EQ(Read(), (std::vector{Pattern(10), Pattern(20)}));
}

TEST_F(Queue, SaysThatItWasWrittenOverAndThenWorksAgain) {
  ASSERT_TRUE(Write(AddWriter(), Pattern(10)));
  const Buffer noise = Pattern(sizeof(SharedQueue));
  std::memcpy(static_cast<void*>(queue_.get()), noise.data(), noise.size());
  EXPECT_TRUE(Read().empty());
  EXPECT_TRUE(Repair());
  EXPECT_TRUE(Write(writers_[0], Pattern(20)));
  EXPECT_EQ(Read(), std::vector<Buffer>{Pattern(20)});
}

TEST_F(Queue, ARequestToBeWokenStandsUntilAWriterHasDoneThat) {
  QueueWriter& first = AddWriter();
  QueueWriter& second = AddWriter();
  int wakes = 0;
  const auto wake = [&] { return ++wakes > 0; };
  first.WakeIfAsked(wake);
  EXPECT_EQ(wakes, 0);

  // While the first is stopped in its call, the second wakes the reader, which then sleeps again.
  EXPECT_FALSE(reader_.RequestWake());
  first.WakeIfAsked([&] {
    second.WakeIfAsked(wake);
    second.WakeIfAsked(wake);
    EXPECT_EQ(wakes, 1);
    return !reader_.RequestWake();
  });
  second.WakeIfAsked([] { return false; });
  second.WakeIfAsked(wake);
  EXPECT_EQ(wakes, 2);

  ASSERT_TRUE(Write(first, Pattern(1)));
  EXPECT_TRUE(reader_.RequestWake());
}

}  // namespace
}  // namespace holdfast
