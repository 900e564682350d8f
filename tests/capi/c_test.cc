// The C API, over loopback.

#include "holdfast/c.h"

#include <poll.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <new>
#include <string>
#include <tuple>
#include <utility>

#include "gtest/gtest.h"
#include "holdfast/domain.h"

// NOLINTBEGIN(misc-new-delete-overloads)
#if !defined(__clang__)  // The sanitizers, which clang builds for, bring their own.
namespace {

thread_local bool starve = false;

}  // namespace

[[gnu::noinline]] void* operator new(size_t size) {
  void* memory = std::exchange(starve, false) ? nullptr : std::malloc(size);
  return memory != nullptr ? memory : throw std::bad_alloc();
}
[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, size_t /*size*/) noexcept {
  std::free(memory);
}

TEST(CMemory, RunningOutIsACodeAndNoException) {
  holdfast_options* options = nullptr;
  starve = true;
  EXPECT_EQ(holdfast_options_new(&options), HOLDFAST_NO_MEMORY);
  EXPECT_STREQ(holdfast_error(), "out of memory");
}
#endif
// NOLINTEND(misc-new-delete-overloads)

namespace {

testing::AssertionResult Is(int code, int expected, const std::string& cause = "") {
  if (code == expected && std::string(holdfast_error()).find(cause) != std::string::npos)
    return testing::AssertionSuccess();
  return testing::AssertionFailure() << code << ": " << holdfast_error();
}
testing::AssertionResult Ok(int code) { return Is(code, HOLDFAST_OK); }

class C : public testing::Test {
 protected:
  void SetUp() override {
    ASSERT_TRUE(Ok(holdfast_options_new(&options)));
    ASSERT_TRUE(Ok(holdfast_options_set(options, "bind", "127.0.0.1:0")));
    ASSERT_TRUE(Ok(holdfast_options_set(options, "faults", "loss=10% corrupt=5%")));
    ASSERT_TRUE(Ok(holdfast_open(options, &b)));
    ASSERT_TRUE(Ok(holdfast_options_set(options, "peer_events", "yes")));
    ASSERT_TRUE(Ok(holdfast_open(options, &a)));
    std::array<char, HOLDFAST_ADDRESS_SIZE> address{};
    ASSERT_TRUE(Ok(holdfast_address(b, address.data())));
    ASSERT_TRUE(Ok(holdfast_add_peer(a, address.data(), &peer)));
  }
  void TearDown() override {
    holdfast_options_free(options);
    holdfast_close(a);
    holdfast_close(b);
  }

  static holdfast_completion Next(holdfast_endpoint* endpoint, int kind) {
    holdfast_completion done{.kind = -1};
    while (done.kind != kind) EXPECT_TRUE(Ok(holdfast_wait(endpoint, -1, &done)));
    return done;
  }

  holdfast_options* options = nullptr;
  holdfast_endpoint* a = nullptr;
  holdfast_endpoint* b = nullptr;
  uint64_t peer = 0;
};

// Programs that are already built depend on these.
TEST(CLayout, NeverChanges) {
  EXPECT_EQ(
      std::tuple(sizeof(holdfast_envelope), sizeof(holdfast_completion), sizeof(holdfast_remote)),
      std::tuple(48, 128, 24));
  EXPECT_EQ(std::string(holdfast_library_version())
                .rfind(std::to_string(HOLDFAST_VERSION_MAJOR) + "." +
                           std::to_string(HOLDFAST_VERSION_MINOR) + ".",
                       0),
            0);
}

TEST_F(C, ASecretFileKeepsOutThoseWhoLackIt) {
  std::string path = testing::TempDir() + "/secret-XXXXXX";
  const std::string secret = "the secret of this test\n";
  const int file = mkstemp(path.data());
  ASSERT_EQ(write(file, secret.data(), secret.size()), static_cast<ssize_t>(secret.size()));
  close(file);
  ASSERT_TRUE(Ok(holdfast_options_set(options, "secret_file", path.c_str())));
  ASSERT_TRUE(Ok(holdfast_options_set(options, "encrypt", "yes")));
  ASSERT_TRUE(Ok(holdfast_options_set(options, "admit_anyone", "yes")));
  std::array<holdfast_endpoint*, 2> members{};
  for (holdfast_endpoint*& member : members) ASSERT_TRUE(Ok(holdfast_open(options, &member)));
  std::array<char, HOLDFAST_ADDRESS_SIZE> address{};
  ASSERT_TRUE(Ok(holdfast_address(members[0], address.data())));
  const auto send_from = [&](holdfast_endpoint* sender) {
    holdfast_envelope to{.level = HOLDFAST_ACKNOWLEDGED};
    EXPECT_TRUE(Ok(holdfast_add_peer(sender, address.data(), &to.peer)));
    return holdfast_send(sender, &to, "hello", 5);
  };
  EXPECT_TRUE(Is(send_from(a), HOLDFAST_PEER_LOST, "asks for a secret"));
  EXPECT_TRUE(Ok(send_from(members[1])));
  for (holdfast_endpoint* member : members) holdfast_close(member);
}

TEST_F(C, MessagesAreSelectedClaimedAndTruncated) {
  for (const uint64_t tag : {0x11, 0x22}) {
    const holdfast_envelope to{
        .peer = peer, .tag = tag, .context = 3, .level = HOLDFAST_ACKNOWLEDGED};
    ASSERT_TRUE(Ok(holdfast_send(a, &to, "hello", 5)));
  }
  holdfast_envelope from{.tag = 0x20, .ignore = 0xf, .context = 3};
  holdfast_completion done{};
  ASSERT_TRUE(Ok(holdfast_claim(b, &from, &done)));
  EXPECT_EQ(std::tuple(done.kind, done.tag, done.size, done.context),
            std::tuple(HOLDFAST_KIND_CLAIM, 0x22, 5, 3));
  std::string text(5, ' ');
  ASSERT_TRUE(Ok(holdfast_receive_claimed(b, done.claim, text.data(), text.size())));
  EXPECT_EQ(text, "hello");
  from = {.peer = done.peer, .tag = 0x11, .context = 3};
  EXPECT_EQ(holdfast_receive(b, &from, text.data(), 2, &done), HOLDFAST_TRUNCATED);
  EXPECT_EQ(std::tuple(done.code, done.size, done.received), std::tuple(HOLDFAST_TRUNCATED, 5, 2));
}

TEST_F(C, PostsCompleteThroughTheQueueAndItsDescriptor) {
  const std::string sent(200'000, 'x');
  std::string got(sent.size(), ' ');
  uint64_t operation = 0;
  holdfast_completion done{};
  ASSERT_TRUE(Ok(holdfast_post_receive(b, nullptr, nullptr, 0, nullptr, &operation)));
  EXPECT_EQ(holdfast_wait(b, 0, &done), HOLDFAST_TIMED_OUT);
  ASSERT_TRUE(Ok(holdfast_cancel(b, operation)));
  EXPECT_TRUE(Is(Next(b, HOLDFAST_KIND_RECEIVE).code, HOLDFAST_CANCELLED, "cancelled"));
  EXPECT_EQ(holdfast_cancel(b, operation), HOLDFAST_TOO_LATE);

  ASSERT_TRUE(Ok(holdfast_post_receive(b, nullptr, got.data(), got.size(), &got, nullptr)));
  const holdfast_envelope to{peer};
  ASSERT_TRUE(Ok(holdfast_post_send(a, &to, sent.data(), sent.size(), &peer, nullptr)));
  pollfd readable{.events = POLLIN};
  ASSERT_TRUE(Ok(holdfast_descriptor(b, &readable.fd)));
  ASSERT_EQ(poll(&readable, 1, -1), 1);
  ASSERT_TRUE(Ok(holdfast_wait(b, 0, &done)));
  EXPECT_EQ(std::pair(done.user_data, got), std::pair(static_cast<void*>(&got), sent));
  EXPECT_EQ(Next(a, HOLDFAST_KIND_SEND).user_data, &peer);

  ASSERT_TRUE(Ok(holdfast_watch(a, peer)));
  ASSERT_TRUE(Ok(holdfast_close(std::exchange(b, nullptr))));
  EXPECT_TRUE(Is(Next(a, HOLDFAST_KIND_PEER_LEFT).code, HOLDFAST_PEER_CLOSED, "closed"));
  EXPECT_TRUE(Ok(holdfast_remove_peer(a, peer)));
}

TEST_F(C, OneSidedOperationsReachRegisteredMemory) {
  int64_t memory = 0;
  holdfast_remote at{peer};
  ASSERT_TRUE(Ok(holdfast_register(b, &memory, 8, HOLDFAST_READABLE | HOLDFAST_WRITABLE, &at.key)));
  const int64_t five = 5;
  const int64_t ten = 10;
  int64_t old = 0;
  ASSERT_TRUE(Ok(holdfast_put(a, &at, &five, 8)));
  ASSERT_TRUE(Ok(holdfast_apply(a, &at, HOLDFAST_SUM, HOLDFAST_INT64, &five, nullptr, nullptr, 8)));
  ASSERT_TRUE(
      Ok(holdfast_apply(a, &at, HOLDFAST_COMPARE_AND_SWAP, HOLDFAST_INT64, &five, &ten, &old, 8)));
  EXPECT_EQ(old, 10);
  ASSERT_TRUE(Ok(holdfast_post_get(a, &at, &old, 8, nullptr, nullptr)));
  ASSERT_TRUE(Ok(holdfast_fence(a, peer)));
  ASSERT_TRUE(Ok(holdfast_post_put(a, &at, &ten, 8, nullptr, nullptr)));
  ASSERT_TRUE(Ok(holdfast_flush(a, HOLDFAST_ANY_PEER)));
  ASSERT_TRUE(Ok(holdfast_deregister(b, at.key)));
  EXPECT_EQ(std::pair(old, memory), std::pair(five, ten));
  EXPECT_TRUE(Is(holdfast_get(a, &at, &old, 8), HOLDFAST_DENIED, "no region"));
}

TEST_F(C, APutWithImmediateDataIsDescribed) {
  std::array<int64_t, 2> memory{};
  uint64_t key = 0;
  ASSERT_TRUE(Ok(holdfast_register(b, memory.data(), 16, HOLDFAST_WRITABLE, &key)));
  std::array<std::byte, HOLDFAST_ADDRESS_SIZE> address{};
  ASSERT_TRUE(Ok(holdfast_address(b, address.data())));
  holdfast::Endpoint writer = *holdfast::Domain::Open()->OpenEndpoint({.bind = "127.0.0.1:0"});
  const holdfast::Remote to{*writer.AddPeer(*holdfast::Address::FromBytes(address)),
                            holdfast::RegionKey{key}, 8};
  ASSERT_TRUE(writer.Put(to, {"1234", 4}, {.immediate = 77}).status.ok());
  const holdfast_completion done = Next(b, HOLDFAST_KIND_REMOTE_WRITE);
  EXPECT_EQ(std::tuple(done.has_immediate, done.immediate, done.key, done.offset, done.size),
            std::tuple(1, 77, key, 8, 4));
}

TEST_F(C, MistakesAreNamed) {
  const auto refused = [](int code, const char* cause) {
    return Is(code, HOLDFAST_INVALID_ARGUMENT, cause);
  };
  const holdfast_envelope to{.peer = peer, .level = 256};
  const holdfast_remote at{peer};
  uint64_t out = 0;
  EXPECT_TRUE(refused(holdfast_send(nullptr, &to, "", 0), "null"));
  EXPECT_TRUE(refused(holdfast_send(a, &to, nullptr, 1), "null"));
  EXPECT_TRUE(refused(holdfast_send(a, &to, nullptr, 0), "level"));
  EXPECT_TRUE(
      refused(holdfast_apply(a, &at, 256, HOLDFAST_INT8, "", nullptr, nullptr, 1), "holdfast_op"));
  EXPECT_TRUE(refused(
      holdfast_apply(a, &at, HOLDFAST_SUM, HOLDFAST_INT64, nullptr, nullptr, nullptr, 8), "null"));
  EXPECT_TRUE(refused(
      holdfast_apply(a, &at, HOLDFAST_READ, HOLDFAST_INT64, nullptr, nullptr, nullptr, 8), "null"));
  const holdfast_envelope unclear{.peer = peer, .reserved = {0, 1}};
  EXPECT_TRUE(refused(holdfast_send(a, &unclear, nullptr, 0), "reserved"));
  EXPECT_TRUE(refused(holdfast_receive(a, &unclear, nullptr, 0, nullptr), "reserved"));
  EXPECT_TRUE(refused(holdfast_register(a, &out, 8, 0, &out), "rights"));
  EXPECT_TRUE(refused(holdfast_deregister(a, 1), "no region"));
  EXPECT_TRUE(refused(holdfast_add_peer_at(a, "127.0.0.1", &out), "PORT"));
  EXPECT_TRUE(refused(holdfast_options_set(options, "fualts", ""), "fualts: no such setting"));
  EXPECT_TRUE(
      refused(holdfast_options_set(options, "peer_timeout", "soon"), "peer_timeout: bad value"));
  holdfast_endpoint* another = nullptr;
  EXPECT_TRUE(Ok(holdfast_open(options, &another))) << "a refused value changes nothing";
  EXPECT_TRUE(Ok(holdfast_close(another)));
}

}  // namespace
