// How connections begin, and how their loss is reported.

#include "tests/support/simulated.h"
#include "wire/frames.h"
#include "wire/packet.h"

namespace holdfast {
namespace {

using enum StatusCode;
using Datagram = sim::Network::Datagram;
using Kind = Completion::Kind;

constexpr SendOptions kAcked{.level = CompletionLevel::kAcknowledged};

PeerId AddAlias(Node& node, const std::string& text) {
  return Must(node->AddPeer(Must(Address::Resolve(text))));
}

TEST(Handshake, AServerHearsOfAStrangerRepliesAndHearsItLeave) {
  sim::World world(1);
  Node client(world);
  Request call = client->StartSend(AddAlias(client, "10.0.0.2:7000"), {}, kAcked);
  EXPECT_FALSE(call.WaitFor(30s)) << "the server has not started, which is no error";

  Node server(world, {.bind = "10.0.0.2:7000", .peer_events = true});
  const Completion arrived = server.Next();
  EXPECT_EQ(arrived.kind, Kind::kPeerArrived);
  const PeerId stranger = server->Receive({}).message.peer;
  EXPECT_EQ(stranger, arrived.message.peer);
  EXPECT_EQ(Must(server->PeerAddress(stranger)), client->address());
  EXPECT_EQ(server.Add(client), stranger);
  EXPECT_TRUE(Ok(server->Send(stranger, {}, kAcked).status));

  EXPECT_TRUE(Ok(client->Close()));
  const Completion left = server.Next();
  EXPECT_EQ(left.kind, Kind::kPeerLeft);
  EXPECT_TRUE(Is(left.status, kPeerClosed));
}

TEST(Handshake, CrossingHellosMakeOneConnectionWhateverIsLostOrRepeated) {
  for (uint64_t seed = 0; seed < 300; ++seed) {
    SCOPED_TRACE(seed);
    sim::World world(seed, {.reports_sources = seed % 4 < 2});
    EndpointOptions options = WithFaults("loss=30% duplicate=30% jitter=3ms", 2 * seed);
    options.admit_anyone = true;
    options.encrypt = seed % 7 < 3;
    Node a(world, options);
    ++options.fault_seed;
    Node b(world, options);
    const PeerId a_to_b = seed % 2 == 0 ? a.Add(b) : AddAlias(a, b.locator().ToString());
    const PeerId b_to_a = seed % 3 == 0 ? b.Add(a) : AddAlias(b, a.locator().ToString());
    Succeeds(a->Send(a_to_b, {}));
    world.RunFor(seed % 5 * 1ms);
    Succeeds(b->Send(b_to_a, {}));
    ASSERT_TRUE(Ok(a->Receive({}, {a_to_b}).status));
    ASSERT_TRUE(Ok(b->Receive({}, {b_to_a}).status));
    world.RunFor(1s);
    ASSERT_TRUE(
        Ok(a->Send(a_to_b, {}, {.tag = 1, .level = CompletionLevel::kAcknowledged}).status));
    ASSERT_FALSE(Must(a->Probe()) || Must(b->Probe()));
  }
}

TEST(Handshake, ASecondNameForAKnownPeerJoinsIt) {
  Pair pair({.admit_anyone = true});
  ASSERT_TRUE(pair.Delivers(1));
  const Locator other_name = Must(Address::Resolve("10.9.9.9:1")).locators.front();
  pair.world.network().SetFilter([&](Datagram& datagram) {
    if (datagram.to == other_name) datagram.to = pair.b.locator();
    return true;
  });
  const PeerId alias = AddAlias(pair.a, "10.9.9.9:1");
  Request receive = pair.a->StartReceive({}, {alias});
  EXPECT_TRUE(Ok(pair.a->Send(alias, {}, kAcked).status));
  Succeeds(pair.b->Send(pair.b->Receive({}).message.peer, {}));
  EXPECT_EQ(receive.Wait().message.peer, pair.a_to_b);
}

TEST(Handshake, AnAliasAndTheFullAddressAreOnePeer) {
  sim::World world(1);
  Node a(world);
  Node b(world);
  const PeerId alias = AddAlias(a, b.locator().ToString());
  Succeeds(a->Send(alias, {}, {.tag = 1}));
  EXPECT_EQ(a.Add(b), alias);
  Succeeds(a->Send(a.Add(b), {}, {.tag = 2}));
  EXPECT_EQ(b->Receive({}, {.ignore = kIgnoreWholeTag}).message.tag, 1U);
}

TEST(Handshake, AReceiveKeepsItsPlaceWhenItsAliasJoinsAKnownPeer) {
  Pair pair({.admit_anyone = true});
  pair.world.network().SetFilter([&](Datagram& datagram) {
    if (datagram.from == pair.a.locator()) datagram.to = pair.b.locator();
    return true;
  });
  Request first = pair.a->StartReceive({}, {AddAlias(pair.a, "10.9.9.9:1")});
  Request second = pair.a->StartReceive({});
  pair.world.RunFor(1s);
  Succeeds(pair.b->Send(pair.b_to_a, {}));
  EXPECT_TRUE(first.WaitFor(1s));
  EXPECT_FALSE(second.WaitFor(1s));
}

TEST(Handshake, DialingABadAddressDoesNotKeepThePeerOut) {
  for (uint64_t seed = 0; seed < 8; ++seed) {
    sim::World world(seed, {.reports_closed_ports = false});
    Node a(world);
    Node b(world);
    Address wrong = Must(Address::Resolve("10.9.9.9:1"));
    wrong.incarnation = b->address().incarnation;
    Request receive = a->StartReceive({}, {Must(a->AddPeer(wrong))});
    Succeeds(b->Send(b.Add(a), {}));
    EXPECT_TRUE(Ok(receive.WaitFor(1s).value().status));
  }
}

TEST(Handshake, StrangersThatDiedWhileIdleMakeRoom) {
  sim::World world(1);
  Node server(world, {.limits = {.peers = 1}});
  Node first(world);
  Succeeds(first->Send(first.Add(server), {}, kAcked));
  Succeeds(server->Receive({}));
  world.RunFor(1s);
  world.network().Unplug(first.locator());
  Node second(world);
  EXPECT_TRUE(Is(second->Send(second.Add(server), {}, kAcked).status, kPeerLost, "Limits::peers"));
  world.RunFor(2s);
  Node third(world);
  EXPECT_TRUE(Ok(third->Send(third.Add(server), {}, kAcked).status));
}

TEST(Handshake, UnreadPeerEventsKeepStrangersOut) {
  sim::World world(1);
  Node server(world, {.peer_events = true, .limits = {.operations = 1}});
  Node first(world);
  Node second(world);
  EXPECT_TRUE(Ok(first->Send(first.Add(server), {}, kAcked).status));
  EXPECT_TRUE(Is(second->Send(second.Add(server), {}, kAcked).status, kPeerLost));
}

TEST(BadInput, AnotherEndpointsPeerIdIsRefused) {
  Pair pair;
  EXPECT_TRUE(Is(pair.a->Send(pair.b_to_a, {}).status, kInvalidArgument, "another endpoint's"));
}

TEST(Handshake, RefusalsAreNamed) {
  sim::World world(1);
  Node server(world, {.job_key = "ours", .limits = {.peers = 1}});
  Node foreign(world, {.job_key = "theirs"});
  EXPECT_TRUE(Is(foreign->Send(foreign.Add(server), {}, kAcked).status, kPeerLost, "another job"));
  EXPECT_GT(server->counters().stray, 0U);

  Node first(world, {.job_key = "ours"});
  Node second(world, {.job_key = "ours"});
  EXPECT_TRUE(Ok(first->Send(first.Add(server), {}, kAcked).status));
  const PeerId refused = second.Add(server);
  EXPECT_TRUE(Is(second->Send(refused, {}, kAcked).status, kPeerLost, "Limits::peers"));

  Succeeds(server->Receive({}));
  EXPECT_TRUE(Ok(first->Close()));
  EXPECT_TRUE(Ok(second->RemovePeer(refused)));
  EXPECT_TRUE(Ok(second->Send(second.Add(server), {}, kAcked).status))
      << "in the first one's place";
}

TEST(Handshake, ReplayingAWholeEndedConnectionDeliversNothingTwice) {
  Pair pair;
  std::vector<Datagram> recorded;
  pair.world.network().SetFilter([&](const Datagram& datagram) {
    recorded.push_back(datagram);
    return true;
  });
  ASSERT_TRUE(pair.Delivers(10));
  pair.Heal();
  for (const bool ended : {false, true}) {
    if (ended) {
      ASSERT_TRUE(Ok(pair.b->RemovePeer(pair.b_to_a)));
    }
    for (const Datagram& datagram : recorded) pair.world.network().Send(datagram, pair.world.now());
    pair.world.RunFor(1s);
    EXPECT_FALSE(Must(pair.b->Probe()));
  }
  EXPECT_GT(pair.b->counters().duplicates, 0U);
  EXPECT_GT(pair.b->counters().stray, 0U);
}

TEST(BadInput, ForeignDatagramsAreCountedAndDropped) {
  Pair pair;
  ASSERT_TRUE(pair.Delivers(1));
  Buffer sealed = Pattern(100);
  wire::Seal(sealed);
  Buffer stray(100);
  stray.resize(wire::PacketWriter(stray).Finish({.connection = wire::ConnectionId{7}}));
  for (const Buffer& bytes : {Buffer(), Pattern(1), Pattern(1472), sealed, stray}) {
    pair.world.network().Send({pair.a.locator(), pair.b.locator(), bytes}, pair.world.now());
  }
  EXPECT_TRUE(pair.Delivers(1));
  const Counters counters = pair.b->counters();
  EXPECT_EQ(std::tuple(counters.rejected, counters.malformed, counters.stray), std::tuple(3, 1, 1));
}

TEST(BadInput, APeerThatBreaksTheProtocolIsCutOff) {
  Pair pair;
  ASSERT_TRUE(pair.Delivers(1));
  pair.world.network().SetFilter([&](Datagram& datagram) {
    if (datagram.to != pair.b.locator()) return true;
    datagram.bytes[wire::PacketHeader::kSize] = std::byte{0x3f};
    wire::Seal(datagram.bytes);
    return true;
  });
  EXPECT_TRUE(Is(pair.a->Send(pair.a_to_b, {}, kAcked).status, kPeerLost, "broke the protocol"));
  EXPECT_TRUE(Is(pair.b->Receive({}, {pair.b_to_a}).status, kPeerLost, "broke the protocol"));
}

TEST(Liveness, AnIdleConnectionHasNoTimerAndNoTraffic) {
  Pair pair;
  ASSERT_TRUE(pair.Delivers(100'000));
  Request wildcard = pair.b->StartReceive({});
  pair.world.RunFor(1s);
  const uint64_t digest = pair.world.network().digest();
  pair.world.RunFor(1h);
  EXPECT_EQ(pair.world.network().digest(), digest);
  EXPECT_EQ(pair.a.domain.Poll(), kForever);
  EXPECT_EQ(pair.b.domain.Poll(), kForever);
}

TEST(Liveness, AKilledPeerFailsAllThatWaitsOnItAndNothingElse) {
  Pair pair;
  Node third(pair.world);
  ASSERT_TRUE(pair.Delivers(1));
  const Buffer big(1 << 20);
  Succeeds(pair.b->Send(pair.b_to_a, {}, {.tag = 1, .level = CompletionLevel::kAcknowledged}));
  Request never_pulled = pair.b->StartSend(pair.b_to_a, big, {.tag = 2});
  Request send = pair.a->StartSend(pair.a_to_b, big);
  Request receive = pair.a->StartReceive({}, {pair.a_to_b});
  Request wildcard = pair.a->StartReceive({});
  pair.world.RunFor(1s);

  pair.world.network().Unplug(pair.b.locator());
  EXPECT_TRUE(Is(receive.WaitFor(2s).value().status, kPeerLost, "10.0.0.2:40000 is gone"));
  EXPECT_TRUE(Is(send.Wait().status, kPeerLost, "may have arrived"));
  EXPECT_TRUE(Is(pair.a->Send(pair.a_to_b, {}).status, kPeerLost, "never sent"));
  EXPECT_TRUE(Ok(pair.a->Receive({}, {pair.a_to_b, 0, 1}).status)) << "it had arrived whole";
  EXPECT_TRUE(Is(pair.a->Receive({}, {kAnyPeer, 0, 2}).status, kPeerLost)) << "it had not";
  EXPECT_TRUE(Is(pair.a->Probe({pair.a_to_b}).status(), kPeerLost));
  Succeeds(third->Send(third.Add(pair.a), {}));
  EXPECT_TRUE(Ok(wildcard.Wait().status));
}

TEST(Liveness, ProbingInALoopNoticesADeath) {
  Pair pair;
  ASSERT_TRUE(pair.Delivers(1));
  pair.world.RunFor(1s);
  pair.world.network().Unplug(pair.b.locator());
  EXPECT_TRUE(pair.world.RunUntil([&] { return !pair.a->Probe({pair.a_to_b}).ok(); }, 2s));
}

TEST(Liveness, CloseReportsSendsWhoseRequestsWereDestroyedAndCopiesOnlyUpToTheLimit) {
  Pair pair({.peer_timeout = 5s, .limits = {.send_bytes = 200 << 10}});
  ASSERT_TRUE(pair.Delivers(1));
  pair.Cut();
  const Buffer message(60'000);
  for (int i = 0; i < 100; ++i) {
    const Request send = pair.a->StartSend(pair.a_to_b, message, kAcked);
    pair.world.RunFor(2ms);
  }
  EXPECT_TRUE(Is(pair.a->Close(), kPeerLost, "abandoned 3 buffered messages"));
}

TEST(Liveness, ARestartedPeerIsNotTakenForTheOldOne) {
  for (const auto& [reports_sources, encrypt] :
       {std::pair(true, false), {false, false}, {true, true}}) {
    Pair pair({.encrypt = encrypt}, 1, {.reports_sources = reports_sources});
    ASSERT_TRUE(pair.Delivers(1));
    pair.world.network().Unplug(pair.b.locator());
    Node reborn(pair.world, {.bind = pair.b.locator().ToString()});
    Request send = pair.a->StartSend(pair.a_to_b, {}, kAcked);
    EXPECT_TRUE(Is(send.WaitFor(1s).value().status, kPeerLost, "restarted"));
    EXPECT_FALSE(Must(reborn->Probe()));
    EXPECT_TRUE(Ok(pair.a->Send(AddAlias(pair.a, pair.b.locator().ToString()), {}, kAcked).status));
  }
}

TEST(Liveness, SilenceEndsAtTheTimeoutAndThePeerThenFailsToo) {
  Pair pair({.peer_timeout = 30s, .peer_events = true});
  ASSERT_TRUE(Ok(pair.a->Watch(pair.a_to_b)));
  EXPECT_EQ(pair.a.Next().kind, Kind::kPeerArrived);
  pair.world.RunFor(5min);
  pair.Cut();
  const Time cut = pair.world.now();
  EXPECT_TRUE(Is(pair.a.Next().status, kPeerLost, "silent for 30s"));
  EXPECT_GE(pair.world.now() - cut, 29s);
  EXPECT_LE(pair.world.now() - cut, 31s);

  pair.Heal();
  EXPECT_TRUE(Is(pair.b->Send(pair.b_to_a, {}, kAcked).status, kPeerLost, "ended the connection"));
  EXPECT_FALSE(Must(pair.a->Probe()));
}

TEST(Liveness, APeerThatNeverAnswersTimesOutWithNothingSent) {
  Pair pair({.peer_timeout = 5s});
  pair.Cut();
  const Completion send = pair.a->Send(pair.a_to_b, {}, kAcked);
  EXPECT_TRUE(Is(send.status, kPeerLost, "has not answered in 5s; the message was never sent"));
  EXPECT_FALSE(send.may_have_arrived);
}

TEST(Liveness, TrafficResumesSoonAfterAnOutage) {
  for (const auto& [outage, resumes] : {std::pair<Duration, Duration>{2s, 100ms}, {10min, 500ms}}) {
    Pair pair;
    ASSERT_TRUE(pair.Delivers(1));
    pair.Cut();
    Request send = pair.a->StartSend(pair.a_to_b, {}, kAcked);
    EXPECT_FALSE(send.WaitFor(outage));
    pair.Heal();
    EXPECT_TRUE(Ok(send.WaitFor(resumes).value().status));
  }
}

TEST(Liveness, ARemovedPeerCanBeAddedAgain) {
  Pair pair;
  Succeeds(pair.b->Send(pair.b_to_a, {}, kAcked));
  Request receive = pair.a->StartReceive({}, {pair.a_to_b, 0, 1});
  pair.Cut();  // So that `b` still believes in the first connection.
  EXPECT_TRUE(Ok(pair.a->RemovePeer(pair.a_to_b)));
  EXPECT_TRUE(Is(receive.Wait().status, kPeerLost, "was removed"));
  EXPECT_FALSE(Must(pair.a->Probe()));
  EXPECT_TRUE(Is(pair.a->Send(pair.a_to_b, {}).status, kInvalidArgument));
  pair.Heal();
  pair.a_to_b = pair.a.Add(pair.b);
  EXPECT_TRUE(pair.Delivers(100));
}

TEST(Liveness, ALostPeerIsLoggedByBothNamesWithWhatWasAbandoned) {
  int marker = 0;
  Pair pair({.peer_timeout = 5s, .peer_events = true, .user_data = &marker});
  ASSERT_TRUE(pair.Delivers(1));
  EXPECT_EQ(pair.a.Next().kind, Kind::kPeerArrived);
  EXPECT_TRUE(pair.world.log().empty());
  pair.Cut();
  for (int i = 0; i < 3; ++i) EXPECT_TRUE(Ok(pair.a->TrySend(pair.a_to_b, {})));
  const Completion left = pair.a.Next();
  EXPECT_EQ(std::tuple(left.kind, left.abandoned, left.user_data),
            std::tuple(Kind::kPeerLeft, 3, &marker));
  EXPECT_EQ(pair.world.log().at(0),
            "host0 at 10.0.0.1:40000: peer host1 at 10.0.0.2:40000 has been silent for 5s");
}

TEST(Liveness, TheLogIsRateLimitedAndEscapesHostNames) {
  sim::World world(1, {.reports_closed_ports = false});
  Node node(world, {.peer_timeout = 1s});
  const auto lose = [&](uint64_t number) {
    Address address = Must(Address::Resolve("10.9.9.9:" + std::to_string(number)));
    address.host = "\x1b[2J";
    EXPECT_TRUE(Ok(node->Watch(Must(node->AddPeer(address)))));
  };
  for (uint64_t number = 1; number <= 100; ++number) lose(number);
  world.RunFor(1min);
  lose(101);
  world.RunFor(1min);
  ASSERT_EQ(world.log().size(), 65U);
  EXPECT_TRUE(world.log().back().ends_with(
      "peer \\x1b[2J at 10.9.9.9:101 has not answered in 1s (36 earlier lines were left out)"))
      << world.log().back();
}

TEST(Strangers, ThoseThatLeftLongAgoAreForgottenUnlessSomethingStillNamesThem) {
  sim::World world(1);
  Node server(world);
  Domain clients = world.AddHost();
  const auto visit = [&](Tag tag) {
    Endpoint client = Must(clients.OpenEndpoint({.bind = "10.0.0.2:2000"}));
    Succeeds(client.Send(Must(client.AddPeer(server->address())), {}, {.tag = tag}));
  };
  const auto serve = [&] {
    visit(0);
    return server->Receive({}).message.peer;
  };
  visit(1);
  const PeerId oldest = serve();
  const PeerId added = Must(server->AddPeer(Must(server->PeerAddress(serve()))));
  for (int i = 0; i < 4000; ++i) serve();
  EXPECT_TRUE(server->PeerAddress(oldest).ok());
  for (int i = 0; i < 500; ++i) serve();
  EXPECT_FALSE(server->PeerAddress(oldest).ok());
  EXPECT_TRUE(server->PeerAddress(added).ok());
  EXPECT_TRUE(server->PeerAddress(server->Receive({}, {.tag = 1}).message.peer).ok());
  EXPECT_LT(server->links().size(), 4100U);
}

TEST(Connections, APullOfWhatWasNeverAnnouncedEndsTheConnection) {
  Pair pair;
  pair.world.network().SetFilter([&](sim::Network::Datagram& datagram) {
    const auto packet = wire::ParsePacket(*wire::Verified::From(datagram.bytes));
    if (!packet || datagram.to != pair.a.locator()) return true;
    Buffer forged(100);
    wire::PacketWriter writer(forged);
    wire::WriteControl(writer.frames(), OperationNumber(),
                       {wire::Control::Type::kClearToSend, OperationNumber(5), 1});
    forged.resize(writer.Finish(packet->header));
    datagram.bytes = forged;
    return true;
  });
  EXPECT_TRUE(Is(pair.a->Send(pair.a_to_b, {}, {.level = CompletionLevel::kAcknowledged}).status,
                 StatusCode::kPeerLost, "broke the protocol"));
}

}  // namespace
}  // namespace holdfast
