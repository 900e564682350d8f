// Who gets in, and what others can do with the datagrams that they see or make up.

#include <algorithm>
#include <deque>
#include <iterator>
#include <string>
#include <utility>
#include <vector>

#include "tests/support/simulated.h"
#include "wire/frames.h"
#include "wire/packet.h"
#include "wire/reset.h"

namespace holdfast {
namespace {

using enum StatusCode;
using Datagram = sim::Network::Datagram;
using Handshake = wire::HandshakePacket;

constexpr SendOptions kAcked{.level = CompletionLevel::kAcknowledged};
constexpr const char* kSecret = "sixteen bytes, or more";

// The outcome of a first send, which must be known within a few round trips.
Status Dial(Node& from, const Address& to) {
  Request send = from->StartSend(Must(from->AddPeer(to)), {}, kAcked);
  return send.WaitFor(1ms).value().status;
}

Address AliasOf(const Node& node) { return {.locators = {node.locator()}}; }

Buffer BytesOf(const Handshake& handshake, size_t least = 0) {
  const crypto::Hmac guess(crypto::BytesOf("a guess"));
  Buffer bytes(Handshake::kMaxSize);
  bytes.resize(wire::WriteHandshake(handshake, &guess, bytes, least));
  return bytes;
}

void ExpectUntouched(Node& node, uint64_t denied) {
  EXPECT_EQ(node->counters().denied, denied);
  EXPECT_TRUE(node->links().empty());
  EXPECT_FALSE(Must(node->Probe()));
}

TEST(Admission, OnlyTheWholeAddressReachesAFreePort) {
  for (const EndpointOptions& options : std::vector<EndpointOptions>{
           {}, {.bind = "10.0.0.1:0"}, {.ports = {7000, 7000}}, {.encrypt = true}}) {
    sim::World world(1);
    Node server(world, options);
    Node outsider(world);
    EXPECT_TRUE(Is(Dial(outsider, AliasOf(server)), kPeerLost, "given its whole address"));
    // All that a statistics file tells, and then a guess at the rest.
    for (const std::byte guess : {std::byte{0}, std::byte{1}}) {
      Address guessed = server->address();
      guessed.token = {guess};
      Node another(world);
      EXPECT_TRUE(Is(Dial(another, guessed), kPeerLost, "given its whole address"));
    }
    ExpectUntouched(server, 3);
    EXPECT_EQ(CountLogged(world, "refused a connection from 10.0.0."), 1U);
    EXPECT_TRUE(Ok(Dial(outsider, Must(Address::FromBytes(server->address().ToBytes())))));
  }
}

TEST(Admission, AGivenPortAdmitsAnyone) {
  for (const EndpointOptions& options :
       std::vector<EndpointOptions>{{.bind = "10.0.0.1:7000"}, {.admit_anyone = true}}) {
    sim::World world(1);
    Node server(world, options);
    Node client(world);
    EXPECT_TRUE(Ok(Dial(client, AliasOf(server))));
  }
}

TEST(Admission, APeersAddressCanBePassedOn) {
  Pair pair;
  Node third(pair.world);
  ASSERT_TRUE(Ok(Dial(third, pair.a->address())));
  EXPECT_TRUE(Ok(Dial(pair.b, Must(pair.a->PeerAddress(pair.a->Receive({}).message.peer)))));
  EXPECT_TRUE(Must(third->Probe()));
}

TEST(Admission, BothEndsNeedTheSameSecret) {
  struct Case {
    std::string listener;
    std::string dialer;
    const char* error;
  };
  for (const Case& one : {Case{kSecret, "", "asks for a secret, and this endpoint has none"},
                          Case{"", kSecret, "has no secret, and this endpoint asks for one"},
                          Case{kSecret, "another secret, as long", "has another secret"}}) {
    for (const bool admit_anyone : {false, true}) {
      sim::World world(1);
      Node server(world, {.secret = one.listener, .admit_anyone = admit_anyone});
      Node client(world, {.secret = one.dialer});
      EXPECT_TRUE(Is(Dial(client, server->address()), kPeerLost, one.error));
      ExpectUntouched(server, 1);
    }
  }
  EXPECT_TRUE(Pair({.secret = kSecret}).Delivers(100'000));
  sim::World world(1);
  EXPECT_TRUE(
      Is(world.AddHost().OpenEndpoint({.secret = "short"}).status(), kInvalidArgument, "16 bytes"));
}

TEST(Admission, NeitherTheTokenNorTheSecretCanBeReadOffTheWire) {
  Pair pair({.secret = kSecret});
  const Capture capture(pair.world);
  ASSERT_TRUE(pair.Delivers(100));
  EXPECT_TRUE(capture.Contains(Pattern(100)));
  EXPECT_FALSE(capture.Contains(pair.a->address().token));
  EXPECT_FALSE(capture.Contains(pair.b->address().token));
  EXPECT_FALSE(capture.Contains(crypto::BytesOf(kSecret)));
}

TEST(Admission, AnImpostorCannotTakeAClientsPlaceAtAGivenPort) {
  // Two worlds with one seed give their first endpoints one incarnation, and only one has a token.
  sim::World other_world(1);
  Node impostor(other_world, {.admit_anyone = true});
  sim::World world(1);
  Node client(world);
  Node server(world, {.bind = "10.0.0.2:7000"});
  ASSERT_EQ(impostor->address().incarnation, client->address().incarnation);
  ASSERT_TRUE(Ok(Dial(client, AliasOf(server))));

  const auto bridge = [](sim::World& to) {
    return [&to](const Datagram& datagram) {
      to.network().SetFilter(nullptr);
      to.network().Send(datagram, to.now());
      return false;
    };
  };
  Request send = impostor->StartSend(Must(impostor->AddPeer(AliasOf(server))), {}, kAcked);
  for (int round = 0; round < 5; ++round) {
    other_world.network().SetFilter(bridge(world));
    other_world.RunFor(1ms);
    world.network().SetFilter(bridge(other_world));
    world.RunFor(1ms);
  }
  world.network().SetFilter(nullptr);
  other_world.network().SetFilter(nullptr);
  EXPECT_GT(server->counters().denied, 0U);
  EXPECT_TRUE(Ok(Dial(client, server->address())));
}

// At each level of protection.
class Attack : public testing::TestWithParam<EndpointOptions> {
 protected:
  void SetUp() override {
    const Capture capture(pair.world);
    ASSERT_TRUE(pair.Delivers(10));
    pair.world.RunFor(1ms);
    std::ranges::partition_copy(capture.datagrams(), std::back_inserter(handshake),
                                std::back_inserter(packets),
                                [](const Datagram& one) { return AsHandshake(one).has_value(); });
    ASSERT_EQ(handshake.size(), 4U);
  }

  void Inject(const std::vector<Datagram>& datagrams) {
    for (const Datagram& datagram : datagrams)
      pair.world.network().Send(datagram, pair.world.now());
    pair.world.RunFor(10ms);
  }
  void ExpectNothingChanged() {
    EXPECT_FALSE(Must(pair.a->Probe()) || Must(pair.b->Probe()));
    EXPECT_TRUE(pair.Delivers(10, 1));
  }

  Pair pair{GetParam()};
  std::vector<Datagram> handshake;
  std::vector<Datagram> packets;  // The first is from `a`, with a message.
};

INSTANTIATE_TEST_SUITE_P(Levels, Attack,
                         testing::Values(EndpointOptions{}, EndpointOptions{.secret = kSecret},
                                         EndpointOptions{.secret = kSecret, .encrypt = true}),
                         [](const auto& level) { return std::to_string(level.index); });

TEST_P(Attack, AReplayedHandshakeLeavesItsConnectionAlone) {
  Inject(handshake);
  EXPECT_EQ(pair.b->counters().duplicates, 1U);
  ExpectNothingChanged();
}

TEST_P(Attack, AReplayedHandshakeRevivesNothingAndReplacesNothing) {
  ASSERT_TRUE(Ok(pair.a->RemovePeer(pair.a_to_b)));
  pair.a_to_b = pair.a.Add(pair.b);
  for (const Duration wait : {Duration(1ms), Duration(1s), Duration(1min)}) {
    pair.world.RunFor(wait);
    const uint64_t before = pair.b->counters().stray;
    Inject(handshake);
    EXPECT_EQ(pair.b->counters().stray, before + 1);
    Inject(packets);
    ExpectNothingChanged();
  }
}

TEST_P(Attack, ARecordedConfirmCannotBeGivenAFreshCookie) {
  ASSERT_TRUE(Ok(pair.a->RemovePeer(pair.a_to_b)));
  pair.world.RunFor(1ms);
  Handshake confirm = AsHandshake(handshake[2]).value();
  {
    const Capture capture(pair.world);
    Inject({handshake[0]});
    const Handshake challenge = AsHandshake(capture.datagrams().at(1)).value();
    confirm.stamp = challenge.stamp;
    confirm.cookie = challenge.cookie;
  }
  Inject({{handshake[2].from, handshake[2].to, BytesOf(confirm)}});
  Inject(packets);
  EXPECT_EQ(pair.b->counters().denied, 1U);
  EXPECT_FALSE(Must(pair.b->Probe()));
}

TEST_P(Attack, AReplayedPacketIsADuplicate) {
  Inject(packets);
  EXPECT_EQ(pair.a->counters().duplicates + pair.b->counters().duplicates, packets.size());
  ExpectNothingChanged();
}

TEST_P(Attack, ReplayedPacketsDoNotKeepADeadPeerAlive) {
  Request receive = pair.b->StartReceive({}, {pair.b_to_a});
  pair.world.network().Unplug(pair.a.locator());
  // Its host's reports are lost too, so only the timeout can end the wait.
  pair.world.network().SetFilter([&](const Datagram& one) { return one.to == pair.b.locator(); });
  for (int minute = 0; minute < 16; ++minute) {
    Inject({packets[0]});
    pair.world.RunFor(1min);
  }
  EXPECT_TRUE(Is(receive.WaitFor({}).value().status, kPeerLost, "has been silent"));
}

TEST_P(Attack, AReflectedDatagramIsAStray) {
  for (const Datagram& datagram : handshake) Inject({{datagram.to, datagram.from, datagram.bytes}});
  const uint64_t before = pair.a->counters().stray;
  EXPECT_EQ(before, 2U) << "its hello and its confirm";
  for (const Datagram& datagram : packets) Inject({{datagram.to, datagram.from, datagram.bytes}});
  EXPECT_GT(pair.a->counters().stray, before);
  ExpectNothingChanged();
}

TEST_P(Attack, AForgedResetEndsNothingEvenWithTheRightId) {
  const wire::ConnectionId seen = wire::ApparentConnection(packets[0].bytes);
  for (uint64_t guess = 0; guess < 200; ++guess) {
    for (const wire::ConnectionId id : {seen, wire::ConnectionId{guess}}) {
      const auto reset = wire::Reset{{}, id, wire::Reason::kClosed, guess}.ToBytes();
      Inject({{pair.b.locator(), pair.a.locator(), {reset.begin(), reset.end()}}});
    }
  }
  EXPECT_EQ(pair.a->counters().denied, 200U);
  EXPECT_EQ(pair.a->counters().stray, 200U);
  ExpectNothingChanged();
}

TEST_P(Attack, AGuessedPacketIsAStray) {
  Buffer bytes(100);
  wire::PacketWriter packet(bytes);
  wire::WriteWholeMessage(packet.frames(), OperationNumber() + 1, {.sequence = 0xfff9});
  bytes.resize(packet.Finish({.connection = wire::ConnectionId{pair.a->address().incarnation}}));
  Inject({{pair.a.locator(), pair.b.locator(), bytes}});
  EXPECT_EQ(pair.b->counters().stray, 1U);
  ExpectNothingChanged();
}

TEST_P(Attack, AnAnswerThatWasChangedIsIgnored) {
  for (const Handshake::Type type : {Handshake::Type::kChallenge, Handshake::Type::kWelcome}) {
    Node dialer(pair.world, GetParam());
    bool changed = false;
    pair.world.network().SetFilter([&](Datagram& datagram) {
      const std::optional<Handshake> answer = AsHandshake(datagram);
      if (answer && answer->type == type && !std::exchange(changed, true)) {
        datagram.bytes[datagram.bytes.size() - 30] ^= std::byte{1};
        wire::Seal(datagram.bytes);
      }
      return true;
    });
    EXPECT_TRUE(Ok(dialer->Send(dialer.Add(pair.b), {}, kAcked).status));
    pair.Heal();
    EXPECT_EQ(dialer->counters().denied, 1U);
  }
}

TEST(Strangers, GetFewAnswersNoneOfThemLargerAndOneLogLine) {
  sim::World world(1, {.reports_closed_ports = false});
  Node server(world);
  const Locator stranger = Must(Address::Resolve("10.9.9.9:1")).locators.front();
  Buffer packet(100);
  packet.resize(wire::PacketWriter(packet).Finish({}));
  const Handshake hello{.from = 5, .locator = stranger, .with_token = true};
  const Handshake tiny{.oldest_version = 9, .newest_version = 9, .from = 5};
  for (const auto& [bytes, answered] : {std::pair(BytesOf(hello), true),
                                        {BytesOf(tiny), false},
                                        {packet, false},
                                        {Pattern(200), false}}) {
    const Capture capture(world);
    for (int i = 0; i < 10'000; ++i) {
      world.network().Send({stranger, server.locator(), bytes}, world.now());
      world.RunFor(10us);
    }
    EXPECT_EQ(capture.datagrams().size() > 10'000, answered);
    EXPECT_LE(capture.datagrams().size(), 10'300U);
    for (const Datagram& datagram : capture.datagrams())
      ASSERT_LE(datagram.bytes.size(), bytes.size());
    EXPECT_FALSE(capture.Contains(crypto::BytesOf(server->address().incarnation)));
    EXPECT_FALSE(capture.Contains(crypto::BytesOf("host0")));
  }
  ExpectUntouched(server, 10'000);
  EXPECT_EQ(world.log().size(), 1U);
}

TEST(Strangers, NoAnswerIsLargerThanItsRequestHoweverManyInterfacesTheListenerHas) {
  sim::World world(1);
  std::vector<std::string> addresses;
  for (size_t rail = 0; rail < Address::kMaxLocators; ++rail)
    addresses.push_back(sim::World::AddressOf(0, rail));
  Node server(world.AddHost(addresses));
  Node client(world);
  const Capture capture(world);
  ASSERT_TRUE(Ok(Dial(client, server->address())));
  const std::vector<Datagram>& sent = capture.datagrams();
  ASSERT_EQ(AsHandshake(sent.at(3)).value().type, Handshake::Type::kWelcome);
  EXPECT_LE(sent[1].bytes.size(), sent[0].bytes.size());
  EXPECT_LE(sent[3].bytes.size(), sent[2].bytes.size());
}

TEST(Strangers, AConfirmFromAnAddressThatNeverAnsweredMakesNoConnection) {
  Pair pair({.admit_anyone = true}, 1, {.reports_closed_ports = false});
  const Locator victim = Must(Address::Resolve("10.9.9.9:1")).locators.front();
  pair.world.network().SetFilter([&](Datagram& datagram) {
    const std::optional<Handshake> handshake = AsHandshake(datagram);
    if (handshake && handshake->type == Handshake::Type::kConfirm) datagram.from = victim;
    return true;
  });
  Request send = pair.a->StartSend(pair.a_to_b, {}, kAcked);
  EXPECT_FALSE(send.WaitFor(1s));
  EXPECT_TRUE(pair.b->links().empty());
  pair.Heal();
  EXPECT_TRUE(Ok(send.Wait().status));
}

TEST(Handshake, ThousandsAtOnceVoidNoneOfEachOthersCookies) {
  sim::World world(1, {.latency = 1ms});
  Node server(world);
  std::deque<Node> clients;
  for (int i = 0; i < 2000; ++i) clients.emplace_back(world);
  for (Node& client : clients) ASSERT_TRUE(Ok(client->TrySend(client.Add(server), {})));
  for (size_t i = 0; i < clients.size(); ++i) Succeeds(server->Receive({}));
  EXPECT_EQ(server->counters().stray, 0U);
}

TEST(Handshake, AListenerThatRunsOnlyOnceAMinuteCanBeDialed) {
  Pair pair;
  Request send = pair.a->StartSend(pair.a_to_b, {}, kAcked);
  for (int minute = 0; minute < 6; ++minute) {
    pair.world.RunFor(15us);
    pair.world.Pause(1, 1min);
    pair.world.RunFor(1min);
  }
  EXPECT_EQ(pair.b->counters().stray, 0U);
  EXPECT_TRUE(Must(pair.b->Probe()));
}

TEST(Handshake, GoesOnByAnotherRailWithoutMakingASecondConnection) {
  sim::World world(1);
  Node a(world.AddHost({"10.0.0.1", "10.1.0.1"}));
  Node b(world.AddHost({"10.0.0.2", "10.1.0.2"}), {.peer_events = true});
  for (const Handshake::Type last : {Handshake::Type::kChallenge, Handshake::Type::kConfirm}) {
    bool cut = false;
    world.network().SetFilter([&](const Datagram& datagram) {
      if (datagram.to != a.locator() && datagram.to != b.locator()) return true;
      const std::optional<Handshake> handshake = AsHandshake(datagram);
      return !std::exchange(cut, cut || (handshake && handshake->type == last));
    });
    const PeerId peer = a.Add(b);
    EXPECT_TRUE(Ok(a->StartSend(peer, {}, kAcked).WaitFor(100ms).value().status));
    world.network().SetFilter(nullptr);
    EXPECT_TRUE(Ok(a->RemovePeer(peer)));
    EXPECT_EQ(b.Next().kind, Completion::Kind::kPeerArrived);
    EXPECT_TRUE(Is(b.Next().status, kPeerLost, "without closing"));
  }
}

TEST(Handshake, AFirstMessageOfAKilobyteNeedsNoRendezvousEitherWay) {
  Pair pair(WithFaults("drop kind=bulk"));
  const Buffer kilobyte(1024);
  EXPECT_TRUE(pair.a->StartSend(pair.a_to_b, kilobyte, kAcked).WaitFor(1ms));
  EXPECT_TRUE(pair.b->StartSend(pair.b_to_a, kilobyte, kAcked).WaitFor(1ms));
}

TEST(Versions, APeerOfVersion1IsRefusedAtOnceByName) {
  Pair pair;
  const Handshake old{
      .oldest_version = 1, .newest_version = 1, .from = 5, .nonce = 6, .locator = pair.a.locator()};
  {
    const Capture capture(pair.world);
    pair.world.network().Send({pair.a.locator(), pair.b.locator(), BytesOf(old)}, pair.world.now());
    pair.world.RunFor(1ms);
    const Handshake refusal = AsHandshake(capture.datagrams().at(1)).value();
    EXPECT_EQ(std::tuple(refusal.type, refusal.reason, refusal.nonce, refusal.oldest_version),
              std::tuple(Handshake::Type::kRefusal, wire::Reason::kOtherVersion, 6, 2));
    EXPECT_EQ(CountLogged(pair.world, "which speaks wire version 1,"), 1U);
  }
  pair.world.network().SetFilter([&](Datagram& datagram) {
    Handshake refusal = old;
    refusal.type = Handshake::Type::kRefusal;
    refusal.reason = wire::Reason::kOtherVersion;
    refusal.nonce = AsHandshake(datagram).value().nonce;
    datagram = {datagram.to, datagram.from, BytesOf(refusal)};
    return true;
  });
  EXPECT_TRUE(Is(Dial(pair.a, pair.b->address()), kPeerLost, "speaks wire version 1,"));
}

}  // namespace
}  // namespace holdfast
