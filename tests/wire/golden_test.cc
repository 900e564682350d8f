// The golden datagrams were assembled from docs/wire-format.md, and their checksums, proofs and
// ciphertext were worked out apart from this code. A change that breaks them is a new wire version.

#include <limits>
#include <map>

#include "base/subnet.h"
#include "tests/support/support.h"
#include "tests/wire/samples.h"
#include "wire/datagram_text.h"
#include "wire/frames.h"
#include "wire/locator.h"
#include "wire/packet.h"
#include "wire/reset.h"
#include "wire/route_probe.h"

namespace holdfast::wire {
namespace {

template <typename Write>
Buffer Written(Write write) {
  Buffer bytes(100);
  Writer writer(bytes);
  write(writer);
  bytes.resize(writer.size());
  return bytes;
}

// It points into `bytes`, which must hold nothing else.
template <typename Kind>
Kind OnlyFrame(const Buffer& bytes) {
  FrameReader frames(bytes);
  const auto frame = std::get<Kind>(frames.Next().value());
  EXPECT_TRUE(!frames.Next() && frames.ok());
  return frame;
}

// Packets

Buffer GoldenPacket() {
  return Hex(
      "a3 12 0807060504030201 feffffff"  // both flags, rail 1 to 2, connection, packet number
      "01 04000000 ac02 02 03 02 08"     // ack: up to 4 past the wrap, 300 us, runs 3, gap 2, 8
      "02 01 06 0a000001 1b58"           // ping from 10.0.0.1:7000
      "13 f8ffffff f8ff 2a00000000000000 07 02 8101 6869"  // whole message, with immediate data
      "18 f9ffffff f9ff 2a00000000000000 07 d00f e803 0200 6869"  // fragment at 1000 of 2000
      "14 faffffff faff 2a00000000000000 07 8080808020"           // request to send of 8 GiB
      "03 faffffff00000000 000000000100 0200 6869"                // data at 4 GiB
      "04 fbffffff 01 faffffff0f 8001"                            // control: pull 128 bytes
      "a24b6aa78785c538"                                          // checksum
  );
}

constexpr MessageHeader kWhole{42, 2, 129, {}, 7, 0xfff8, true, true, false};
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

TEST(Wire, WritesAndReadsASprayedPacketThatShowsAnOutlet) {
  PacketHeader header = kHeader;
  header.sprayed = true;
  Buffer bytes(100);
  PacketWriter packet(bytes);
  WriteOutlet(packet.frames(), {5});
  bytes.resize(packet.Finish(header));
  EXPECT_EQ(bytes, Hex("83 12 0807060504030201 feffffff 0b05 9a99c4af31d12adb"));
  const Packet read = ParsePacket(Verified::From(bytes).value()).value();
  EXPECT_EQ(read.header, header);
  EXPECT_EQ(std::get<OutletFrame>(FrameReader(read.frames).Next().value()).outlet, 5);
}

TEST(Wire, WritesAndReadsTheGoldenEncryptedPacket) {
  const Buffer golden =
      Hex("a7 12 0807060504030201 feffffff f3b9"  // header, and its checksum
          "a510b79be779433089"                    // a ping, under the secret of all zeros
          "6c37db36f1eca79b0924341a7ce1766d"      // tag
      );
  PacketCiphers ciphers{PacketCipher({}), PacketCipher({})};
  Buffer bytes(1200);
  PacketWriter writer(bytes, &ciphers.outgoing);
  WritePing(writer.frames(), SampleLocator());
  bytes.resize(writer.Finish(kHeader));
  EXPECT_EQ(bytes, golden);

  const Packet packet =
      EncryptedPacket::From(golden).value().Decrypt(ciphers.incoming, bytes).value();
  EXPECT_EQ(packet.header, kHeader);
  EXPECT_EQ(packet.size(), golden.size());
  EXPECT_EQ(std::get<PingFrame>(FrameReader(packet.frames).Next().value()).locator,
            SampleLocator());
}

// The full number is 2^32 + 2, so the key and the nonce depend on bits that are not sent.
TEST(Wire, WritesAndReadsEachGoldenFlag) {
  const std::vector<std::tuple<PacketHeader, bool, std::string>> golden{
      {{}, false, "a0 00 0000000000000000 02000000 0b05 795a8eb349e42869"},
      {{.prompt = true}, false, "a1 00 0000000000000000 02000000 0b05 2b762b6b9661beae"},
      {{.alternate_port = true}, false, "a2 00 0000000000000000 02000000 0b05 12a9192bd9434e20"},
      {{.redundant = true}, false, "a8 00 0000000000000000 02000000 0b05 cb54eabb613e74ee"},
      {{.sprayed = true}, false, "80 00 0000000000000000 02000000 0b05 ee27474d266c8bfa"},
      {{.redundant = true},
       true,
       "ac 00 0000000000000000 02000000 20e2 ed58 6d4e3ba2b605b8f87022b3cf974e3257"},
      {{.sprayed = true},
       true,
       "84 00 0000000000000000 02000000 07e8 ed58 a93e1728d1067cf37809e85ece903c29"},
  };
  for (auto [header, encrypted, digits] : golden) {
    SCOPED_TRACE(digits);
    header.number = 2;
    PacketCiphers ciphers{PacketCipher({}), PacketCipher({})};
    Buffer bytes(100);
    PacketWriter writer(bytes, encrypted ? &ciphers.outgoing : nullptr);
    WriteOutlet(writer.frames(), {5});
    bytes.resize(writer.Finish(header));
    EXPECT_EQ(bytes, Hex(digits));
    Buffer room;
    const std::optional<Packet> packet =
        encrypted ? EncryptedPacket::From(bytes).value().Decrypt(ciphers.incoming, room)
                  : ParsePacket(Verified::From(bytes).value());
    EXPECT_EQ(packet.value().header, header);
    EXPECT_EQ(Copy(packet.value().frames), Hex("0b 05"));
  }
}

TEST(Wire, WritesAndReadsTheGoldenPacketWithoutAChecksum) {
  Buffer bytes(100, std::byte{0xff});
  PacketWriter packet(bytes);
  WriteOutlet(packet.frames(), {5});
  bytes.resize(packet.Finish(kHeader, /*checksum=*/false));
  EXPECT_EQ(bytes, Hex("a3 12 0807060504030201 feffffff 0b05 0000000000000000"));
  EXPECT_EQ(ParsePacket(Verified::From(bytes, /*unsealed=*/true).value()).value().header, kHeader);
  EXPECT_FALSE(Verified::From(bytes));
}

TEST(Wire, WritesAndReadsTheGoldenReset) {
  const Buffer golden = Hex("b0 12 0807060504030201 05 0825dfcc4805dff6 7b6c3dc03551a03c");
  Reset reset{kHeader.rail, kHeader.connection, Reason::kClosed};
  reset.signature = reset.SignatureUnder({std::byte{1}});
  const auto bytes = reset.ToBytes();
  EXPECT_EQ(Buffer(bytes.begin(), bytes.end()), golden);
  EXPECT_EQ(Reset::From(Verified::From(golden).value()), reset);
}

TEST(Wire, KnowsTheGoldenRouteProbe) {
  const std::array probe{std::byte{0x48}, std::byte{0x46}, std::byte{0x52}, std::byte{0x54}};
  EXPECT_EQ(kRouteProbe, probe);
  EXPECT_EQ(DescribeDatagram(probe), "route probe");
  EXPECT_FALSE(IsRouteProbe(std::span(probe).first(3)));
}

// Frames

TEST(Wire, WritesAndReadsTheGoldenRequestForOutletsAndPadding) {
  Buffer bytes(6, std::byte{0xff});
  Writer writer(bytes);
  WriteOutlet(writer, {0});
  WritePadding(writer);
  EXPECT_EQ(bytes, Hex("0b 00 00 000000"));
  EXPECT_EQ(OnlyFrame<OutletFrame>(bytes).outlet, 0);
  EXPECT_EQ(OnlyFrame<OutletFrame>(Hex("0b 07 00 0b01 3f")).outlet, 7) << "padding hides the rest";
}

TEST(Wire, WritesAndReadsEachGoldenControl) {
  using enum Control::Type;
  constexpr OperationNumber kNoSubject{0};
  const std::vector<std::pair<Control, std::string>> golden{
      {{kMatched, kFirst, 0}, "04 f8ffffff 02 f8ffffff0f 00"},
      {{kDeclined, kFirst, 0}, "04 f8ffffff 03 f8ffffff0f 00"},
      {{kWithdrawn, kFirst, 0}, "04 f8ffffff 04 f8ffffff0f 00"},
      {{kGrantBytes, kNoSubject, 65536}, "04 f8ffffff 05 00 808004"},
      {{kGrantHeaders, kNoSubject, 300}, "04 f8ffffff 06 00 ac02"},
      {{kRecall, kNoSubject, 0}, "04 f8ffffff 07 00 00"},
      {{kYield, kNoSubject, 128}, "04 f8ffffff 08 00 8001"},
      {{kClose, kNoSubject, 0}, "04 f8ffffff 09 00 00"},
  };
  for (const auto& one : golden) {
    EXPECT_EQ(Written([&](Writer& writer) { WriteControl(writer, kFirst, one.first); }),
              Hex(one.second));
    EXPECT_EQ(OnlyFrame<ControlFrame>(Hex(one.second)).control, one.first) << one.second;
  }
}

TEST(Wire, WritesAndReadsTheGoldenOfferAndItsReply) {
  const Buffer golden =
      Hex("05 f8ffffff00000000 000000000100 00001000 0807060504030201 0900000000000000 06 02");
  constexpr OfferFrame kOffer{kFirst, k4GiB, 1 << 20, 0x0102030405060708, 9};
  Buffer bytes(OfferFrame::kSize + OfferReplyFrame::kSize);
  Writer writer(bytes);
  WriteOffer(writer, kOffer);
  WriteOfferReply(writer, {OfferReplyFrame::Verdict::kSendAll});
  EXPECT_EQ(bytes, golden);
  FrameReader frames(golden);
  EXPECT_EQ(std::get<OfferFrame>(frames.Next().value()), kOffer);
  EXPECT_EQ(std::get<OfferReplyFrame>(frames.Next().value()).verdict,
            OfferReplyFrame::Verdict::kSendAll);
}

TEST(Wire, WritesAndReadsTheGoldenNoticeAndKeepAlive) {
  const Buffer golden = Hex("09 03 c00b 02 0000 01 06 0a000001 1b58 0a e807");
  const NoticeFrame notice{3, 1472, {Locator(), SampleLocator()}};
  Buffer bytes(golden.size());
  Writer writer(bytes);
  WriteNotice(writer, notice);
  WriteKeepAlive(writer, {1s});
  EXPECT_EQ(bytes, golden);
  FrameReader frames(golden);
  EXPECT_EQ(std::get<NoticeFrame>(frames.Next().value()), notice);
  EXPECT_EQ(std::get<KeepAliveFrame>(frames.Next().value()).interval, 1s);
}

TEST(Wire, WritesAndReadsTheGoldenParity) {
  const Buffer golden = Hex("07 f8ffffff 0001 030000 0200 6869");
  Buffer bytes(ParityFrame::kSize + 2);
  Writer writer(bytes);
  WriteParity(writer, kFirst, {256, 259}, 2);
  writer.PutBytes(Hex("6869"));
  EXPECT_EQ(bytes, golden);
  const auto frame = std::get<ParityFrame>(FrameReader(golden).Next().value());
  EXPECT_EQ(std::tuple(frame.offset, frame.covered, frame.parity.size()), std::tuple(256, 3, 2));
  EXPECT_FALSE(FrameReader(Hex("07 f8ffffff 0100 000001 0200 6869")).Next()) << "past 64 KiB";
}

TEST(Wire, WritesAndReadsTheGoldenAckWithFeedback) {
  const Buffer golden = Hex("08 f9ffffff 00 01 02 8001 07 03 808004");
  const std::vector<Range<PacketNumber>> acked = {{PacketNumber(), PacketNumber() + 2}};
  constexpr Feedback kFeedback{128, 7, 3, 65536};
  Buffer bytes(AckSize(acked, {}, kFeedback));
  Writer writer(bytes);
  WriteAck(writer, acked, {}, kFeedback);
  EXPECT_EQ(bytes, golden);
  EXPECT_EQ(std::get<AckFrame>(FrameReader(golden).Next().value()).feedback, kFeedback);
}

TEST(Wire, WritesAndReadsTheOtherGoldenOfferReplies) {
  using enum OfferReplyFrame::Verdict;
  for (const auto& one : {std::pair(kTaken, "06 00"), std::pair(kSendIt, "06 01")}) {
    EXPECT_EQ(Written([&](Writer& writer) { WriteOfferReply(writer, {one.first}); }),
              Hex(one.second));
    EXPECT_EQ(OnlyFrame<OfferReplyFrame>(Hex(one.second)).verdict, one.first);
  }
}

// One-sided operations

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
       "20 f8ffffff 0000 f8ffffff00000000 00 00 05 02"},
      {{.tag = kFirst.value(), .size = 2, .rma = {.verb = kReply}},
       "20 f8ffffff 0000 f8ffffff00000000 00 02 05 00 6868"},
      {{.tag = 9,
        .size = 2,
        .rma = {300, 2, kAccumulate, AtomicOp::kDifference, AtomicType::kUint16},
        .sequence = 0xfff8},
       "20 f8ffffff f8ff 0900000000000000 00 02 03 ac02 02 13 03 6868"},
      {{.tag = 9, .rma = {8, 4, kFetch, AtomicOp::kRead, AtomicType::kFloat}, .sequence = 0xfff8},
       "20 f8ffffff f8ff 0900000000000000 00 00 04 08 04 0a 08"},
      {{.tag = 9, .size = 65537, .rma = {300, 65537, kPut}, .rendezvous = true},
       "24 f8ffffff 0000 0900000000000000 00 818004 01 ac02 818004"}};
  for (const auto& [header, digits] : golden) {
    Buffer bytes(WholeMessageSize(header) + (header.rendezvous ? 0 : header.size), std::byte{0x68});
    Writer writer(bytes);
    WriteWholeMessage(writer, kFirst, header);
    EXPECT_EQ(bytes, Hex(digits));
    EXPECT_EQ(std::get<MessageFrame>(FrameReader(bytes).Next().value()).header, header);
  }
}

TEST(Wire, WritesAndReadsTheGoldenFragmentOfAPut) {
  const Buffer golden =
      Hex("29 f8ffffff 0000 0900000000000000 00 d00f 05 01 ac02 d00f e803 0200 6869");
  constexpr MessageHeader kPut{.tag = 9,
                               .size = 2000,
                               .immediate = 5,
                               .rma = {300, 2000, Rma::Verb::kPut},
                               .has_immediate = true};
  Buffer bytes(MessageFragmentSize(kPut) + 2);
  Writer writer(bytes);
  WriteMessageFragment(writer, kFirst, kPut, {1000, 1002});
  writer.PutBytes(Hex("6869"));
  EXPECT_EQ(bytes, golden);
  const auto frame = OnlyFrame<MessageFrame>(golden);
  EXPECT_EQ(frame.header, kPut);
  EXPECT_EQ(std::tuple(frame.offset, Copy(frame.payload)), std::tuple(1000, Hex("6869")));
}

TEST(Wire, WritesTheGoldenDataOfALongGet) {
  EXPECT_EQ(kMaxReply, 4096U);
  EXPECT_EQ(Written([](Writer& writer) {
              WriteData(writer, AnswerTo(kFirst), {0, 2});
            }),
            Hex("03 f8ffffff00000080 000000000000 0200"));
}

// The verb and its fields: `start`, and then one byte.
Buffer EndingWith(const char* start, int last) {
  Buffer bytes = Hex(start);
  bytes.push_back(static_cast<std::byte>(last));
  return bytes;
}

void ExpectRma(const Rma& rma, const Buffer& golden) {
  EXPECT_EQ(Written([&](Writer& writer) { PutRma(writer, rma); }), golden);
  Reader reader(golden);
  EXPECT_EQ(GetRma(reader), rma);
  EXPECT_TRUE(reader.ok() && reader.empty());
}

// In this test and the next two, the code of each is its place in the list.
TEST(Wire, EachResultHasItsGoldenCode) {
  using enum Verdict;
  int code = 0;
  for (const Verdict verdict : {kDone, kNoSuchKey, kOutOfBounds, kNotReadable, kNotWritable,
                                kNoQueue, kClosing, kRevoked, kWithdrawn})
    ExpectRma({.verb = Rma::Verb::kReply, .verdict = verdict}, EndingWith("05", code++));
}

TEST(Wire, EachOperatorHasItsGoldenCode) {
  using enum AtomicOp;
  int code = 0;
  for (const AtomicOp op : {kSum,
                            kProduct,
                            kMin,
                            kMax,
                            kLogicalAnd,
                            kLogicalOr,
                            kLogicalXor,
                            kBitAnd,
                            kBitOr,
                            kBitXor,
                            kRead,
                            kWrite,
                            kCompareAndSwap,
                            kSwapIfUnequal,
                            kSwapIfAtMost,
                            kSwapIfLess,
                            kSwapIfAtLeast,
                            kSwapIfGreater,
                            kMaskedSwap,
                            kDifference}) {
    const Rma rma{0, 1, Rma::Verb::kFetch, op, AtomicType::kInt8};
    Buffer golden = EndingWith("04 00 01", code);
    golden.push_back(std::byte{0});
    ExpectRma(rma, golden);
    EXPECT_EQ(rma.payload_size(), code == 10 ? 0U : code >= 12 && code <= 18 ? 2U : 1U) << code;
    ++code;
  }
}

// What this processor adds to the code of an element type.
int FormatBits(int code) {
  const std::map<int, int> by_precision{{64, 0x00}, {113, 0x40}, {106, 0x80}, {53, 0xc0}};
  return code == 12 || code == 13 ? by_precision.at(std::numeric_limits<long double>::digits) : 0;
}

TEST(Wire, EachElementTypeHasItsGoldenCode) {
  using enum AtomicType;
  int code = 0;
  for (const AtomicType type :
       {kInt8, kUint8, kInt16, kUint16, kInt32, kUint32, kInt64, kUint64, kFloat, kDouble,
        kFloatComplex, kDoubleComplex, kLongDouble, kLongDoubleComplex, kInt128, kUint128}) {
    ExpectRma({0, 32, Rma::Verb::kAccumulate, AtomicOp::kSum, type},
              EndingWith("03 00 20 00", code | FormatBits(code)));
    ++code;
  }
}

TEST(Wire, AnotherFormatOfLongDoubleOrAFormatOnAnotherTypeIsMalformed) {
  for (int byte = 0; byte <= 0xff; ++byte) {
    // An atomic read of 32 bytes, which every element type allows.
    const Buffer bytes = EndingWith("20 f8ffffff f8ff 0900000000000000 00 00 04 00 20 0a", byte);
    const int code = byte & 0x0f;
    FrameReader frames(bytes);
    EXPECT_EQ(frames.Next().has_value(), byte == (code | FormatBits(code))) << byte;
    EXPECT_EQ(frames.ok(), byte == (code | FormatBits(code))) << byte;
  }
}

// Locators and addresses

Locator Ipv6Locator(const char* text = "[2001:db8::7]:7000") {
  return Must(Address::Resolve(text)).locators.front();
}

Locator OpaqueLocator() { return *Locator::From(Locator::Kind::kOpaque, Hex("aabbcc")); }

TEST(Wire, WritesAndReadsEachGoldenLocator) {
  const std::vector<std::pair<Locator, std::string>> golden{
      {Ipv6Locator(), "02 12 20010db80000000000000000000000071b58"},
      {OpaqueLocator(), "03 03 aabbcc"},
      {LocalLocator(0x0102030405060708, 0xa1a2a3a4a5a6),
       "06 10 0807060504030201 a6a5a4a3a2a10000"}};
  for (const auto& one : golden) {
    const Buffer bytes = Hex(one.second);
    EXPECT_EQ(Written([&](Writer& writer) { PutLocator(writer, one.first); }), bytes);
    Reader reader(bytes);
    EXPECT_EQ(GetLocator(reader), one.first) << one.second;
  }
}

TEST(Wire, WritesAndReadsTheGoldenAddress) {
  const Address address{
      0x0102030405060708, {SampleLocator(), SampleLocator()}, "n1", 7, {std::byte{9}}};
  Buffer golden = Hex(std::string(kAddressStart) + "a0 07 24 39 0a 01 1b58 20 00 81 6e31");
  golden.resize(Address::kSize);
  const auto bytes = address.ToBytes();
  EXPECT_EQ(Buffer(bytes.begin(), bytes.end()), golden);
  EXPECT_EQ(Must(Address::FromBytes(golden)), address);
  const Address plain{.locators = address.locators};
  auto later = Address{.locators = address.locators, .rank = 1}.ToBytes();
  later[21] = std::byte{0xe0};  // The rank becomes an entry that only a later release knows.
  EXPECT_EQ(Must(Address::FromBytes(later)), plain);
  later[0] = std::byte{1};
  EXPECT_TRUE(
      Is(Address::FromBytes(later).status(), StatusCode::kInvalidArgument, "wire version 1"));
  EXPECT_TRUE(Is(Address::FromBytes(Pattern(64)).status(), StatusCode::kInvalidArgument));
  EXPECT_TRUE(Is(Address::FromBytes(Pattern(63)).status(), StatusCode::kInvalidArgument, "not 63"));
}

TEST(Wire, WritesAndReadsEachGoldenEntryOfAnAddress) {
  const std::vector<std::pair<Address, std::string>> golden{
      {{.locators = {Ipv6Locator(), SampleLocator(), Ipv6Locator("[2001:db8::8]:7001")}},
       "49 0f8003 20010db8071b58 24 39 0a011b58 44 008002 0859"},
      {{.locators = {OpaqueLocator()}, .rank = 0x010203}, "a2 030201 62 aabbcc"},
      {{.locators = {LocalLocator(0x0708, 0xa1a2a3a4a5a6)}}, "c7 0807 a6a5a4a3a2a1"}};
  for (auto [address, entries] : golden) {
    address.incarnation = 0x0102030405060708;
    address.token = {std::byte{9}};
    Buffer bytes = Hex(kAddressStart + entries);
    bytes.resize(64);
    EXPECT_EQ(Copy(address.ToBytes()), bytes);
    EXPECT_EQ(Must(Address::FromBytes(bytes)), address) << entries;
  }
}

}  // namespace
}  // namespace holdfast::wire
