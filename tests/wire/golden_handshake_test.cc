// The golden handshake and its keys were worked out from docs/wire-format.md, apart from this code.
// A change that breaks them is a new wire version.

#include "base/subnet.h"
#include "connection/credential.h"
#include "connection/handshake.h"
#include "tests/support/support.h"
#include "tests/wire/samples.h"
#include "wire/handshake_packet.h"
#include "wire/parameters.h"
#include "wire/reset.h"

namespace holdfast::wire {
namespace {

using crypto::BytesOf;
using Type = HandshakePacket::Type;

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

TEST(Wire, WritesAndReadsTheGoldenParameters) {
  EXPECT_EQ(SampleParameters().ToBytes(), Hex(kGoldenParameters));
  EXPECT_EQ(Parameters::From(Hex(kGoldenParameters)), SampleParameters());
}

TEST(Wire, AnAbsentParameterHasItsGoldenDefault) {
  const Parameters expected{.locators = {SampleLocator()},
                            .token = {},
                            .reset_key = {std::byte{3}},
                            .encrypt = false,
                            .receive_buffer = 0,
                            .max_datagram = 1200,
                            .allowances = {.operation_window = 4096,
                                           .messages = 2048,
                                           .bytes = 0,
                                           .free_payload = 64,
                                           .rma_window = 262'144},
                            .lossless = false};
  EXPECT_EQ(
      Parameters::From(Hex("01 08 01 06 0a000001 1b58 03 10 03000000000000000000000000000000")),
      expected);
}

TEST(Wire, EachReasonHasItsGoldenCode) {
  using enum Reason;
  int code = 0;
  for (const Reason reason : {kNone, kOtherVersion, kOtherJob, kOtherIncarnation, kFull, kClosed,
                              kStaleCookie, kUnknownConnection, kAborted, kProtocolError,
                              kTokenNeeded, kSecretNeeded, kNoSecretHere, kOtherSecret})
    EXPECT_EQ(static_cast<int>(Reset{.reason = reason}.ToBytes()[10]), code++);
}

// An endpoint whose incarnation, token and ephemeral key consist of the byte `fill`.
struct End {
  End(uint8_t fill, const Locator& locator, Handshaker::Identity given)
      : identity(Complete(fill, locator, std::move(given))) {}

  static Handshaker::Identity Complete(uint8_t fill, const Locator& locator,
                                       Handshaker::Identity identity) {
    identity.random = [fill] { return uint64_t{0x0101010101010101} * fill; };
    OwnInterface& interface = identity.interfaces.emplace_back();
    interface.locator = locator;
    interface.max_datagram = 1200;
    return identity;
  }

  Buffer TakeSent() {
    Buffer bytes = outboxes[0].empty() ? Buffer() : Copy(outboxes[0].bursts().front().bytes);
    outboxes[0].Consume(1);
    return bytes;
  }

  Handshaker::Identity identity;
  Outboxes outboxes{identity.interfaces};
  Handshaker self{identity, outboxes};
};

TEST(Wire, EachCredentialGivesItsGoldenKeys) {
  struct Case {
    uint8_t token;  // Its first byte. The others are zeros.
    const char* secret;
    uint8_t flags;
    uint64_t id;  // For an ephemeral key of zeros.
    const char* proof_key;
    const char* pre_shared_key;
  };
  const std::vector<Case> golden{
      {0, "", 0x00, 0x0dbdd40758ca171e,
       "1b083f2947bc5d25fcd8fb5d19243986e597ea5c34ca739cd7026d8d97d0680b",
       "9ec76f905201de0cc3618ecc4953d634e9d02f45f130c95fd0e9e28edd802054"},
      {9, "", 0x01, 0x318b7a4e2c6c1ba0,
       "8bdc3ac1f8e3ac8922c6a791b1859bb7fe113bba6d83e38ca09a81ea73191262",
       "27ea1448529284ebe0fbd5fd07ff0dbaf15e7984e697cfd22a3635f1e83319c8"},
      {0, "secret", 0x02, 0xb1f474355ace9f4c,
       "d4b58c8178a7a3407724ad0240f2c8ba95c15cfbdd2c8282cafb62871f1acca0",
       "0c01524af8ef5e7eed1fdb2235af3b54b4f735ad30d1865dd4f5b7f46a9cffd3"},
      {9, "secret", 0x03, 0xb3d35cfc7c0078be,
       "53d5467b322e68039076efd96c454a575b7f4593d9e3b306c96b55dec037fbea",
       "04812d8ecae1da284b66cc05276dbc98dd305ff26ebac58ad7f55303e940d0db"},
  };
  constexpr size_t kFlagsAt = 70;  // After one IPv4 locator, and no host name.
  for (const Case& one : golden) {
    SCOPED_TRACE(static_cast<int>(one.flags));
    End dialer(0x22, SampleLocator(), {.secret = one.secret});
    const Credential credential = dialer.self.CredentialFor({.token = {std::byte{one.token}}});
    EXPECT_EQ(Copy(credential.prover().Of({BytesOf("hi")})),
              Copy(crypto::Hmac(Hex(one.proof_key)).Of({BytesOf("hi")})));
    EXPECT_EQ(Copy(credential.pre_shared_key()), Hex(one.pre_shared_key));
    EXPECT_EQ(credential.IdFor(crypto::Key()), ConnectionId{one.id});
    dialer.self.SendRequest({}, dialer.self.Make(Type::kHello), credential, 0);
    EXPECT_EQ(dialer.TakeSent().at(kFlagsAt), std::byte{one.flags});
  }
}

TEST(Wire, NoJobKeyGivesTheGoldenJob) {
  EXPECT_EQ(End(0x22, SampleLocator(), {}).self.job(), 0x2d06800538d394c2U);
}

// A request of `size` bytes, with zeros before its proof and checksum.
Buffer Padded(const char* start, const char* end, size_t size) {
  Buffer bytes = Hex(start);
  const Buffer last = Hex(end);
  bytes.resize(size - last.size());
  bytes.insert(bytes.end(), last.begin(), last.end());
  return bytes;
}

// One attempt from its hello to its first packets. Noise carries two letters in place of
// parameters.
class GoldenAttempt : public testing::Test {
 protected:
  GoldenAttempt() {
    hello.to = listener.self.incarnation();
    hello.nonce = 0x44;
    hello.rail = {0, 1};
    challenge = listener.self.Reply(hello, Type::kChallenge);
    challenge.cookie = 0x55;
    challenge.stamp = 0x66;
    challenge.welcome_size = 300;
    challenge.local = LocalLocator(0x0102030405060708, 0xa1a2a3a4a5a6);
    confirm = dialer.self.Reply(challenge, Type::kConfirm);
  }

  // What it reads must be all that it takes to write the same again.
  void ExpectSent(End& sender, const Buffer& golden) {
    EXPECT_EQ(sender.TakeSent(), golden);
    const HandshakePacket read = ParseHandshake(Verified::From(golden).value()).value();
    Buffer bytes(HandshakePacket::kMaxSize);
    bytes.resize(WriteHandshake(read, &credential.prover(), bytes, golden.size()));
    EXPECT_EQ(bytes, golden);
  }

  static Buffer FirstPacket(PacketCiphers& ciphers, ConnectionId id) {
    Buffer bytes(100);
    PacketWriter packet(bytes, &ciphers.outgoing);
    WriteOutlet(packet.frames(), {0});
    bytes.resize(packet.Finish({.connection = id, .number = PacketNumber().wire()}));
    return bytes;
  }

  End dialer{0x22,
             SampleLocator(),
             {.job_key = "job", .host = "n1", .rank = 7, .secret = "secret", .encrypt = true}};
  End listener{0x33,
               *Locator::From(Locator::Kind::kIpv4, Hex("0a000002 1b58")),
               {.job_key = "job", .host = "n2", .secret = "secret"}};
  Credential credential = dialer.self.CredentialFor(listener.self.address());
  HandshakePacket hello = dialer.self.Make(Type::kHello);
  HandshakePacket challenge;
  HandshakePacket confirm;
};

TEST_F(GoldenAttempt, Hello) {
  const Buffer golden = Padded(
      "48465354 01 00 02 02"                                  // hello
      "d9cd6a536741cba8 2222222222222222 3333333333333333"    // job, from, to
      "4400000000000000 0000000000000000 000000000000 00 00"  // nonce, cookie, unused, source
      "01 01 06 0a0000011b58"                                 // locators
      "02 6e31 07000000"                                      // host, rank
      "03 00 01 0000000000000000"                             // flags, interface, rail, stamp
      "0000 0000",
      "9b04c87660f45efa6a64b4019b9ec2ac 7115821478e473e0", 217);
  dialer.self.SendRequest({}, hello, credential, HandshakePacket::kHelloSize);
  ExpectSent(dialer, golden);
}

TEST_F(GoldenAttempt, Challenge) {
  const Buffer golden =
      Hex("48465354 02 00 02 02"                                  // challenge
          "d9cd6a536741cba8 3333333333333333 2222222222222222"    // job, from, to
          "4400000000000000 5500000000000000 000000000000 00 00"  // nonce, cookie, unused, source
          "02 01 06 0a0000021b58"                                 // locators
          "06 10 0807060504030201 a6a5a4a3a2a10000"               // shared memory
          "02 6e32 ffffffff"                                      // host, no rank
          "03 00 01 6600000000000000"                             // flags, interface, rail, stamp
          "2c01 0000"                                          // sizes of the welcome and of Noise
          "477d8fa6ac2333afdb3660872997f5a5 abc8d8a526c8398e"  // proof, checksum
      );
  listener.self.SendAnswer({}, challenge, HandshakePacket::kHelloSize);
  ExpectSent(listener, golden);
}

TEST_F(GoldenAttempt, Refusal) {
  const Buffer golden =
      Hex("48465354 05 06 02 02"                                  // refusal: stale
          "0000000000000000 0100000000000000 2222222222222222"    // no job, from 1, to
          "4400000000000000 5500000000000000 000000000000 00 00"  // nonce, cookie, unused, source
          "01 01 06 0a0000021b58"                                 // locators
          "00 ffffffff"                                           // no host, no rank
          "d3f8ccf3a7761140"                                      // checksum
      );
  HandshakePacket refusal = listener.self.Reply(confirm, Type::kRefusal);
  refusal.reason = Reason::kStaleCookie;
  listener.self.SendAnswer({}, refusal, challenge.welcome_size);
  ExpectSent(listener, golden);
}

// The tags depend on the pre-shared key and on every field of the prologue.
TEST_F(GoldenAttempt, ConfirmWelcomeAndAPacketEachWay) {
  const Buffer golden_confirm = Padded(
      "48465354 03 00 02 02"                                  // confirm
      "d9cd6a536741cba8 2222222222222222 3333333333333333"    // job, from, to
      "4400000000000000 5500000000000000 000000000000 00 00"  // nonce, cookie, unused, source
      "01 01 06 0a0000011b58"                                 // locators
      "02 6e31 07000000"                                      // host, rank
      "03 00 01 6600000000000000"                             // flags, interface, rail, stamp
      "0000 3200"                                             // sizes of the welcome and of Noise
      "0faa684ed28867b97f4a6a2dee5df8ce974e76b7018e3f22a1c4cf2678570f20"
      "4688 b01794fbdf5f8ae06177ba8637b8cbd1",
      "d2d725e482a793c87658144dcd72cbc7 980dee9a4d047269", 300);
  const Buffer golden_welcome =
      Hex("48465354 04 00 02 02"                                  // welcome
          "d9cd6a536741cba8 3333333333333333 2222222222222222"    // job, from, to
          "4400000000000000 5500000000000000 000000000000 00 00"  // nonce, cookie, unused, source
          "01 01 06 0a0000021b58"                                 // locators
          "02 6e32 ffffffff"                                      // host, no rank
          "03 00 01 6600000000000000"                             // flags, interface, rail, stamp
          "0000 3200"  // sizes of the welcome and of Noise
          "7b0d47d93427f8311160781c7c733fd89f88970aef490d8aa0ee19a4cb8a1b14"
          "04a8 7691dee5a5877f2292a5a0a458f32cf2"  // payload and tag, after the ephemeral key
          "6d343d9c00d5e614beffc7748f1d59f2 e938b324e0a314a0"  // proof, checksum
      );

  const crypto::KeyPair ephemeral = dialer.self.NewEphemeral();
  crypto::Noise initiator = Handshaker::BeginNoise(credential, confirm);
  confirm.noise = initiator.WriteRequest(ephemeral, BytesOf("hi"));
  dialer.self.SendRequest({}, confirm, credential, challenge.welcome_size);
  ExpectSent(dialer, golden_confirm);

  crypto::Noise responder = Handshaker::BeginNoise(listener.self.credential(), confirm);
  ASSERT_TRUE(responder.ReadRequest(confirm.noise) &&
              responder.Agree(listener.self.NewEphemeral()));
  HandshakePacket welcome = listener.self.Reply(confirm, Type::kWelcome);
  welcome.noise = responder.WriteResponse(BytesOf("ho"));
  listener.self.SendAnswer({}, welcome, challenge.welcome_size);
  ExpectSent(listener, golden_welcome);
  ASSERT_TRUE(initiator.ReadResponse(ephemeral, welcome.noise));

  // Only the dialer asks for encryption.
  const auto of_dialer = dialer.self.CiphersFor({}, initiator, Handshaker::Side::kDialer);
  const auto of_listener =
      listener.self.CiphersFor({.encrypt = true}, responder, Handshaker::Side::kListener);
  ASSERT_TRUE(of_dialer && of_listener);
  const ConnectionId id = credential.IdFor(ephemeral.public_key());
  EXPECT_EQ(FirstPacket(*of_dialer, id),
            Hex("a4 00 9af530ee58420def f8ffffff 398c 5ac7 4f64933f43accbeee6f6be23ad038e60"));
  EXPECT_EQ(FirstPacket(*of_listener, Reverse(id)),
            Hex("a4 00 9bf530ee58420def f8ffffff ff27 eb70 3f55255956701f00d7fb144951cb013b"));
}

}  // namespace
}  // namespace holdfast::wire
