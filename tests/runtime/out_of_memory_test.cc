// Memory runs out at each allocation in turn, and stays out while everything is closed.

#include <poll.h>

#include <atomic>
#include <cstdlib>
#include <new>

#include "base/hash_map.h"
#include "tests/support/simulated.h"

namespace {

constexpr int64_t kPlenty = INT64_MAX;
std::atomic<int64_t> allocations_left = kPlenty;

}  // namespace

// GCC must not look inside these, or it takes free() for a mismatch with new.
[[gnu::noinline]] void* operator new(size_t size, const std::nothrow_t& /*tag*/) noexcept {
  return allocations_left-- > 0 ? std::malloc(size) : nullptr;
}
[[gnu::noinline]] void* operator new[](size_t size, const std::nothrow_t& tag) noexcept {
  return operator new(size, tag);
}
[[gnu::noinline]] void* operator new(size_t size) {
  void* memory = operator new(size, std::nothrow);
  return memory != nullptr ? memory : throw std::bad_alloc();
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

void Converse(bool shared_memory, Buffer& memory, Buffer& got) {
  Domain domain = *Domain::Open({.background_thread = false});
  const EndpointOptions options{.bind = "127.0.0.1:0", .shared_memory = shared_memory};
  Endpoint a = *domain.OpenEndpoint(options, domain.OpenQueue());
  Endpoint b = *domain.OpenEndpoint(options);
  const PeerId peer = *a.AddPeer(b.address());
  const Region region = *domain.Register(memory.data(), memory.size());
  const Request never = b.StartReceive({}, {.tag = 9});
  for (const size_t size : {8, 5000, 100'000}) {
    Request send = a.StartSend(peer, {memory.data(), size});
    Check(b.Receive(got).status.ok() && send.Wait().status.ok(), "the message arrives");
    Check(a.Get({peer, region.key()}, {got.data(), size}).status.ok(), "the get succeeds");
  }
  Check(a.FetchAndOp<int>({peer, region.key()}, AtomicOp::kSum, 1).ok(), "the atomic succeeds");
}

TEST(OutOfMemory, WhereverItHappensEverythingCanBeDestroyed) {
  Buffer memory(100'000);
  Buffer got(memory.size());
  for (const bool shared_memory : {false, true}) {
    int failures = 0;
    for (int64_t allowed = 0, left = -1; left < 0; ++allowed) {
      allocations_left = allowed;
      try {
        Converse(shared_memory, memory, got);
      } catch (const std::bad_alloc&) {
        ++failures;
      }
      left = allocations_left.exchange(kPlenty);
    }
    EXPECT_GT(failures, 100);
  }
}

TEST(OutOfMemory, AHashMapThatCannotGrowStaysWhole) {
  HashMap<int, int> map;
  int failures = 0;
  for (int key = 0; key < 1000; ++key) {
    allocations_left = 0;
    try {
      map[key] = key;
    } catch (const std::bad_alloc&) {
      ++failures;
    }
    allocations_left = kPlenty;
    map[key] = key;
  }
  EXPECT_GT(failures, 5);
  for (int key = 0; key < 1000; ++key) ASSERT_EQ(map.at(key), key);
}

TEST(OutOfMemory, InTheBackgroundThreadItIsTheNextCallThatFails) {
  Node a(Must(Domain::Open()), {.bind = "127.0.0.1:0"});
  Node b(Must(Domain::Open({.background_thread = false})), {.bind = "127.0.0.1:0"});
  pollfd alerted{Must(a.queue.Descriptor()), POLLIN};
  Succeeds(a->Send(a.Add(b), {}));  // Each repeat of its hello takes memory.
  allocations_left = 0;
  const int readable = poll(&alerted, 1, -1);
  allocations_left = kPlenty;

  EXPECT_EQ(readable, 1);
  EXPECT_THROW(a.queue.Read({}), std::bad_alloc);
  EXPECT_TRUE(Is(a->Close(), StatusCode::kSystem, "out of memory"));
}

}  // namespace
}  // namespace holdfast
