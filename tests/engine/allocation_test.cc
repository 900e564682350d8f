// Counts the allocations that real endpoints make. The simulated network allocates for each
// datagram, so these run over loopback, on one thread.

#include <cstdlib>
#include <new>

#include "tests/support/simulated.h"

namespace {
size_t allocations = 0;
}  // namespace

// GCC must not look inside these, or it takes free() for a mismatch with new.
[[gnu::noinline]] void* operator new(size_t size) {
  ++allocations;
  return std::malloc(size);
}
[[gnu::noinline]] void* operator new(size_t size, const std::nothrow_t& /*tag*/) noexcept {
  return operator new(size);
}
[[gnu::noinline]] void* operator new[](size_t size) { return operator new(size); }
[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, size_t /*size*/) noexcept {
  std::free(memory);
}
[[gnu::noinline]] void operator delete[](void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete[](void* memory, size_t /*size*/) noexcept {
  std::free(memory);
}

namespace holdfast {
namespace {

// The parameter says whether the two share memory, or use UDP over loopback.
using Allocation = testing::TestWithParam<bool>;
INSTANTIATE_TEST_SUITE_P(SharedMemory, Allocation, testing::Bool());

TEST_P(Allocation, NoneForAMessageInSteadyState) {
  const Domain domain = Must(Domain::Open({.background_thread = false}));
  Node a(domain, {.bind = "127.0.0.1:0", .shared_memory = GetParam()});
  Node b(domain, {.bind = "127.0.0.1:0", .shared_memory = GetParam()});
  const PeerId peer = a.Add(b);
  Buffer from(100'000);
  Buffer to(from.size());
  Tag tag = 0;
  const auto exchange = [&](int rounds) {
    for (int round = 0; round < rounds; ++round) {
      for (const size_t size : {0, 8, 1000, 20'000, 100'000}) {
        const std::array<SendBuffers::Part, 2> parts = {
            {{from.data(), size / 2}, {from.data(), size / 2}}};
        Request send =
            a->StartSend(peer, std::span<const SendBuffers::Part>(parts),
                         {.tag = ++tag, .level = static_cast<CompletionLevel>(round % 3)});
        while (round % 2 == 0 && !Must(b->Probe({.tag = tag}))) {
        }
        Must(b->PostReceive(to, {.tag = tag}, nullptr));
        Check(b.Next().received == size && send.Wait().status.ok(), "the message arrives");
      }
    }
  };
  exchange(300);
  const size_t before = allocations;
  exchange(2000);
  // A queue may still reach a new high-water mark, but nothing is allocated for each message.
  EXPECT_GT(before, 0U);
  EXPECT_LT(allocations - before, 50U) << "in 10,000 messages";
}

}  // namespace
}  // namespace holdfast
