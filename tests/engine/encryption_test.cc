// Encrypted connections.

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "tests/support/simulated.h"
#include "wire/frames.h"
#include "wire/packet.h"

namespace holdfast {
namespace {

using Datagram = sim::Network::Datagram;

constexpr SendOptions kAcked{.level = CompletionLevel::kAcknowledged};

EndpointOptions Encrypting(const std::string& faults = "", uint64_t seed = 1) {
  return {.faults = faults, .fault_seed = seed, .encrypt = true};
}

TEST(Encryption, HidesBothDirectionsIfEitherEndAsks) {
  for (const int asking : {0, 1, 2, 3}) {
    sim::World world(1);
    Node a(world, {.encrypt = (asking & 1) != 0});
    Node b(world, {.encrypt = (asking & 2) != 0});
    const Capture capture(world);
    for (const size_t size : {32, 5000, 200'000}) {
      for (const auto& [from, to] : {std::pair(&a, &b), {&b, &a}}) {
        const Buffer sent = Pattern(size, size + (from == &a ? 1 : 0));
        Buffer got(size);
        Request receive = (*to)->StartReceive(got);
        Succeeds((*from)->Send(from->Add(*to), sent, kAcked));
        Succeeds(receive.Wait());
        EXPECT_EQ(got, sent);
        EXPECT_EQ(capture.Contains(std::span(sent).first(32)), asking == 0);
      }
    }
  }
}

TEST(Encryption, EachConnectionHasKeysOfItsOwn) {
  Pair pair(Encrypting());
  std::vector<Buffer> firsts;
  for (int round = 0; round < 2; ++round) {
    const Capture capture(pair.world);
    ASSERT_TRUE(pair.Delivers(32));
    const Buffer& first = capture.datagrams().at(4).bytes;
    firsts.emplace_back(&first[wire::kEncryptedHeaderSize], &first[wire::kEncryptedHeaderSize + 8]);
    ASSERT_TRUE(Ok(pair.a->RemovePeer(pair.a_to_b)));
    pair.a_to_b = pair.a.Add(pair.b);
    pair.world.RunFor(1ms);
  }
  EXPECT_NE(firsts[0], firsts[1]);
}

// Every rail changes its keys after its eighth packet.
TEST(Encryption, AKeyChangeUnderLossAndReorderingLosesNothing) {
  for (uint64_t seed = 0; seed < 50; ++seed) {
    Pair pair(Encrypting("loss=20% duplicate=10% reorder=30% jitter=1ms", seed), seed);
    ASSERT_TRUE(pair.Delivers(50'000, seed));
    ASSERT_TRUE(pair.Delivers(10, seed));
    ASSERT_EQ(pair.a->counters().rejected + pair.b->counters().rejected, 0U);
  }
}

TEST(Encryption, AnUnencryptedPacketWithTheRightIdIsDenied) {
  Pair pair(Encrypting());
  wire::ConnectionId id{};
  {
    const Capture capture(pair.world);
    ASSERT_TRUE(pair.Delivers(1));
    id = wire::ApparentConnection(capture.datagrams().at(4).bytes);
  }
  wire::PacketCipher guess({});
  for (wire::PacketCipher* cipher : {static_cast<wire::PacketCipher*>(nullptr), &guess}) {
    Buffer bytes(100);
    wire::PacketWriter packet(bytes, cipher);
    wire::WriteWholeMessage(packet.frames(), OperationNumber() + 1, {.sequence = 0xfff9});
    bytes.resize(packet.Finish({.connection = id, .number = 5}));
    pair.world.network().Send({pair.a.locator(), pair.b.locator(), bytes}, pair.world.now());
  }
  pair.world.RunFor(1ms);
  EXPECT_FALSE(Must(pair.b->Probe()));
  EXPECT_EQ(pair.b->counters().denied, 1U);
  EXPECT_EQ(pair.b->counters().rejected, 1U);
  EXPECT_TRUE(pair.Delivers(100'000));
}

TEST(Encryption, NoChangeToAHandshakeMakesAWeakerConnection) {
  size_t size = 1;
  for (size_t at = 0; at < size; ++at) {
    for (const auto type :
         {wire::HandshakePacket::Type::kConfirm, wire::HandshakePacket::Type::kWelcome}) {
      sim::World world(1);
      const bool dialer_asks = type == wire::HandshakePacket::Type::kConfirm;
      Node a(world, {.encrypt = dialer_asks});
      Node b(world, {.encrypt = !dialer_asks});
      bool changed = false;
      bool plain = false;
      world.network().SetFilter([&](Datagram& datagram) {
        const std::optional<wire::HandshakePacket> handshake = AsHandshake(datagram);
        plain = plain || (wire::LooksLikePacket(datagram.bytes) &&
                          !wire::EncryptedPacket::From(datagram.bytes));
        if (!handshake || handshake->type != type || std::exchange(changed, true)) return true;
        size = std::max(size, datagram.bytes.size() - wire::kChecksumSize);
        datagram.bytes[at % (datagram.bytes.size() - wire::kChecksumSize)] ^= std::byte{1};
        wire::Seal(datagram.bytes);
        return true;
      });
      EXPECT_TRUE(a->StartSend(a.Add(b), {}, kAcked).WaitFor(1s));
      world.network().SetFilter(nullptr);
      ASSERT_FALSE(plain) << "byte " << at;
    }
  }
  EXPECT_GT(size, 200U);
}

TEST(Encryption, EveryDamagedDatagramIsCounted) {
  Pair pair(Encrypting("corrupt=10% swap=5% truncate=5%"));
  for (int i = 0; i < 200; ++i) ASSERT_TRUE(pair.Delivers(i % 2 == 0 ? 1 : 20'000));
  pair.world.RunFor(1s);
  const auto spoiled = [](Node& node) { return node->interfaces().at(0).injected_out; };
  EXPECT_GT(spoiled(pair.b), 20U);
  EXPECT_EQ(pair.b->counters().rejected, spoiled(pair.a));
  EXPECT_EQ(pair.a->counters().rejected, spoiled(pair.b));
}

TEST(Encryption, FaultRulesStillTellEachKindOfDatagram) {
  for (const std::string kind : {"hello", "challenge", "confirm", "welcome", "message", "bulk",
                                 "ack", "control", "close", "reset"}) {
    for (const std::string direction : {"out", "in"}) {
      std::vector<uint64_t> dropped;
      for (const bool encrypt : {false, true}) {
        Pair pair({.faults = absl::StrCat("drop packet=1 kind=", kind, " direction=", direction),
                   .encrypt = encrypt});
        ASSERT_TRUE(pair.Delivers(100'000));
        ASSERT_TRUE(Ok(pair.a->Close()));
        dropped.push_back(pair.a->counters().injected.dropped +
                          pair.b->counters().injected.dropped);
      }
      EXPECT_GT(dropped[0], 0U) << kind << " " << direction;
      EXPECT_EQ(dropped[1], dropped[0]) << kind << " " << direction;
    }
  }
}

TEST(Encryption, ARuleSeesThePacketThatArrivesRightBehindTheWelcome) {
  sim::World world(1, {.bits_per_second = UINT64_MAX});
  Node a(world, Encrypting("drop kind=message direction=in"));
  Node b(world, WithFaults("drop kind=hello"));
  Request send = b->StartSend(b.Add(a), {}, kAcked);
  EXPECT_TRUE(Ok(a->Watch(a.Add(b))));
  EXPECT_FALSE(send.WaitFor(10ms));
  EXPECT_FALSE(Must(a->Probe()));
}

TEST(Encryption, APeerThatHasForgottenTheConnectionSaysSoAtOnce) {
  Pair pair(Encrypting());
  ASSERT_TRUE(pair.Delivers(1));
  pair.Cut();
  ASSERT_TRUE(Ok(pair.b->RemovePeer(pair.b_to_a)));
  pair.Heal();
  EXPECT_TRUE(Is(pair.a->StartSend(pair.a_to_b, {}, kAcked).WaitFor(1ms).value().status,
                 StatusCode::kPeerLost, "has ended the connection"));
}

}  // namespace
}  // namespace holdfast
