// How datagrams and addresses are read, described and fitted. The golden tests pin their bytes.

#if defined(__x86_64__)
#include <cpuid.h>
#endif

#include "base/subnet.h"
#include "crypto/noise.h"
#include "tests/support/support.h"
#include "tests/wire/samples.h"
#include "wire/datagram_text.h"
#include "wire/fragment_run.h"
#include "wire/frames.h"
#include "wire/handshake_packet.h"
#include "wire/packet.h"
#include "wire/parameters.h"

namespace holdfast::wire {
namespace {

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
