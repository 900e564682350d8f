// The shared memory queue, at the offsets that docs/wire-format.md gives. A change that breaks
// these is a new wire version.

#include <sys/socket.h>
#include <sys/un.h>

#include <memory>

#include "absl/strings/str_format.h"
#include "tests/support/support.h"
#include "tests/wire/samples.h"
#include "transports/local_host.h"
#include "transports/shared_queue.h"

namespace holdfast::wire {
namespace {

class GoldenQueue : public testing::Test {
 protected:
  static constexpr size_t kRecords = 8192;
  static constexpr size_t kRing = 131'072;
  static constexpr size_t kLargest = 16'504;

  void ExpectAt(size_t offset, const std::string& digits) const {
    const Buffer golden = Hex(digits);
    EXPECT_EQ(Copy(std::as_bytes(std::span(queue_.get(), 1)).subspan(offset, golden.size())),
              golden)
        << "at " << offset;
  }

  static void Write(QueueWriter& writer, size_t size, bool unsealed = false) {
    const std::span<std::byte> room = writer.Reserve(size);
    ASSERT_EQ(room.size(), size);
    std::ranges::fill(room, std::byte{0x68});
    writer.Publish(size, unsealed);
  }

  // The size of each datagram, and whether it is unsealed.
  using Datagrams = std::vector<std::pair<size_t, bool>>;
  Datagrams Read() {
    Datagrams read;
    reader_.Read(SIZE_MAX, [&](const QueueReader::Datagram& datagram) {
      read.emplace_back(datagram.bytes.size(), datagram.unsealed);
    });
    return read;
  }

  std::unique_ptr<SharedQueue> queue_ = std::make_unique<SharedQueue>();
  QueueReader reader_{*queue_, 0xa1a2a3a4a5a6};
};

TEST_F(GoldenQueue, HasTheOwnersFields) {
  EXPECT_EQ(sizeof(SharedQueue), 2'105'344U);
  ExpectAt(0, "a6a5a4a3a2a10000");
  EXPECT_EQ(Reader(std::as_bytes(std::span(queue_.get(), 1)).subspan(8)).Get<uint64_t>(),
            reinterpret_cast<uintptr_t>(queue_.get()));
  queue_->asleep = 0x01020304;
  ExpectAt(128, "04030201");
  queue_->lease = 0x0102030405060708;
  ExpectAt(256, "0807060504030201");
}

TEST_F(GoldenQueue, DealsOutTheRingsInTurn) {
  for (size_t i = 0; i < 16; ++i) {
    QueueWriter writer(*queue_, 0xb1b2b3b4b5b6);
    ASSERT_FALSE(writer.Reserve(2).empty());
    ExpectAt(384 + 256 * i, "b6b5b4b3b2b10000 0000000000000000");  // lock, written
    writer.Publish(2, /*unsealed=*/false);
    ExpectAt(384 + 256 * i, "0000000000000000 4000000000000000");
    ExpectAt(kRecords + kRing * i, "0200100000000000");
    if (i == 2) ExpectAt(16, "07000000 03000000");  // rings in use, writers
  }
  QueueWriter seventeenth(*queue_, 1);
  Write(seventeenth, 2);
  ExpectAt(16, "ffff0000 11000000");
  ExpectAt(392, "8000000000000000");
  Read();
  Read();  // It is finished with what it read the time before.
  ExpectAt(512, "8000000000000000");
  for (size_t i = 1; i < 16; ++i) ExpectAt(512 + 256 * i, "4000000000000000");
}

TEST_F(GoldenQueue, StartsEachRecordWithItsHeader) {
  QueueWriter writer(*queue_, 1);
  Write(writer, 2);
  Write(writer, 57, /*unsealed=*/true);  // One byte more than fits in 64.
  Write(writer, 1);
  ExpectAt(kRecords, "0200100000000000 6868");
  ExpectAt(kRecords + 64, "3900210000000000 6868");
  ExpectAt(kRecords + 192, "0100400000000000 68");
  EXPECT_EQ(Read(), (Datagrams{{2, false}, {57, true}, {1, false}}));
}

TEST_F(GoldenQueue, MarksWhereARingWraps) {
  EXPECT_EQ(kMaxLocalDatagram, kLargest);
  QueueWriter writer(*queue_, 1);
  for (int i = 0; i < 7; ++i) Write(writer, kLargest);
  Read();
  Read();
  ExpectAt(512, "80c3010000000000");
  Write(writer, kLargest);
  ExpectAt(kRecords + 7 * (8 + kLargest), "0000f27000000000");
  ExpectAt(kRecords, "7840108000000000 6868");
  ExpectAt(392, "8040020000000000");
  EXPECT_EQ(Read(), (Datagrams{{kLargest, false}}));
}

TEST(Wire, AQueuesOwnerIsWokenAtTheGoldenSocket) {
  const std::unique_ptr<LocalHost> host = OpenLocalHost(Random(1).Next());
  if (!host) GTEST_SKIP() << "this system does not allow shared memory";
  sockaddr_un address{};
  socklen_t size = sizeof address;
  ASSERT_EQ(getsockname(host->descriptors().front(), reinterpret_cast<sockaddr*>(&address), &size),
            0);
  EXPECT_EQ(std::string(address.sun_path, size - offsetof(sockaddr_un, sun_path)),
            '\0' + absl::StrFormat("holdfast-2-%016x%016x", host->host(), host->name()));
}

}  // namespace
}  // namespace holdfast::wire
