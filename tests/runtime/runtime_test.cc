// Threads, waiting and fork, over UDP on loopback and over shared memory. Each test waits for its
// event, so a fault is a hang.

#include <fcntl.h>
#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

#include <future>
#include <thread>

#include "tests/support/simulated.h"

namespace holdfast {
namespace {

using enum StatusCode;

// The parameter says whether endpoints share memory.
class OnEachPath : public testing::TestWithParam<bool> {
 protected:
  static Node Loopback(const std::string& faults = "", const DomainOptions& domain = {}) {
    return Node(Must(Domain::Open(domain)),
                {.bind = "127.0.0.1:0", .shared_memory = GetParam(), .faults = faults});
  }
};

using Threads = OnEachPath;
using Background = OnEachPath;
using Waiting = OnEachPath;
using Fork = OnEachPath;
INSTANTIATE_TEST_SUITE_P(SharedMemory, Threads, testing::Bool());
INSTANTIATE_TEST_SUITE_P(SharedMemory, Background, testing::Bool());
INSTANTIATE_TEST_SUITE_P(SharedMemory, Waiting, testing::Bool());
INSTANTIATE_TEST_SUITE_P(SharedMemory, Fork, testing::Bool());

void ExpectLossWasRepaired(Node& sender) {
  EXPECT_GT(sender->counters().injected.dropped, 0U);
  EXPECT_GT(sender->counters().resent, 0U);
}

bool Readable(const std::vector<int>& descriptors, int timeout_ms) {
  std::vector<pollfd> polled(descriptors.size());
  for (size_t i = 0; i < polled.size(); ++i) polled[i] = {descriptors[i], POLLIN};
  return poll(polled.data(), polled.size(), timeout_ms) > 0;
}

TEST_P(Threads, ManyShareTwoEndpointsAndEachKeepsItsOrder) {
  Node a = Loopback("loss=5%");
  Node b = Loopback("loss=5%");
  const PeerId peer = a.Add(b);
  constexpr uint64_t kMessages = 200;
  const auto message = [](Tag tag, uint64_t nth) {
    return Pattern(Mix(tag, nth) % (150'000 >> nth % 12), nth);
  };
  std::vector<std::jthread> threads;
  for (Tag tag = 0; tag < 4; ++tag) {
    threads.emplace_back([&, tag] {
      for (uint64_t nth = 0; nth < kMessages; ++nth) {
        const Buffer sent = message(tag, nth);
        ASSERT_TRUE(
            Ok(a->Send(peer, sent, {.tag = tag, .level = static_cast<CompletionLevel>(nth % 3)})
                   .status));
      }
    });
    threads.emplace_back([&, tag] {
      for (uint64_t nth = 0; nth < kMessages; ++nth) {
        const MessageInfo claimed = b->Claim({.tag = tag}).message;
        Buffer got(claimed.size);
        ASSERT_TRUE(Ok(b->StartReceiveClaimed(got, claimed.claim).Wait().status));
        ASSERT_TRUE(got == message(tag, nth));
      }
    });
  }
  threads.clear();
  ExpectLossWasRepaired(a);
}

TEST_P(Background, ATransferFinishesThroughLossWhileNeitherSideCalls) {
  Node a = Loopback("loss=20%");
  Node b = Loopback("loss=20%");
  const int done = Must(b.queue.Descriptor());
  const Buffer sent = Pattern(2'000'000);
  Buffer got(sent.size());
  Must(b->PostReceive(got, Selector{}, nullptr));
  EXPECT_FALSE(Readable({done}, 0));
  Request send = a->StartSend(a.Add(b), sent);
  ASSERT_TRUE(Readable({done}, -1));
  EXPECT_TRUE(Ok(b.Next().status));
  EXPECT_FALSE(Readable({done}, 0));
  EXPECT_TRUE(got == sent);
  ExpectLossWasRepaired(a);
}

TEST_P(Background, TakesOverAgainAfterALongWait) {
  Node a = Loopback();
  Node b = Loopback();
  const PeerId peer = a.Add(b);
  for (int round = 0; round < 5; ++round) {
    Completion none;
    ASSERT_EQ(b.queue.Read({&none, 1}, 10ms), 0U);
    ASSERT_TRUE(Ok(a->Send(peer, {}, {.level = CompletionLevel::kAcknowledged}).status));
  }
}

TEST_P(Background, WithoutItAProgramsOwnLoopDrivesProgress) {
  Node a = Loopback("loss=20%");
  Node b = Loopback("loss=20%", {.background_thread = false});
  const Buffer sent = Pattern(2'000'000);
  Buffer got(sent.size());
  Request send = a->StartSend(a.Add(b), sent);
  const int done = Must(b.queue.Descriptor());
  Must(b->PostReceive(got, Selector{}, nullptr));
  for (Duration wait = b.domain.Poll(); !Readable({done}, 0); wait = b.domain.Poll()) {
    Readable(b->descriptors(), wait == kForever ? -1 : static_cast<int>(wait / 1ms) + 1);
  }
  EXPECT_TRUE(got == sent);
  ExpectLossWasRepaired(a);
}

TEST_P(Waiting, AnotherThreadCanEndAnyWait) {
  Node node = Loopback();
  Request cancelled = node->StartReceive({});
  auto on_request = std::async([&] { return cancelled.Wait().status; });
  auto on_receive = std::async([&] { return node->Receive({}).status; });
  auto on_queue = std::async([&] {
    Completion none;
    return node.queue.Read({&none, 1}, kForever);
  });
  EXPECT_EQ(on_queue.wait_for(20ms), std::future_status::timeout);
  node.queue.Wake();
  EXPECT_EQ(on_queue.get(), 0U);
  EXPECT_TRUE(cancelled.Cancel());
  EXPECT_TRUE(Is(on_request.get(), kCancelled));
  EXPECT_TRUE(Ok(node->Close()));
  EXPECT_TRUE(Is(on_receive.get(), kClosed));
}

TEST_P(Waiting, EndpointsComeAndGoBesideASleeper) {
  Node server = Loopback();
  auto served = std::async([&] { return server->Receive({}, {.tag = 9}).status; });
  for (Tag tag = 0; tag < 10; ++tag) {
    Endpoint client =
        Must(server.domain.OpenEndpoint({.bind = "127.0.0.1:0", .shared_memory = GetParam()}));
    Succeeds(client.Send(Must(client.AddPeer(server->address())), {}, {.tag = tag}));
    EXPECT_TRUE(Ok(client.Close()));
  }
  EXPECT_TRUE(Ok(served.get()));
}

TEST_P(Fork, AChildsCopiesAreInertAndTheParentCarriesOn) {
  std::optional<Node> a = Loopback();
  Node b = Loopback();
  const PeerId peer = a->Add(b);
  const int socket = (*a)->descriptors().front();
  EXPECT_EQ(fcntl(socket, F_GETFD), FD_CLOEXEC);
  std::optional<Request> reply = (*a)->StartReceive({}, {peer});

  const pid_t child = fork();
  if (child == 0) {
    const bool inert = fcntl(socket, F_GETFD) < 0 &&
                       Is((*a)->Send(peer, {}, {.tag = 1}).status, kClosed, "fork") &&
                       Is(reply->Wait().status, kClosed);
    reply.reset();
    a.reset();
    _exit(inert ? 0 : 1);
  }
  int status = -1;
  ASSERT_EQ(waitpid(child, &status, 0), child);
  EXPECT_EQ(status, 0);
  Succeeds((*a)->Send(peer, {}, {.tag = 2}));
  const MessageInfo first = b->Receive({}, {.ignore = kIgnoreWholeTag}).message;
  EXPECT_EQ(first.tag, 2U);
  Succeeds(b->Send(first.peer, {}));
  EXPECT_TRUE(Ok(reply->Wait().status));
}

}  // namespace
}  // namespace holdfast
