// The handshake of Noise, and the cipher of packets.

#include <algorithm>
#include <optional>
#include <vector>

#include "absl/strings/escaping.h"
#include "crypto/noise.h"
#include "tests/support/support.h"
#include "wire/packet.h"

namespace holdfast {
namespace {

using crypto::BytesOf;
using crypto::Key;
using crypto::KeyPair;
using crypto::Noise;

Key KeyOf(uint64_t seed) {
  Key key;
  std::ranges::copy(Pattern(key.size(), seed), key.begin());
  return key;
}

class NoiseTest : public testing::Test {
 protected:
  Buffer Respond() {
    EXPECT_EQ(responder.ReadRequest(request), Pattern(10, 1));
    EXPECT_TRUE(responder.Agree(KeyPair(KeyOf(3))));
    return responder.WriteResponse(Pattern(20, 2));
  }

  Noise initiator{KeyOf(1), BytesOf("prologue")};
  Noise responder = initiator;
  KeyPair ephemeral{KeyOf(2)};
  Buffer request = initiator.WriteRequest(ephemeral, Pattern(10, 1));
};

TEST_F(NoiseTest, BothSidesGetThePayloadsAndTheSameTwoKeys) {
  EXPECT_EQ(initiator.ReadResponse(ephemeral, Respond()), Pattern(20, 2));
  EXPECT_EQ(initiator.Split().to_responder, responder.Split().to_responder);
  EXPECT_EQ(initiator.Split().to_initiator, responder.Split().to_initiator);
  EXPECT_NE(initiator.Split().to_initiator, initiator.Split().to_responder);
}

TEST_F(NoiseTest, AnotherKeyOrPrologueCannotReadTheRequest) {
  EXPECT_FALSE(Noise(KeyOf(9), BytesOf("prologue")).ReadRequest(request));
  EXPECT_FALSE(Noise(KeyOf(1), BytesOf("another")).ReadRequest(request));
}

TEST_F(NoiseTest, AMessageThatWasChangedIsRefusedAndSpoilsNothing) {
  const auto each_change = [](const Buffer& message, auto read) {
    for (size_t at = 0; at < message.size(); ++at) {
      Buffer changed = message;
      changed[at] ^= std::byte{1};
      EXPECT_FALSE(read(changed)) << at;
      EXPECT_FALSE(read(std::span(message).first(at))) << at;
    }
  };
  each_change(request, [&](crypto::Bytes bytes) { return responder.ReadRequest(bytes); });
  const Buffer response = Respond();
  each_change(response,
              [&](crypto::Bytes bytes) { return initiator.ReadResponse(ephemeral, bytes); });
  EXPECT_TRUE(initiator.ReadResponse(ephemeral, response));
}

TEST_F(NoiseTest, TheKeysDependOnTheRespondersEphemeralKey) {
  Noise other = responder;
  Respond();
  ASSERT_TRUE(other.ReadRequest(request) && other.Agree(KeyPair(KeyOf(4))));
  EXPECT_NE(other.Split().to_responder, responder.Split().to_responder);
}

// These were worked out from Noise's specification, apart from this code.
TEST(Noise, GivesTheGoldenTranscript) {
  const auto all = [](uint8_t byte) {
    Key key;
    key.fill(std::byte{byte});
    return key;
  };
  const auto hex = [](crypto::Bytes bytes) {
    return absl::BytesToHexString({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
  };
  Noise responder(all(1), BytesOf("prologue"));
  const Buffer request = Noise(responder).WriteRequest(KeyPair(all(2)), BytesOf("hi"));
  EXPECT_EQ(hex(std::span(request).subspan(sizeof(Key))), "faf2f904e33f325585a86de31e6dcca47b3f");
  ASSERT_TRUE(responder.ReadRequest(request) && responder.Agree(KeyPair(all(3))));
  const Buffer response = responder.WriteResponse(BytesOf("hi"));
  EXPECT_EQ(hex(std::span(response).subspan(sizeof(Key))), "a33640fd95f329e725590b2d8b4488943d49");
  EXPECT_EQ(hex(responder.Split().to_initiator),
            "f5b486ceb85afc0d44f689f07ad5be48ac9339870b8359fa46e25d85c5f4d47f");
}

TEST(KeyPair, RefusesAKeyThatMakesTheSecretZero) { EXPECT_FALSE(KeyPair(KeyOf(1)).Agree(Key())); }

class PacketCipherTest : public testing::Test {
 protected:
  static constexpr uint64_t kEpoch = uint64_t{1} << wire::PacketCipher::kEpochBits;

  Buffer Seal(PacketNumber number, wire::RailId rail = {}) {
    Buffer bytes(100);
    wire::PacketWriter packet(bytes, &ciphers.outgoing);
    packet.frames().PutBytes(plain);
    bytes.resize(packet.Finish({.rail = rail, .number = number.wire()}));
    return bytes;
  }
  bool Opens(const Buffer& bytes) {
    const auto encrypted = wire::EncryptedPacket::From(bytes);
    const auto packet = encrypted ? encrypted->Decrypt(ciphers.incoming, room) : std::nullopt;
    return packet && std::ranges::equal(packet->frames, plain);
  }

  wire::PacketCiphers ciphers{wire::PacketCipher(KeyOf(1)), wire::PacketCipher(KeyOf(1))};
  Buffer plain = Pattern(40);
  Buffer room;
};

TEST_F(PacketCipherTest, EveryFlippedBitAndTruncationIsRefused) {
  const Buffer good = Seal({});
  for (size_t bit = 0; bit < 8 * good.size(); ++bit) {
    Buffer bad = good;
    bad[bit / 8] ^= std::byte{1} << (bit % 8);
    ASSERT_FALSE(Opens(bad)) << bit;
    bad = good;
    bad.resize(bit / 8);
    ASSERT_FALSE(Opens(bad)) << bit / 8 << " bytes";
  }
  EXPECT_TRUE(Opens(good));
}

TEST_F(PacketCipherTest, TwoRailsNeverShareAKeyStream) {
  const auto text = [](const Buffer& bytes) {
    return Buffer(&bytes[wire::kEncryptedHeaderSize], &bytes[wire::kEncryptedHeaderSize + 40]);
  };
  EXPECT_NE(text(Seal({}, {0, 0})), text(Seal({}, {0, 1})));
}

TEST_F(PacketCipherTest, ThousandsOfKeyChangesSurviveLossAndReordering) {
  Random random(1);
  std::vector<Buffer> in_flight;
  // Past several wraps of the 32 bits that the wire has.
  for (PacketNumber number; number.value() < 4 * (uint64_t{1} << 32);
       number = number + 1 + random.Below(kEpoch)) {
    Buffer sealed = Seal(number, {0, static_cast<uint8_t>(random.Below(2))});
    if (random.Chance(0.7)) in_flight.push_back(std::move(sealed));
    if (in_flight.size() < 10) continue;
    std::swap(in_flight[random.Below(in_flight.size())], in_flight.back());
    ASSERT_TRUE(Opens(in_flight.back()));
    in_flight.pop_back();
  }
}

TEST_F(PacketCipherTest, UsingANonceTwiceIsABug) {
  Seal({});
  EXPECT_DEATH(Seal({}), "no nonce is used twice");
}

}  // namespace
}  // namespace holdfast
