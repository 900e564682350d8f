// The golden datagrams were assembled from docs/wire-format.md, and their checksums, proofs and
// ciphertext were worked out apart from this code. A change that breaks them is a new wire version.

#if defined(__x86_64__)
#include <cpuid.h>
#endif

#include "absl/strings/escaping.h"
#include "absl/strings/str_replace.h"
#include "base/subnet.h"
#include "crypto/noise.h"
#include "tests/support/support.h"
#include "wire/datagram_text.h"
#include "wire/fragment_run.h"
#include "wire/frames.h"
#include "wire/handshake_packet.h"
#include "wire/packet.h"
#include "wire/parameters.h"
#include "wire/reset.h"
#include "wire/route_probe.h"

namespace holdfast::wire {
namespace {

Buffer Hex(const std::string& digits) {
  const std::string text = absl::HexStringToBytes(absl::StrReplaceAll(digits, {{" ", ""}}));
  const Bytes bytes = std::as_bytes(std::span(text));
  return {bytes.begin(), bytes.end()};
}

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

Buffer GoldenHandshake() {
  return Hex(
      "48465354 03 00 02 02"  // magic, confirm, no reason, versions 2 to 2
      "1100000000000000 2200000000000000 3300000000000000"  // job, from, to
      "4400000000000000 5500000000000000"                   // nonce, cookie
      "000000000000 00 01"                // unused; locator 0, from another source port
      "01 01 06 0a000001 1b58"            // one locator
      "02 6e31 07000000"                  // host, rank
      "03 01 12"                          // token and secret, interface 1, rail 1 to 2
      "6600000000000000 0000"             // stamp, size of the welcome
      "0200 6869 0000"                    // Noise, padding
      "ae6a1929cbd8c01b393fabb1c2905118"  // proof under the key "key"
      "b5360c118e85e415"                  // checksum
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

TEST(Wire, WritesAndReadsASprayedPacketThatShowsAnOutlet) {
  PacketHeader header = kHeader;
  header.sprayed = true;
  Buffer bytes(100);
  PacketWriter packet(bytes);
  WriteOutlet(packet.frames(), {5});
  bytes.resize(packet.Finish(header));
  EXPECT_EQ(Buffer(bytes.begin(), bytes.end() - kChecksumSize),
            Hex("83 12 0807060504030201 feffffff 0b 05"));
  const Packet read = ParsePacket(Verified::From(bytes).value()).value();
  EXPECT_EQ(read.header, header);
  EXPECT_EQ(std::get<OutletFrame>(FrameReader(read.frames).Next().value()).outlet, 5);
}

// Ten packets with fragments of 100 bytes, of which `change` may alter the seventh.
size_t LengthOfRun(bool rendezvous, void (*change)(PacketHeader&, Range<uint64_t>&, MessageHeader&),
                   std::optional<size_t> flipped_byte = {}) {
  Buffer bytes;
  size_t stride = 0;
  for (uint32_t i = 0; i < 10; ++i) {
    PacketHeader header{.number = UINT32_MAX - 3 + i};
    Range<uint64_t> range{100 * i, 100 * (i + 1)};
    MessageHeader message = kFragmented;
    if (i == 6 && change != nullptr) change(header, range, message);
    Buffer datagram(200);
    PacketWriter packet(datagram);
    rendezvous ? WriteData(packet.frames(), kFirst, range)
               : WriteMessageFragment(packet.frames(), kFirst, message, range);
    packet.frames().PutBytes(Pattern(100, i));
    datagram.resize(stride = packet.Finish(header));
    if (i == 6 && flipped_byte) datagram.at(*flipped_byte) ^= std::byte{1};
    bytes.insert(bytes.end(), datagram.begin(), datagram.end());
  }
  const Burst burst{{}, bytes, stride};
  FragmentRun run =
      FragmentRun::From(ParsePacket(Verified::From(burst[0]).value()).value(), burst, 0).value();
  const size_t length = run.count();
  for (uint32_t i = 0; run.count() > 0; run.DropFront(), ++i) {
    EXPECT_EQ(run.offset(), 100 * i);
    EXPECT_EQ(run.front().header.number, UINT32_MAX - 3 + i);
    EXPECT_TRUE(std::ranges::equal(run.Fragment(0), Pattern(100, i)));
  }
  return length;
}

TEST(Wire, ARunOfFragmentsEndsAtThePacketThatDiffersOrIsDamaged) {
  for (const bool rendezvous : {false, true}) {
    EXPECT_EQ(LengthOfRun(rendezvous, nullptr), 10U);
    for (size_t byte = 0; byte < 139; ++byte) EXPECT_EQ(LengthOfRun(rendezvous, nullptr, byte), 6U);
    EXPECT_EQ(LengthOfRun(rendezvous, [](auto& header, auto&, auto&) { ++header.number; }), 6U);
    EXPECT_EQ(LengthOfRun(rendezvous, [](auto& header, auto&, auto&) { header.prompt = true; }),
              6U);
    EXPECT_EQ(LengthOfRun(rendezvous, [](auto&, auto& range, auto&) { range = {0, 100}; }), 6U);
  }
  EXPECT_EQ(LengthOfRun(false, [](auto&, auto&, auto& message) { ++message.tag; }), 6U);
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
  const HandshakePacket handshake{.type = HandshakePacket::Type::kConfirm,
                                  .job = 0x11,
                                  .from = 0x22,
                                  .to = 0x33,
                                  .nonce = 0x44,
                                  .cookie = 0x55,
                                  .alternate_port = true,
                                  .locator = SampleLocator(),
                                  .host = "n1",
                                  .rank = 7,
                                  .with_token = true,
                                  .with_secret = true,
                                  .interface = 1,
                                  .rail = {1, 2},
                                  .stamp = 0x66,
                                  .noise = Hex("6869")};
  const crypto::Hmac prover(crypto::BytesOf("key"));
  Buffer bytes(HandshakePacket::kMaxSize);
  bytes.resize(WriteHandshake(handshake, &prover, bytes, /*least=*/115));
  EXPECT_EQ(bytes, GoldenHandshake());
  const Verified verified = Verified::From(bytes).value();
  EXPECT_EQ(ParseHandshake(verified), handshake);
  EXPECT_FALSE(ParsePacket(verified));
  EXPECT_TRUE(IsProved(verified, prover));
  EXPECT_FALSE(IsProved(verified, crypto::Hmac(crypto::BytesOf("other"))));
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

TEST(Wire, WritesAndReadsTheGoldenReset) {
  const Buffer golden = Hex("b0 12 0807060504030201 05 0825dfcc4805dff6 7b6c3dc03551a03c");
  Reset reset{kHeader.rail, kHeader.connection, Reason::kClosed};
  reset.signature = reset.SignatureUnder({std::byte{1}});
  const auto bytes = reset.ToBytes();
  EXPECT_EQ(Buffer(bytes.begin(), bytes.end()), golden);
  EXPECT_EQ(Reset::From(Verified::From(golden).value()), reset);
}

constexpr const char* kGoldenParameters =
    "01 08 01 06 0a000001 1b58"                     // locators
    "02 0c 020000000000000000000000"                // token
    "03 10 03000000000000000000000000000000"        // reset key
    "04 01 01 05 02 8001 06 02 b009"                // encrypt, receive buffer, datagram size
    "07 01 07 08 01 08 09 01 09 0a 01 0a 0b 01 0b"  // allowances
    "0c 01 01";                                     // lossless

Parameters SampleParameters() {
  return {
      {SampleLocator()}, {std::byte{2}}, {std::byte{3}}, true, 128, 1200, {7, 8, 9, 10, 11}, true};
}

TEST(Wire, WritesAndReadsTheGoldenParameters) {
  EXPECT_EQ(SampleParameters().ToBytes(), Hex(kGoldenParameters));
  EXPECT_EQ(Parameters::From(Hex(kGoldenParameters)), SampleParameters());
}

TEST(Wire, RefusesParametersThatCannotWork) {
  for (const char* more :
       {"07 01 00", "08 01 00", "02 01 00", "05 02 0000", "0b 05 ff", "01 03 01 01 00"})
    EXPECT_FALSE(Parameters::From(Hex(std::string(kGoldenParameters) + more))) << more;
  EXPECT_FALSE(Parameters::From(Hex("01 08 01 06 0a000001 1b58"))) << "it has no reset key";
}

TEST(Wire, SkipsWhatOnlyALaterReleaseKnows) {
  Parameters expected = SampleParameters();
  expected.locators = {SampleLocator(), Locator(), SampleLocator()};
  EXPECT_EQ(Parameters::From(Hex(std::string(kGoldenParameters) +
                                 "e807 03 aabbcc"                           // parameter 1000
                                 "01 0c 2a 02 aabb 01 06 0a000001 1b58")),  // a locator of kind 42
            expected);

  const Buffer bytes = Hex("40 02 aabb ff 00 02 2a 01 aa 04 00000000 2a 00 00 41 01 aa");
  FrameReader frames(bytes);
  EXPECT_EQ(std::get<PingFrame>(frames.Next().value()).locator, Locator());
  EXPECT_EQ(static_cast<int>(std::get<ControlFrame>(frames.Next().value()).control.type), 42);
  EXPECT_FALSE(frames.Next());
  EXPECT_TRUE(frames.ok());
}

TEST(Wire, KnowsTheGoldenRouteProbe) {
  const std::array probe{std::byte{0x48}, std::byte{0x46}, std::byte{0x52}, std::byte{0x54}};
  EXPECT_EQ(kRouteProbe, probe);
  EXPECT_EQ(DescribeDatagram(probe), "route probe");
  EXPECT_FALSE(IsRouteProbe(std::span(probe).first(3)));
}

TEST(Wire, NamesTheDatagramsOfVersion1) {
  Buffer packet = Hex("d1 00 0807060504030201 f8ffffff 00 0000000000000000");
  Buffer hello =
      Hex("48465354 01 00 01 01 1100000000000000 2200000000000000 0000000000000000 4400000000000000"
          "0000000000000000 00004000 c005 00 00 01 01 06 0a000001 1b58 02 6e31 07000000 "
          "0000000000000000");
  for (Buffer* datagram : {&packet, &hello}) {
    Seal(*datagram);
    EXPECT_NE(DescribeDatagram(*datagram).find("wire version 1,"), std::string::npos);
  }
}

TEST(Wire, ADescriptionHasNoConnectionIdAndNoRegionKey) {
  Buffer bytes(1200);
  PacketWriter packet(bytes);
  WriteWholeMessage(packet.frames(), kFirst, {.tag = 0xabcdef, .rma = {16, 8, Rma::Verb::kGet}});
  bytes.resize(packet.Finish(kHeader));
  EXPECT_EQ(DescribeDatagram(bytes),
            "get operation=4294967288 offset=16 length=8; packet=4294967294 rail=1>2 prompt");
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

TEST(Wire, AHelloIsAsLargeAsTheLargestChallengeAndTheLargestWelcomeFits) {
  const Locator widest = *Locator::From(Locator::Kind::kOpaque, Pattern(Locator::kMaxSize));
  const crypto::Hmac prover(crypto::BytesOf("key"));
  HandshakePacket packet{.locator = widest,
                         .host = std::string(HandshakePacket::kMaxHost, 'x'),
                         .local = LocalLocator(1, 2)};
  Buffer bytes(2 * HandshakePacket::kMaxSize);
  EXPECT_EQ(WriteHandshake(packet, &prover, bytes), HandshakePacket::kHelloSize);
  constexpr uint32_t kMost = UINT32_MAX;
  packet.noise = Parameters{std::vector(Address::kMaxLocators, widest), {}, {}, true, kMost, kMost,
                            {kMost, kMost, kMost, kMost, kMost}}
                     .ToBytes();
  EXPECT_LE(WriteHandshake(packet, &prover, bytes) + crypto::Noise::kOverhead,
            HandshakePacket::kMaxSize);
}

// The format, an incarnation and a token.
constexpr const char* kAddressStart = "02 0807060504030201 090000000000000000000000";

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

std::vector<Locator> LocatorsOf(std::initializer_list<const char*> texts) {
  std::vector<Locator> locators;
  for (const char* text : texts) locators.push_back(Must(Address::Resolve(text)).locators.front());
  return locators;
}

Address Published(const Address& address) { return Must(Address::FromBytes(address.ToBytes())); }

TEST(Wire, AnAddressHoldsSharedMemoryAndAnyOneLocatorOfEachFamily) {
  using enum Locator::Kind;
  const Buffer ones(32, std::byte{0xff});
  const auto widest = [&](Locator::Kind kind, size_t size) {
    return *Locator::From(kind, std::span(ones).first(size));
  };
  const Address ip{
      .locators = {widest(kIpv4, 6), LocalLocator(0xffff, kLocalNameBits), widest(kIpv6, 18)},
      .rank = 0xffffff};
  EXPECT_EQ(Published(ip), ip);
  const Address opaque{.locators = {widest(kOpaque, 32)}, .rank = UINT32_MAX};
  EXPECT_EQ(Published(opaque), opaque);
}

TEST(Wire, AnAddressHoldsManyLocatorsThatAreAlike) {
  const Address address{
      .locators = LocatorsOf({"10.77.0.1:40000", "10.77.1.1:40000", "172.17.0.1:40000",
                              "172.18.0.1:40000", "172.19.0.1:40000", "172.20.0.1:40000",
                              "172.21.0.1:40000", "172.22.0.1:40000", "172.23.0.1:40000"}),
      .rank = 1000};
  EXPECT_EQ(Published(address), address);
}

TEST(Wire, OneFamilyDoesNotCrowdTheOtherOutOfAnAddress) {
  Address address{.host = "n1"};
  for (size_t i = 0; i < 10; ++i)
    address.locators.push_back(*Locator::From(Locator::Kind::kIpv4, Pattern(6, i)));
  address.locators.push_back(LocalLocator(0x1234'5678, 9));
  address.locators.emplace_back();
  address.locators.push_back(LocatorsOf({"[2001:db8::7]:40000"}).front());
  EXPECT_EQ(Published(address).locators,
            (std::vector{address.locators[0], address.locators[1], LocalLocator(0x5678, 9),
                         address.locators.back()}));
}

TEST(Wire, ALinkLocalAddressTakesOnlySpareRoomUnlessItIsTheLikeliest) {
  Address address{.locators = LocatorsOf({"192.168.1.1:40000", "172.20.5.2:40000",
                                          "10.77.2.3:40000", "[fe80::1234:56ff:fe78:9abc]:40000"}),
                  .rank = 1};
  address.locators.push_back(LocalLocator(1, 9));
  const Locator link_local = address.locators[3];
  EXPECT_EQ(Published(address).locators[2], address.locators[2]);
  std::swap(address.locators[0], address.locators[3]);
  EXPECT_EQ(Published(address).locators[0], link_local);
}

TEST(Wire, AnAddressHoldsANameWholeOrUpToItsFirstDot) {
  const auto name = [](const std::string& host) {
    return Published({.locators = {SampleLocator()}, .host = host}).host;
  };
  EXPECT_EQ(name("node17.example"), "node17.example");
  EXPECT_EQ(name("node17." + std::string(40, 'x')), "node17");
  EXPECT_EQ(name(std::string(40, 'x')), "");
}

TEST(Wire, AnAddressWhoseEntryDoesNotFitItsMaskIsRefused) {
  for (const char* entry : {"21 03 0a", "22 01 0a 0b", "41 01 00", "c2 010203"}) {
    Buffer bytes = Hex(std::string(kAddressStart) + entry);
    bytes.resize(Address::kSize);
    EXPECT_TRUE(Is(Address::FromBytes(bytes).status(), StatusCode::kInvalidArgument)) << entry;
  }
}

}  // namespace
}  // namespace holdfast::wire
