// Endpoints that share memory, in virtual time. Of the seeds that a test goes through, some give a
// receiver that may not read its sender's memory.

#include <deque>

#include "base/subnet.h"
#include "tests/support/simulated.h"

namespace holdfast {
namespace {

using enum StatusCode;

constexpr sim::NetworkOptions kOneHost{.shared_memory = true};
constexpr SendOptions kAcked{.level = CompletionLevel::kAcknowledged};
constexpr uint64_t kSeeds = 12;

struct Neighbours : Pair {
  explicit Neighbours(uint64_t seed = 1, const EndpointOptions& options = {})
      : Pair(options, seed, kOneHost) {
    EXPECT_TRUE(Delivers(1));
    world.RunFor(1s);
    Cut();
  }
};

TEST(LocalChannel, CarriesEverySizeWithoutTheNetworkOrAResend) {
  for (uint64_t seed = 1; seed <= kSeeds; ++seed) {
    Neighbours pair(seed);
    for (const size_t size : {0, 64, 65, 1025, 16384, 16385, 65536, 65537, 1048577, 5'000'000})
      EXPECT_TRUE(pair.Delivers(size, size));
    EXPECT_EQ(pair.a->counters().resent + pair.a->counters().lost, 0U);
    ASSERT_EQ(pair.a->links().size(), 1U);
    EXPECT_EQ(pair.a->interfaces().at(pair.a->links()[0].interface).name, "shm");
  }
}

TEST(LocalChannel, ALongMessageIsCopiedOnceWhereThatIsAllowed) {
  int once = 0;
  for (uint64_t seed = 1; seed <= kSeeds; ++seed) {
    Neighbours pair(seed);
    const uint64_t before = pair.a->counters().sent;
    EXPECT_TRUE(pair.Delivers(1'000'000));
    once += pair.a->counters().sent - before < 10 ? 1 : 0;
  }
  EXPECT_GT(once, 0);
  EXPECT_LT(once, kSeeds);
}

TEST(LocalChannel, AcksAreRare) {
  Neighbours pair;
  const uint64_t before = pair.b->counters().sent;
  const Buffer message = Pattern(8);
  Buffer got(8);
  for (int i = 0; i < 1000; ++i) {
    Succeeds(pair.a->Send(pair.a_to_b, message));
    Succeeds(pair.b->Receive(got));
  }
  pair.world.RunFor(10ms);
  EXPECT_EQ(pair.a->counters().messages_sent, 1001U);
  EXPECT_LT(pair.b->counters().sent - before, 20U);
}

TEST(LocalChannel, AFullQueueHoldsTheSenderBackAndLosesNothing) {
  Neighbours pair;
  pair.world.Pause(1, 1min);
  for (uint64_t i = 0; i < 5000; ++i) {
    const Buffer message = Pattern(i % 300, i);
    ASSERT_TRUE(Ok(pair.a->TrySend(pair.a_to_b, message)));
  }
  pair.world.RunFor(59s);
  EXPECT_EQ(pair.a->links().at(0).state, LinkState::kStalled);
  for (uint64_t i = 0; i < 5000; ++i) {
    Buffer got(i % 300);
    Succeeds(pair.b->Receive(got));
    ASSERT_EQ(got, Pattern(i % 300, i));
  }
  EXPECT_EQ(pair.a->counters().resent, 0U);
}

TEST(LocalChannel, ABufferThatWasTakenBackIsNotRead) {
  for (uint64_t seed = 1; seed <= kSeeds; ++seed) {
    Neighbours pair(seed);
    Buffer sent = Pattern(200'000);
    Buffer got(sent.size());
    std::optional<Request> send = pair.a->StartSend(pair.a_to_b, sent);
    pair.world.RunFor(1ms);
    Request receive = pair.b->StartReceive(got);
    pair.world.Pause(1, 1s);
    const uint64_t before = pair.a->counters().sent;
    pair.world.RunFor(1ms);
    ASSERT_EQ(pair.a->counters().sent, before + 1) << "the offer";
    send.reset();
    std::ranges::fill(sent, std::byte{0xee});
    EXPECT_TRUE(Is(receive.Wait().status, kCancelled));
    EXPECT_EQ(got, Buffer(got.size()));
    EXPECT_TRUE(pair.Delivers(200'000));
  }
}

TEST(LocalChannel, WhatAKilledWriterHadPublishedArrivesAndTheOthersGoOn) {
  sim::World world(1, kOneHost);
  Node reader(world);
  std::deque<Node> writers;
  const Buffer message = Pattern(3000);
  Buffer got(message.size());
  for (size_t round = 0; round < 40; ++round) {
    Node& writer = writers.emplace_back(world);
    const PeerId peer = writer.Add(reader);
    Succeeds(writer->Send(peer, {}, kAcked));
    const PeerId source = reader->Receive({}).message.peer;
    Succeeds(writer->Send(peer, message));
    world.Kill(round + 1);
    Succeeds(reader->Receive(got, {source}));
    EXPECT_EQ(got, message);
    const Time killed = world.now();
    EXPECT_TRUE(Is(reader->Receive(got, {source}).status, kPeerLost, "is gone"));
    EXPECT_LT(world.now() - killed, 1s);
  }
  EXPECT_EQ(world.shared_host().interrupted_records(), 40U);
}

TEST(LocalChannel, SendsThatADeadPeerNeverReadAreReported) {
  Neighbours pair;
  pair.world.Kill(1);
  const Buffer message = Pattern(100);
  for (int i = 0; i < 3; ++i) Succeeds(pair.a->Send(pair.a_to_b, message, {.tag = 7}));
  EXPECT_TRUE(Is(pair.a->Close(), kPeerLost, "abandoned 3 buffered messages"));
  EXPECT_EQ(CountLogged(pair.world, "gave up 3 messages"), 1U);
}

TEST(LocalChannel, ClosingWaitsForNoTimer) {
  Neighbours pair;
  const Buffer message = Pattern(8);
  Succeeds(pair.a->Send(pair.a_to_b, message));
  Succeeds(pair.b->Send(pair.b_to_a, message));
  const Time began = pair.world.now();
  EXPECT_TRUE(Ok(pair.a->Close()));
  EXPECT_TRUE(Ok(pair.b->Close()));
  EXPECT_LT(pair.world.now() - began, 1ms);
}

TEST(LocalChannel, TheListenerSendsNothingThatCouldOvertakeItsWelcome) {
  sim::World world(1, kOneHost);
  Node dialer(world, WithFaults("drop kind=welcome direction=in rail=rail0 for=50ms"));
  Node listener(world, {.peer_events = true});
  Address by_network = listener->address();
  std::erase_if(by_network.locators, IsLocal);
  const PeerId peer = Must(dialer->AddPeer(by_network));
  Buffer got(100);
  Request receive = dialer->StartReceive(got, {peer});
  const Buffer message = Pattern(100);
  Succeeds(listener->Send(listener.Next().message.peer, message));
  Succeeds(receive.Wait());
  EXPECT_EQ(got, message);
  EXPECT_GT(dialer->counters().injected.dropped, 0U);
  EXPECT_EQ(listener->links().size(), 1U);
}

TEST(LocalChannel, AFaultRuleAtEitherEndSelectsTheReliableChannel) {
  for (const bool at_dialer : {true, false}) {
    sim::World world(1, kOneHost);
    Node dialer(world, WithFaults(at_dialer ? "loss=20% rail=shm" : ""));
    Node listener(world, WithFaults(at_dialer ? "" : "loss=20% rail=shm direction=in"));
    const Buffer sent = Pattern(2'000'000);
    Buffer got(sent.size());
    Request receive = listener->StartReceive(got);
    Succeeds(dialer->Send(dialer.Add(listener), sent));
    Succeeds(receive.Wait());
    EXPECT_EQ(got, sent);
    EXPECT_GT((at_dialer ? dialer : listener)->counters().injected.dropped, 0U);
    EXPECT_GT(dialer->counters().resent, 0U);
  }
}

}  // namespace
}  // namespace holdfast
