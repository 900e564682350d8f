// The golden datagrams were assembled from docs/wire-format.md, and their checksums come from the
// xxhsum program. A change that breaks them is a new wire version.

#if defined(__x86_64__)
#include <cpuid.h>
#endif

#include "absl/strings/escaping.h"
#include "absl/strings/str_replace.h"
#include "tests/support/support.h"
#include "wire/frames.h"
#include "wire/handshake_packet.h"
#include "wire/packet.h"

namespace holdfast::wire {
namespace {

Buffer Hex(const std::string& digits) {
  const std::string text = absl::HexStringToBytes(absl::StrReplaceAll(digits, {{" ", ""}}));
  const Bytes bytes = std::as_bytes(std::span(text));
  return {bytes.begin(), bytes.end()};
}

Buffer GoldenPacket() {
  return Hex(
      "d3 12 0807060504030201 feffffff"  // prompt and detour, rail 1 to 2, connection, packet
                                         // number
      "01 04000000 ac02 02 03 02 08"     // ack: up to 4 past the wrap, 300 us, runs 3, gap 2, 8
      "02 01 06 0a000001 1b58"           // ping from 10.0.0.1:7000
      "13 f8ffffff f8ff 2a00000000000000 07 02 8101 6869"  // whole message, with immediate data
      "18 f9ffffff f9ff 2a00000000000000 07 d00f e803 0200 6869"  // fragment at 1000 of 2000
      "14 faffffff faff 2a00000000000000 07 8080808020"           // request to send of 8 GiB
      "03 faffffff00000000 000000000100 0200 6869"                // data at 4 GiB
      "04 fbffffff 01 faffffff0f 8001"                            // control: pull 128 bytes
      "60a20e3387dc8657"                                          // checksum
  );
}

Buffer GoldenHandshake() {
  return Hex(
      "48465354 03 00 01 01"  // magic, confirm, no reason, versions 1 to 1
      "1100000000000000 2200000000000000 3300000000000000"  // job, from, to
      "4400000000000000 5500000000000000"                   // nonce, cookie
      "00004000 c005 01 01"              // receive buffer, datagram size, port, detour
      "02 01 06 0a000001 1b58 03 01 ff"  // two locators
      "02 6e31"                          // host
      "07000000"                         // rank
      "c702720787eb9585"                 // checksum
  );
}

Locator SampleLocator() { return *Locator::From(Locator::Kind::kIpv4, Hex("0a000001 1b58")); }

constexpr PacketHeader kHeader{true, true, {1, 2}, ConnectionId{0x0102030405060708}, 0xfffffffe};
constexpr OperationNumber kFirst;
constexpr MessageHeader kWhole{42, 2, 129, {}, 7, 0xfff8, true, true, false};
constexpr MessageHeader kFragmented{42, 2000, 0, {}, 7, 0xfff9};
constexpr MessageHeader kRendezvous{42, uint64_t{8} << 30, 0, {}, 7, 0xfffa, false, false, true};
constexpr Control kClearToSend{Control::Type::kClearToSend, kFirst + 2, 128};
constexpr uint64_t k4GiB = uint64_t{1} << 32;

TEST(Wire, WritesTheGoldenPacket) {
  Buffer bytes(1200);
  PacketWriter packet(bytes);
  Writer& frames = packet.frames();
  const PacketNumber first;
  const std::vector<Range<PacketNumber>> acked = {{first, first + 8}, {first + 10, first + 13}};
  const auto takes = [&](size_t predicted, auto write) {
    const size_t before = frames.size();
    write();
    EXPECT_EQ(frames.size() - before, predicted);
  };
  takes(AckSize(acked, 300us), [&] { WriteAck(frames, acked, 300us); });
  WritePing(frames, SampleLocator());
  takes(WholeMessageSize(kWhole), [&] { WriteWholeMessage(frames, kFirst, kWhole); });
  frames.PutBytes(Hex("6869"));
  takes(MessageFragmentSize(kFragmented), [&] {
    WriteMessageFragment(frames, kFirst + 1, kFragmented, {1000, 1002});
  });
  frames.PutBytes(Hex("6869"));
  WriteWholeMessage(frames, kFirst + 2, kRendezvous);
  takes(DataFrame::kSize, [&] { WriteData(frames, kFirst + 2, {k4GiB, k4GiB + 2}); });
  frames.PutBytes(Hex("6869"));
  takes(ControlSize(kClearToSend), [&] { WriteControl(frames, kFirst + 3, kClearToSend); });
  bytes.resize(packet.Finish(kHeader));
  EXPECT_EQ(bytes, GoldenPacket());
}

TEST(Wire, ReadsTheGoldenPacket) {
  const Buffer bytes = GoldenPacket();
  const Packet packet = ParsePacket(Verified::From(bytes).value()).value();
  EXPECT_EQ(packet.header, kHeader);
  FrameReader frames(packet.frames);

  const auto ack = std::get<AckFrame>(frames.Next().value());
  EXPECT_EQ(ack.largest, 4U);
  EXPECT_EQ(ack.delay, 300us);
  ASSERT_EQ(ack.runs.size(), 2U);
  EXPECT_EQ(std::tuple(ack.runs[0].arrived, ack.runs[1].missing, ack.runs[1].arrived),
            std::tuple(3, 2, 8));
  EXPECT_EQ(std::get<PingFrame>(frames.Next().value()).locator, SampleLocator());
  EXPECT_EQ(std::get<MessageFrame>(frames.Next().value()).header, kWhole);
  const auto fragment = std::get<MessageFrame>(frames.Next().value());
  EXPECT_EQ(fragment.header, kFragmented);
  EXPECT_EQ(std::tuple(fragment.operation, fragment.offset, fragment.payload.size()),
            std::tuple((kFirst + 1).wire(), 1000, 2));
  EXPECT_EQ(std::get<MessageFrame>(frames.Next().value()).header, kRendezvous);
  const auto data = std::get<DataFrame>(frames.Next().value());
  EXPECT_EQ(std::tuple(data.operation, data.offset, data.payload.size()),
            std::tuple(kFirst + 2, k4GiB, 2));
  EXPECT_EQ(std::get<ControlFrame>(frames.Next().value()).control, kClearToSend);
  EXPECT_FALSE(frames.Next());
  EXPECT_TRUE(frames.ok());
}

TEST(Wire, WritesAndReadsTheGoldenRma) {
  using enum Rma::Verb;
  const std::vector<std::pair<MessageHeader, std::string>> golden{
      {{.tag = 9, .size = 2, .immediate = 5, .rma = {300, 2, kPut}, .has_immediate = true},
       "21 f8ffffff 0000 0900000000000000 00 02 05 01 ac02 02 6868"},
      {{.tag = 9, .rma = {0, 5000, kGet}}, "20 f8ffffff 0000 0900000000000000 00 00 02 00 8827"},
      {{.tag = 9,
        .size = 2,
        .rma = {1, 1, kFetch, AtomicOp::kCompareAndSwap, AtomicType::kUint8},
        .sequence = 0xfff8},
       "20 f8ffffff f8ff 0900000000000000 00 02 04 01 01 0c 01 6868"},
      {{.tag = kFirst.value(), .rma = {.verb = kReply, .verdict = Verdict::kOutOfBounds}},
       "20 f8ffffff 0000 f8ffffff00000000 00 00 05 02"}};
  for (const auto& [header, digits] : golden) {
    Buffer bytes(WholeMessageSize(header) + header.size, std::byte{0x68});
    Writer writer(bytes);
    WriteWholeMessage(writer, kFirst, header);
    EXPECT_EQ(bytes, Hex(digits));
    EXPECT_EQ(std::get<MessageFrame>(FrameReader(bytes).Next().value()).header, header);
  }
}

TEST(Wire, WritesAndReadsTheGoldenHandshake) {
  const HandshakePacket handshake{
      HandshakePacket::Type::kConfirm,
      HandshakePacket::Reason::kNone,
      1,
      1,
      0x11,
      0x22,
      0x33,
      0x44,
      0x55,
      4 << 20,
      1472,
      1,
      true,
      {SampleLocator(), *Locator::From(Locator::Kind::kOpaque, Hex("ff"))},
      "n1",
      7};
  Buffer bytes(HandshakePacket::kMaxSize);
  bytes.resize(WriteHandshake(handshake, bytes));
  EXPECT_EQ(bytes, GoldenHandshake());
  EXPECT_EQ(ParseHandshake(Verified::From(bytes).value()), handshake);
  EXPECT_FALSE(ParsePacket(Verified::From(bytes).value()));
}

#if defined(__x86_64__)
TEST(Wire, HashingLeavesTheVectorRegistersClean) {
  std::array<unsigned, 4> features{};
  __get_cpuid_count(0xd, 1, &features[0], &features[1], &features[2], &features[3]);
  if ((features[0] & 4) == 0) GTEST_SKIP() << "this processor does not say which are in use";
  const Buffer bytes = Pattern(1472);
  Hash(bytes);  // The first call also chooses the instructions.
  Hash(bytes);
  unsigned in_use = 0;
  asm volatile("xgetbv" : "=a"(in_use) : "c"(1) : "edx");
  constexpr unsigned kUpperHalves = 1 << 2 | 1 << 6;  // Of the 256-bit and 512-bit registers.
  EXPECT_EQ(in_use & kUpperHalves, 0U);
}
#endif

TEST(Wire, TheLargestHandshakePacketFitsItsStatedSize) {
  Buffer bytes(HandshakePacket::kMaxSize);
  const Locator widest = *Locator::From(Locator::Kind::kOpaque, Pattern(Locator::kMaxSize));
  EXPECT_LE(WriteHandshake({.from = 1,
                            .locators = std::vector(Address::kMaxLocators, widest),
                            .host = std::string(HandshakePacket::kMaxHost, 'x')},
                           bytes),
            HandshakePacket::kMaxSize);
}

TEST(Wire, WritesAndReadsTheGoldenAddress) {
  const Address address{0x0102030405060708, {SampleLocator(), SampleLocator()}, "n1", 7};
  Buffer golden =
      Hex("01 0807060504030201 05 04 07000000 01 06 0a000001 1b58 01 06 0a000001 1b58 04 02 6e31");
  golden.resize(Address::kSize);
  const auto bytes = address.ToBytes();
  EXPECT_EQ(Buffer(bytes.begin(), bytes.end()), golden);
  EXPECT_EQ(Must(Address::FromBytes(golden)), address);
  const Address plain{.locators = address.locators};
  auto later = Address{.locators = address.locators, .rank = 1}.ToBytes();
  later[9] = std::byte{7};  // The rank becomes an entry that only a later release knows.
  EXPECT_EQ(Must(Address::FromBytes(later)), plain);
  EXPECT_TRUE(Is(Address::FromBytes(Pattern(64)).status(), StatusCode::kInvalidArgument));
  EXPECT_TRUE(Is(Address::FromBytes(Pattern(63)).status(), StatusCode::kInvalidArgument, "not 63"));
}

TEST(Wire, AnAddressHoldsOnlyTheLocatorsOfInterfaces) {
  const Locator local = *Locator::From(Locator::Kind::kLocal, Pattern(16));
  const Address mixed{.locators = {local, Locator(), SampleLocator()}, .host = "n1"};
  EXPECT_EQ(Must(Address::FromBytes(mixed.ToBytes())),
            (Address{.locators = {SampleLocator()}, .host = "n1"}));

  Buffer with_local =
      Hex("01 0807060504030201 01 06 0a000001 1b58 06 10 0102030405060708 0102030405060708");
  with_local.resize(Address::kSize);
  EXPECT_TRUE(Is(Address::FromBytes(with_local).status(), StatusCode::kInvalidArgument));
}

TEST(Wire, EveryAddressThatIsAcceptedReadsBack) {
  Random random(1);
  int accepted = 0;
  for (int round = 0; round < 20'000; ++round) {
    Buffer bytes = Hex("01 0807060504030201");
    for (uint64_t entries = random.Next() % 5; entries > 0; --entries) {
      const size_t size = std::array<size_t, 6>{0, 1, 4, 6, 16, 18}[random.Next() % 6];
      bytes.push_back(static_cast<std::byte>(random.Next() % 8));
      bytes.push_back(static_cast<std::byte>(size));
      bytes.resize(bytes.size() + size, std::byte{'x'});
    }
    bytes.resize(Address::kSize);
    const Result<Address> address = Address::FromBytes(bytes);
    if (!address.ok()) continue;
    ++accepted;
    ASSERT_EQ(Must(Address::FromBytes(address->ToBytes())), *address);
  }
  EXPECT_GT(accepted, 1000);
}

TEST(Wire, ABulkFragmentSpendsAtMost40Bytes) { EXPECT_LE(kPacketOverhead + DataFrame::kSize, 40U); }

TEST(Wire, RejectsEveryFlippedBitTruncationAndSwappedWord) {
  Buffer good = Pattern(1472);
  Seal(good);
  ASSERT_TRUE(Verified::From(good));
  for (size_t bit = 0; bit < 8 * good.size(); ++bit) {
    Buffer bad = good;
    bad[bit / 8] ^= std::byte{1} << (bit % 8);
    ASSERT_FALSE(Verified::From(bad)) << "bit " << bit;
  }
  for (size_t size = 0; size < good.size(); ++size) {
    ASSERT_FALSE(Verified::From(std::span(good).first(size))) << "size " << size;
  }
  for (size_t word = 4; word < good.size(); word += 4) {
    Buffer bad = good;
    std::swap_ranges(bad.data(), &bad[4], &bad[word]);
    ASSERT_FALSE(Verified::From(bad)) << "word " << word;
  }
}

TEST(Wire, RefusesMalformedFrames) {
  for (const char* frame : {
           "ff",                                                        // An unknown type.
           "01 00000000 00 00",                                         // An ack of nothing.
           "01 00000000 00 02 01 00 01",                                // Runs that touch.
           "02 01 05 0a0000011b",                                       // A short IPv4 locator.
           "10 00000000 0000 0000000000000000 00 05 6869",              // A payload cut short.
           "10 00000000 0000 0000000000000000 8080808010 00",           // A context past 32 bits.
           "18 00000000 0000 0000000000000000 00 02 0100 0200 6869",    // A fragment past the end.
           "18 00000000 0000 0000000000000000 00 818004 0000 0100 68",  // Too long to be short.
           "03 0000000000000000 000000000000 0000",                     // Data without any.
           "04 00000000 0a 00 00",                                      // An unknown control.
           "04 00000000 01 00 ffffffffffffffffff02",                    // A varint past 64 bits.
       }) {
    const Buffer bytes = Hex(frame);
    FrameReader frames(bytes);
    EXPECT_FALSE(frames.Next()) << frame;
    EXPECT_FALSE(frames.ok()) << frame;
  }
}

}  // namespace
}  // namespace holdfast::wire
