// Put, get and atomics between real endpoints, in virtual time.

#include <algorithm>
#include <array>
#include <complex>
#include <deque>

#include "tests/support/simulated.h"

namespace holdfast {
namespace {

using enum StatusCode;
using namespace std::complex_literals;  // NOLINT(google-build-using-namespace)
using Kind = Completion::Kind;

constexpr const char* kBadLuck = "loss=10% duplicate=10% corrupt=3% reorder=20%";

// `a` may use the memory of `b`.
struct Window : Pair {
  explicit Window(size_t size, const EndpointOptions& options = {},
                  const RegionOptions& rights = {})
      : Pair(options), memory(size), region(Must(b.domain.Register(memory.data(), size, rights))) {}
  Remote At(uint64_t offset) const { return {a_to_b, region.key(), offset}; }

  Buffer memory;
  Region region;
};

TEST(OneSided, PutsAndGetsOfEverySizeSurviveFaults) {
  Window w(1'000'003, WithFaults(kBadLuck));
  for (const size_t size : {0, 1, 1024, 1025, 4096, 4097, 65'536, 65'537, 1'000'000}) {
    const Buffer sent = Pattern(size, size);
    const std::array parts{std::span(sent).first(size / 3), std::span(sent).subspan(size / 3)};
    ASSERT_TRUE(Ok(w.a->Put(w.At(3), std::span<const SendBuffers::Part>(parts)).status));
    EXPECT_TRUE(std::equal(sent.begin(), sent.end(), w.memory.begin() + 3)) << size;
    Buffer got(size);
    EXPECT_EQ(w.a->Get(w.At(3), got).received, size);
    EXPECT_EQ(got, sent);
  }
  EXPECT_GT(w.b->counters().duplicates, 0);
  EXPECT_GT(w.b->counters().rejected, 0);
}

TEST(OneSided, AForbiddenAccessSaysWhyAndTouchesNothing) {
  Window w(200'000, {}, {.readable = false});
  Buffer fixed(8);
  Region read_only = Must(w.b.domain.Register(fixed.data(), fixed.size(), {.writable = false}));
  for (const size_t size : {8, 5000, 100'000}) {
    Buffer data = Pattern(size);
    EXPECT_TRUE(
        Is(w.a->Put({w.a_to_b, RegionKey{7}}, data).status, kDenied, "of a region at peer host1"));
    EXPECT_TRUE(Is(w.a->Put(w.At(200'001 - size), data).status, kDenied, "bounds"));
    EXPECT_TRUE(Is(w.a->Put(w.At(UINT64_MAX - 3), data).status, kDenied, "bounds"));
    const Completion got = w.a->Get(w.At(0), data);
    EXPECT_TRUE(Is(got.status, kDenied, "may not be read"));
    EXPECT_FALSE(got.may_have_arrived);
    EXPECT_EQ(data, Pattern(size));
  }
  const Remote constant{w.a_to_b, read_only.key()};
  EXPECT_TRUE(Is(w.a->Swap<int>(w.At(0), 1).status(), kDenied, "may not be read"));
  EXPECT_TRUE(Is(w.a->Swap<int>(constant, 1).status(), kDenied, "may not be written"));
  EXPECT_EQ(Must(w.a->FetchAndOp<int>(constant, AtomicOp::kRead, 1)), 0);
  read_only.Deregister();
  EXPECT_TRUE(
      Is(w.a->FetchAndOp<int>(constant, AtomicOp::kRead, 1).status(), kDenied, "no region"));
  EXPECT_EQ(w.memory, Buffer(w.memory.size()));
}

TEST(OneSided, BadArgumentsAreRefusedAtOnce) {
  Window w(8192);
  Buffer large(kMaxAtomicBytes + 8);
  Buffer odd(7);
  Buffer one(8);
  for (const Atomic& atomic :
       {Atomic{.operands = large},
        {.operands = odd},
        {.operands = one, .results = odd},
        {.op = AtomicOp::kCompareAndSwap, .operands = one},
        {.op = AtomicOp::kBitOr, .type = AtomicType::kDouble, .operands = one},
        // NOLINTNEXTLINE(clang-analyzer-optin.core.EnumCastOutOfRange): that is the bad input.
        {.type = static_cast<AtomicType>(99), .operands = one}}) {
    EXPECT_TRUE(Is(w.a->Apply(w.At(0), atomic).status, kInvalidArgument, "atomic"));
  }
  EXPECT_TRUE(Is(w.b.domain.Register(nullptr, 8).status(), kInvalidArgument, "null"));
  EXPECT_TRUE(Is(w.b.domain.Register(one.data(), 8, {.key = w.region.key()}).status(),
                 kInvalidArgument, "another region"));
  EXPECT_EQ(w.a->counters().sent, 0);
}

TEST(OneSided, DeregistrationStopsWhatIsUnderWay) {
  for (const bool puts : {true, false}) {
    Window w(5'000'000);
    Buffer buffer(w.memory.size(), std::byte{1});
    Request request = puts ? w.a->StartPut(w.At(0), buffer) : w.a->StartGet(w.At(0), buffer);
    ASSERT_TRUE(w.world.RunUntil([&] { return buffer[100'000] == w.memory[100'000]; }, 1s));
    w.region.Deregister();
    std::fill(w.memory.begin(), w.memory.end(), std::byte{2});
    EXPECT_TRUE(Is(request.Wait().status, kDenied, "deregistered part-way"));
    EXPECT_EQ(w.memory, Buffer(w.memory.size(), std::byte{2}));
    EXPECT_EQ(std::count(buffer.begin(), buffer.end(), std::byte{2}), 0);
  }
}

template <typename T>
class EachType : public testing::Test {};
using Types = testing::Types<int8_t, uint8_t, int16_t, uint16_t, int32_t, uint32_t, int64_t,
                             uint64_t, float, double>;
TYPED_TEST_SUITE(EachType, Types);

TYPED_TEST(EachType, AtomicsComputeAndReturnTheOldValueAlignedOrNot) {
  using T = TypeParam;
  using enum AtomicOp;
  Window w(32);
  struct Case {
    AtomicOp op;
    int operand;
    int result;
  };
  for (const uint64_t offset : {8, 17}) {
    for (const auto [op, operand, result] : {Case{kSum, 3, 9},
                                             {kDifference, 2, 4},
                                             {kProduct, 3, 18},
                                             {kMin, 3, 3},
                                             {kMax, 3, 6},
                                             {kLogicalAnd, 3, 1},
                                             {kLogicalAnd, 0, 0},
                                             {kLogicalOr, 0, 1},
                                             {kLogicalXor, 3, 0},
                                             {kBitAnd, 3, 2},
                                             {kBitOr, 3, 7},
                                             {kBitXor, 3, 5},
                                             {kRead, 3, 6},
                                             {kMin, -1, std::is_signed_v<T> ? -1 : 6}}) {
      if (!IsDefined(op, AtomicTypeOf<T>())) continue;
      Must(w.a->template Swap<T>(w.At(offset), T{6}));
      EXPECT_EQ(Must(w.a->template FetchAndOp<T>(w.At(offset), op, static_cast<T>(operand))), 6);
      EXPECT_EQ(Must(w.a->template CompareAndSwap<T>(w.At(offset), T{50}, T{51})),
                static_cast<T>(result));
      EXPECT_EQ(Must(w.a->template CompareAndSwap<T>(w.At(offset), static_cast<T>(result), T{52})),
                static_cast<T>(result));
      EXPECT_EQ(Must(w.a->template Swap<T>(w.At(offset), T{})), 52);
    }
  }
  EXPECT_EQ(w.memory, Buffer(32));
}

// Applies it to an element that holds `before`, and returns what the element then holds.
template <typename T>
T After(AtomicType type, T before, AtomicOp op, T operand, T comparand = {}) {
  Window w(sizeof(T), WithFaults(kBadLuck));
  std::memcpy(w.memory.data(), &before, sizeof before);
  T old{};
  Succeeds(w.a->Apply(w.At(0), {op,
                                type,
                                {&operand, sizeof(T)},
                                {&comparand, HasComparands(op) ? sizeof(T) : 0},
                                {&old, sizeof(T)}}));
  EXPECT_TRUE(old == before);
  std::memcpy(static_cast<void*>(&old), w.memory.data(), sizeof old);
  return old;
}

TEST(OneSided, ASwapComparesItsComparandWithTheElement) {
  using enum AtomicOp;
  // Whether it writes, for comparands below, at and above the element.
  for (const auto& [op, writes] : {std::pair(kCompareAndSwap, "-w-"),
                                   {kSwapIfUnequal, "w-w"},
                                   {kSwapIfAtMost, "ww-"},
                                   {kSwapIfLess, "w--"},
                                   {kSwapIfAtLeast, "-ww"},
                                   {kSwapIfGreater, "--w"}}) {
    for (const int comparand : {-1, 0, 1}) {
      const int expected = writes[comparand + 1] == 'w' ? 9 : 0;
      EXPECT_EQ(After(AtomicType::kInt32, 0, op, 9, comparand), expected);
      EXPECT_EQ(After<long double>(AtomicType::kLongDouble, 0, op, 9, comparand), expected);
    }
  }
  EXPECT_EQ(After(AtomicType::kUint32, 0x1234U, kMaskedSwap, 0xabcdU, 0x0ff0U), 0x1bc4U);
}

TEST(OneSided, AtomicsCoverComplexAndWideTypes) {
  using enum AtomicOp;
  using enum AtomicType;
  EXPECT_EQ(After(kFloatComplex, 1.0F + 2if, kProduct, 3.0F + 4if), -5.0F + 10if);
  EXPECT_EQ(After(kDoubleComplex, 1.0 + 2i, kSum, 3.0 + 4i), 4.0 + 6i);
  EXPECT_EQ(After(kLongDoubleComplex, 1.0L + 2il, kDifference, 3.0L + 1il), -2.0L + 1il);
  EXPECT_TRUE(After<__uint128_t>(kUint128, UINT64_MAX, kSum, 1) == __uint128_t{1} << 64);
  EXPECT_TRUE(After<__int128_t>(kInt128, 1, kMin, -1) == -1);
  EXPECT_FALSE(IsDefined(kMax, kDoubleComplex) || IsDefined(kMaskedSwap, kDouble));
}

TEST(OneSided, ARegionCanBeginAtAnyOffset) {
  Window w(8, {}, {.first_offset = 1000});
  EXPECT_EQ(Must(w.a->Swap<uint8_t>(w.At(1007), 5)), 0);
  EXPECT_EQ(w.memory[7], std::byte{5});
  for (const uint64_t outside : {0, 999, 1008})
    EXPECT_TRUE(Is(w.a->Swap<uint8_t>(w.At(outside), 5).status(), kDenied, "bounds"));
}

TEST(OneSided, EveryTicketIsDrawnOnceThroughFaultsAndARailCut) {
  constexpr size_t kRanks = 4;
  constexpr size_t kEach = 25'000;
  sim::World world(1);
  world.SetJobFaults(std::string(kBadLuck) + "; partition rail=0 at=5ms");
  std::deque<Node> nodes;
  for (size_t host = 0; host < kRanks; ++host)
    nodes.emplace_back(
        world.AddHost({sim::World::AddressOf(host, 0), sim::World::AddressOf(host, 1)}));
  uint64_t counter = 0;
  const Region region = Must(nodes[0].domain.Register(&counter, sizeof counter));
  std::vector<uint64_t> tickets(kRanks * kEach);
  const uint64_t one = 1;
  for (size_t i = 0; i < tickets.size(); ++i) {
    Node& node = nodes[i / kEach];
    Must(node->PostApply({node.Add(nodes[0]), region.key()},
                         {.operands = {&one, 8}, .results = {&tickets[i], 8}}, nullptr));
  }
  for (Node& node : nodes) ASSERT_TRUE(Ok(node->Flush()));
  EXPECT_TRUE(std::is_sorted(tickets.end() - kEach, tickets.end()));
  std::sort(tickets.begin(), tickets.end());
  EXPECT_EQ(std::adjacent_find(tickets.begin(), tickets.end()), tickets.end());
  EXPECT_EQ(std::pair(tickets.back() + 1, counter), std::pair(tickets.size(), tickets.size()));
  EXPECT_TRUE(world.Fired("partition rail=0 at=5ms"));
  EXPECT_GT(nodes[0]->counters().duplicates, 0);
}

TEST(OneSided, AFenceHoldsBackPutsAndMessagesBehindPutsAndGets) {
  Window w(500'000, WithFaults(kBadLuck));
  const Buffer first = Pattern(w.memory.size(), 1);
  const Buffer last = Pattern(8, 2);
  Buffer got(first.size());
  Must(w.a->PostPut(w.At(0), first, {}, nullptr));
  ASSERT_TRUE(Ok(w.a->Fence(w.a_to_b)));
  Must(w.a->PostGet(w.At(0), got, nullptr));
  ASSERT_TRUE(Ok(w.a->Fence(w.a_to_b)));
  Must(w.a->PostPut(w.At(first.size() - 8), last, {}, nullptr));
  ASSERT_TRUE(Ok(w.a->Fence(w.a_to_b)));
  ASSERT_TRUE(Ok(w.a->TrySend(w.a_to_b, {})));
  ASSERT_TRUE(Ok(w.b->Receive({}).status));
  EXPECT_EQ(got, first);
  EXPECT_TRUE(std::equal(last.begin(), last.end(), w.memory.end() - 8));
}

TEST(OneSided, AFlagBehindAFenceIsNotRaisedOverDataThatWasDenied) {
  Window w(8);
  const std::byte one{1};
  const auto put = [&](uint64_t offset) { return w.a->StartPut(w.At(offset), {&one, 1}); };
  Request data = put(8);
  ASSERT_TRUE(Ok(w.a->Fence(w.a_to_b)));
  EXPECT_TRUE(Is(put(0).Wait().status, kCancelled, "fence"));
  EXPECT_TRUE(Is(put(1).Wait().status, kCancelled, "fence")) << "though posted after the denial";
  EXPECT_EQ(w.memory, Buffer(8));
  EXPECT_TRUE(Is(w.a->Flush(), kDenied, "bounds"));
  EXPECT_TRUE(Ok(put(0).Wait().status));
}

TEST(OneSided, AFullFenceHoldsAPutBehindASend) {
  for (const size_t size : {8, 5000, 500'000}) {
    Window w(1);
    ASSERT_TRUE(w.Delivers(1));
    // The send's first datagram is lost.
    w.world.network().SetFilter(
        [first = true](const auto&) mutable { return !std::exchange(first, false); });
    const Buffer sent = Pattern(size);
    Buffer got(size);
    const std::byte one{1};
    Request receive = w.b->StartReceive(got);
    Request send = w.a->StartSend(w.a_to_b, sent);
    w.world.RunFor(1us);
    ASSERT_TRUE(Ok(w.a->FenceAll(w.a_to_b)));
    Request put = w.a->StartPut(w.At(0), {&one, 1});
    ASSERT_TRUE(w.world.RunUntil([&] { return w.memory[0] == one; }, 1s));
    EXPECT_TRUE(got == sent) << size;
  }
}

TEST(OneSided, ImmediateDataIsReportedOnceTheBytesAreThere) {
  Window w(300'000, {.limits = {.operations = 1}, .faults = kBadLuck});
  const Buffer sent = Pattern(200'000);
  ASSERT_TRUE(Ok(w.a->Put(w.At(5), sent, {.immediate = 77}).status));
  Request next = w.a->StartPut(w.At(0), {}, {.immediate = 78});
  EXPECT_FALSE(next.WaitFor(1s)) << "the queue is full";
  const Completion event = w.b.Next();
  EXPECT_EQ(std::tuple(event.kind, event.message.peer, event.message.immediate, event.message.size,
                       event.offset, event.region),
            std::tuple(Kind::kRemoteWrite, w.b_to_a, 77, sent.size(), 5, w.region.key()));
  EXPECT_TRUE(Ok(next.Wait().status));
  EXPECT_EQ(w.b.Next().message.immediate, 78);
}

TEST(OneSided, ADeadPeerFailsEverythingByNameAndAFlushSaysSoOnce) {
  Window w(100'000, {.peer_timeout = 1s});
  Buffer buffer(100'000);
  ASSERT_TRUE(w.Delivers(1));
  w.Cut();
  Request get = w.a->StartGet(w.At(0), buffer);
  ASSERT_TRUE(Ok(w.a->Fence(w.a_to_b)));
  Request put = w.a->StartPut(w.At(0), buffer);
  EXPECT_TRUE(Is(w.a->Flush(), kPeerLost, "host1"));
  EXPECT_TRUE(Is(get.Wait().status, kPeerLost, "may have taken effect"));
  EXPECT_TRUE(Is(put.Wait().status, kPeerLost, "never sent"));
  EXPECT_TRUE(Ok(w.a->Flush()));
  static_cast<void>(w.a->StartPut(w.At(0), buffer));
  EXPECT_TRUE(Is(w.a->Flush(w.a_to_b), kPeerLost, "never sent"));
}

TEST(OneSided, CloseWaitsAndReportsWhatNoOneHeard) {
  Window w(8, WithFaults("loss=30%"));
  const uint64_t one = 1;
  for (int i = 0; i < 100; ++i)
    static_cast<void>(w.a->StartApply(w.At(0), {.operands = {&one, 8}}));
  static_cast<void>(w.a->StartApply(w.At(1), {.operands = {&one, 8}}));
  EXPECT_TRUE(Is(w.a->Close(), kDenied, "bounds"));
  EXPECT_EQ(w.memory[0], std::byte{100});
}

TEST(OneSided, PutsWhoseRequestsAreDroppedLandOrAreReported) {
  for (const size_t room : {size_t{1} << 24, size_t{1} << 17}) {
    Window w(5000, {.limits = {.send_bytes = room}});
    const std::byte one{1};
    for (size_t i = 0; i < w.memory.size(); ++i)
      static_cast<void>(w.a->StartPut(w.At(i), {&one, 1}));
    const Status flushed = w.a->Flush();
    EXPECT_EQ(w.memory == Buffer(w.memory.size(), one), flushed.ok());
    EXPECT_TRUE(room > 1 << 17 ? Ok(flushed) : Is(flushed, kCancelled, "never sent"));
  }
}

TEST(OneSided, AFailureGoesToTheFlushesThatCoverIt) {
  Window w(1'000'000);
  const Buffer data(w.memory.size());
  Must(w.a->PostPut(w.At(0), data, {}, nullptr));
  Request before = w.a->StartFlush();
  Must(w.a->PostPut(w.At(1), data, {}, nullptr));
  Request after = w.a->StartFlush();
  EXPECT_TRUE(Is(w.a->Flush(w.a_to_b), kDenied, "bounds"));
  EXPECT_TRUE(Ok(before.Wait().status));
  EXPECT_TRUE(Is(after.Wait().status, kDenied, "bounds"));
  EXPECT_TRUE(Ok(w.a->Flush()));
}

TEST(OneSided, ARefusalIsReportedOnlyIfTheProgramHasNotSeenIt) {
  Window w(8, {.limits = {.operations = 1}});
  const uint64_t one = 1;
  const auto add = [&] { return w.a->StartApply(w.At(0), {.operands = {&one, 8}}); };
  static_cast<void>(add());
  EXPECT_TRUE(Is(add().Wait().status, kTryAgain, "Limits::operations"));
  EXPECT_TRUE(Ok(w.a->Flush()));
  {
    static_cast<void>(add());
    const Request kept = add();
    EXPECT_TRUE(Is(w.a->Flush(), kCancelled, "refused"));
  }
  EXPECT_TRUE(Ok(w.a->Flush()));
  static_cast<void>(add());
  static_cast<void>(add());
  EXPECT_TRUE(Is(w.a->Close(), kCancelled, "refused"));
}

TEST(OneSided, CloseReportsAFailureWhoseRequestWasNeverLookedAt) {
  for (const bool flushes : {false, true}) {
    Window w(8);
    {
      const Request get = w.a->StartGet(w.At(9), {});
      w.world.RunFor(1s);
      if (flushes) static_cast<void>(w.a->StartFlush());
    }
    EXPECT_TRUE(Is(w.a->Close(), kDenied, "bounds"));
  }
}

TEST(OneSided, ABusyPeerCannotPutOffAClose) {
  Window w(1'000'000);
  const Buffer data(w.memory.size());
  for (int i = 0; i < 2000; ++i) Must(w.a->PostPut(w.At(0), data, {}, nullptr));
  ASSERT_TRUE(Ok(w.a.Next().status));
  const Time began = w.world.now();
  EXPECT_TRUE(Ok(w.b->Close()));
  EXPECT_TRUE(Is(w.a->Flush(), kPeerClosed, "closing"));
  EXPECT_LT(w.b->counters().accesses_served, 2000);
  EXPECT_LT(w.world.now() - began, 2s);
}

TEST(OneSided, ADestroyedRequestGivesItsBufferBack) {
  Window w(3'000'000);
  Buffer buffer(w.memory.size(), std::byte{1});
  {
    const Request put = w.a->StartPut(w.At(0), buffer);
    ASSERT_TRUE(w.world.RunUntil([&] { return w.memory[0] == buffer[0]; }, 1s));
  }
  std::fill(buffer.begin(), buffer.end(), std::byte{2});
  EXPECT_TRUE(Is(w.a->Flush(w.a_to_b), kCancelled, "destroyed"));
  static_cast<void>(w.a->StartGet(w.At(0), buffer));
  EXPECT_TRUE(Ok(w.a->Flush(w.a_to_b)));
  EXPECT_EQ(std::count(w.memory.begin(), w.memory.end(), std::byte{2}), 0);
  EXPECT_EQ(buffer, Buffer(buffer.size(), std::byte{2}));
}

TEST(OneSided, DeregisteringUnderAFullQueueLosesNoOtherMessage) {
  Window w(8, {.limits = {.operations = 1}});
  const Buffer data(8);
  Succeeds(w.a->Send(w.a_to_b, {}, {.level = CompletionLevel::kAcknowledged}));
  Must(w.b->PostReceive({}, Selector{}, nullptr));  // Its completion fills the queue.
  Request put = w.a->StartPut(w.At(0), data, {.immediate = 1});
  ASSERT_FALSE(put.WaitFor(10s));
  EXPECT_EQ(CountLogged(w.world, "held back until this program reads its completion queue"), 1);

  w.Cut();
  Request first_of_connection =
      w.b->StartSend(w.b_to_a, {}, {.tag = 9, .level = CompletionLevel::kAcknowledged});
  w.region.Deregister();
  EXPECT_FALSE(first_of_connection.WaitFor(1s));
  w.Heal();
  EXPECT_TRUE(Is(put.Wait().status, kDenied));
  EXPECT_TRUE(Ok(first_of_connection.Wait().status));
  EXPECT_TRUE(Must(w.a->Probe({.tag = 9})));
}

TEST(OneSided, ALongGetIsReportedThoughItsRegionGoesBeforeTheAck) {
  Window w(10'000, {.access_events = true});
  ASSERT_TRUE(w.Delivers(1));
  Buffer got(w.memory.size());
  Request get = w.a->StartGet(w.At(0), got);
  w.world.network().SetFilter([&](const auto& datagram) { return datagram.to == w.a.locator(); });
  EXPECT_TRUE(Ok(get.Wait().status));
  w.region.Deregister();
  w.Heal();
  EXPECT_EQ(w.b.Next().kind, Kind::kRemoteRead);
  Completion another;
  EXPECT_EQ(w.b.queue.Read({&another, 1}, 1s), 0U);
}

}  // namespace
}  // namespace holdfast
