// Real endpoints that share memory. Each test waits for its event, so a fault is a hang.

#include "transports/shared_memory.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <deque>
#include <filesystem>
#include <fstream>
#include <functional>
#include <iterator>

#include "base/subnet.h"
#include "tests/support/simulated.h"

namespace holdfast {
namespace {

using enum StatusCode;

Node Local(const std::string& faults = "", bool shared = true) {
  return Node(Must(Domain::Open()),
              {.bind = "127.0.0.1:0", .shared_memory = shared, .faults = faults});
}

void ExpectDelivery(Node& from, PeerId peer, Node& to, size_t size) {
  const Buffer sent = Pattern(size, size);
  Buffer got(size);
  Request receive = to->StartReceive(got);
  EXPECT_TRUE(Ok(from->Send(peer, sent).status));
  EXPECT_TRUE(Ok(receive.Wait().status));
  EXPECT_EQ(got, sent);
}

pid_t InChild(const std::function<bool()>& body) {
  const pid_t child = fork();
  if (child == 0) _exit(body() ? 0 : 1);
  return child;
}

int StatusOf(pid_t child) {
  int status = -1;
  waitpid(child, &status, 0);
  return status;
}

size_t CountAttachedQueues() {
  std::ifstream maps("/proc/self/maps");
  return std::count(std::istream_iterator<std::string>(maps), {}, "/SYSV00000000");
}

size_t CountDescriptors() {
  return std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {});
}

TEST(SharedMemory, TakesOverFromTheNetworkUnasked) {
  Node a = Local("drop rail=shm kind=bulk packet=1");
  Node b = Local();
  const PeerId peer = Must(a->AddPeer(Must(Address::FromBytes(b->address().ToBytes()))));
  for (int round = 0; round < 200 && a->counters().injected.dropped == 0; ++round)
    ExpectDelivery(a, peer, b, 1'000'000);
  EXPECT_EQ(a->counters().injected.dropped, 1U) << "no bulk data took the queue";
}

TEST(SharedMemory, NeedsNoNetworkNorDoesAMessageToOneself) {
  Node a = Local("partition rail=lo");
  Node b = Local("partition rail=lo");
  Node alone = Local("partition rail=lo", /*shared=*/false);
  for (const size_t size : {0, 100, 40'000, 5'000'000}) {
    ExpectDelivery(a, a.Add(b), b, size);
    ExpectDelivery(alone, alone.Add(alone), alone, size);
  }
}

TEST(SharedMemory, DamageIsCaughtWhicheverEndInjectsIt) {
  for (const std::string direction : {"out", "in"}) {
    const std::string faults =
        "partition rail=lo; corrupt=20% truncate=5% rail=shm direction=" + direction;
    Node a = Local(direction == "out" ? faults : "");
    Node b = Local(direction == "in" ? faults : "");
    ExpectDelivery(a, a.Add(b), b, 5'000'000);
    EXPECT_GT(b->counters().rejected, 0);
  }
}

TEST(SharedMemory, CanBeTurnedOffAtEitherEnd) {
  for (const bool dialer_shares : {true, false}) {
    Node dialer = Local(dialer_shares ? "drop rail=shm" : "", dialer_shares);
    Node listener = Local(dialer_shares ? "" : "drop rail=shm", !dialer_shares);
    ExpectDelivery(dialer, dialer.Add(listener), listener, 1'000'000);
    ExpectDelivery(listener, listener.Add(dialer), dialer, 1'000'000);
    EXPECT_EQ(dialer->counters().injected.dropped + listener->counters().injected.dropped, 0);
  }
}

// As a container does. It holds for the threads that are started afterwards.
bool Forbid(uint32_t system_call) {
  std::array<sock_filter, 4> filter{{BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
                                     BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, system_call, 0, 1),
                                     BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
                                     BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)}};
  const sock_fprog program{filter.size(), filter.data()};
  return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
         prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0;
}

TEST(SharedMemory, TheNetworkServesWhereAQueueCannotBeMadeOrAttached) {
  for (const uint32_t system_call : {SYS_shmget, SYS_shmat}) {
    for (const bool at_dialer : {false, true}) {
      const pid_t child = InChild([&] {
        // Only this thread and the second endpoint's own are bound by the filter.
        Node first = Local();
        if (!Forbid(system_call)) return false;
        Node second = Local();
        Node& dialer = at_dialer ? second : first;
        Node& listener = at_dialer ? first : second;
        ExpectDelivery(dialer, dialer.Add(listener), listener, 1'000'000);
        return second->interfaces().size() == 1 && !testing::Test::HasFailure();
      });
      EXPECT_EQ(StatusOf(child), 0);
    }
  }
}

TEST(SharedMemory, ALongMessageIsCopiedOnceUnlessTheSystemForbidsThat) {
  for (const bool forbidden : {false, true}) {
    const pid_t child = InChild([&] {
      if (forbidden && !Forbid(SYS_process_vm_readv)) return false;
      Node a = Local();
      Node b = Local();
      const PeerId peer = a.Add(b);
      for (int i = 0; i < 3; ++i) ExpectDelivery(a, peer, b, 1'000'000);
      // Each fragment through the queue would be a packet.
      return (a->links().at(0).counters.sent > 3'000'000 / kMaxLocalPayload) == forbidden &&
             !testing::Test::HasFailure();
    });
    EXPECT_EQ(StatusOf(child), 0) << forbidden;
  }
}

TEST(SharedMemory, PeersTakeNoDescriptorsHoweverManyThereAre) {
  const Domain domain = Must(Domain::Open());
  std::deque<Node> nodes;
  for (int i = 0; i < 140; ++i) nodes.emplace_back(domain, EndpointOptions{.bind = "127.0.0.1:0"});
  const size_t before = CountDescriptors();
  for (size_t i = 1; i < nodes.size(); ++i)
    ExpectDelivery(nodes[i], nodes[i].Add(nodes[0]), nodes[0], 100);
  EXPECT_EQ(CountDescriptors(), before);
  const std::vector<LinkStatistics> links = nodes[0]->links();
  EXPECT_EQ(links.size(), nodes.size() - 1);
  EXPECT_TRUE(std::ranges::all_of(links, [](const auto& link) { return link.interface == 1; }));
}

TEST(SharedMemory, PeersThatNeverAnswerTheirDoorbellsKeepNoOtherFromBeingWoken) {
  const std::unique_ptr<LocalHost> waker = OpenLocalHost(1);
  std::vector<std::unique_ptr<LocalHost>> stopped;
  for (int i = 0; i < 100; ++i) {
    const std::unique_ptr<LocalHost>& peer = stopped.emplace_back(OpenLocalHost(2));
    for (int again = 0; again < 20; ++again) ASSERT_TRUE(waker->Wake(peer->name()));
    pollfd doorbell{peer->descriptors().at(0), POLLIN};
    ASSERT_EQ(poll(&doorbell, 1, 0), 1) << i;
  }
}

TEST(SharedMemory, AnotherUserCanNeitherAttachNorBeAttachedTo) {
  if (geteuid() != 0 || StatusOf(InChild([] { return setuid(1) == 0; })) != 0)
    GTEST_SKIP() << "it needs a second user";
  EXPECT_EQ(StatusOf(InChild([] {
              const std::unique_ptr<LocalHost> roots = OpenLocalHost(1);
              if (seteuid(1) != 0) return false;
              const std::unique_ptr<LocalHost> others = OpenLocalHost(2);
              return !others->Attach(roots->name()).queue && seteuid(0) == 0 &&
                     !roots->Attach(others->name()).queue && roots->Attach(roots->name()).queue;
            })),
            0);
}

TEST(SharedMemory, WritersThatAreStoppedOrKilledInMidRecordHoldUpNoOther) {
  Node reader = Local();
  const uint64_t name = LocalNameOf(reader->address().locators.back());
  std::vector<pid_t> children;
  for (size_t i = 0; i < SharedQueue::kRings; ++i) {
    children.push_back(InChild([&] {
      const std::unique_ptr<LocalHost> host = OpenLocalHost(getpid());
      const std::shared_ptr<SharedQueue> queue = host->Attach(name).queue;
      QueueWriter writer(*queue, host->name());
      while (writer.Reserve(100).empty()) {
      }
      return raise(SIGSTOP) == 0;
    }));
    int status = 0;
    waitpid(children.back(), &status, WUNTRACED);
    ASSERT_TRUE(WIFSTOPPED(status));
  }
  // Every ring is now held, so the reader must take this one's back.
  kill(children[5], SIGKILL);
  Node writer = Local();
  const PeerId peer = Must(writer->AddPeer(Must(Address::FromBytes(reader->address().ToBytes()))));
  for (const size_t size : {10, 60'000, 5'000'000}) ExpectDelivery(writer, peer, reader, size);
  EXPECT_EQ(writer->links().at(0).interface, 1);
  for (const pid_t child : children) {
    kill(child, SIGKILL);
    EXPECT_EQ(WTERMSIG(StatusOf(child)), SIGKILL);
  }
}

TEST(SharedMemory, AWriterThatIsKilledIsReportedAndLeavesNothing) {
  Node b(Must(Domain::Open({.background_thread = false})), {.bind = "127.0.0.1:0"});
  const Address address = b->address();
  const Buffer sent = Pattern(300'000);
  const pid_t child = InChild([&] {
    Node a = Local("partition rail=lo");
    const PeerId peer = Must(a->AddPeer(address));
    while (a->Send(peer, sent).status.ok()) {
    }
    return false;
  });
  Buffer got(sent.size());
  Completion last = b->Receive(got);
  const PeerId peer = last.message.peer;
  const uint64_t name = LocalNameOf(Must(b->PeerAddress(peer)).locators.back());
  EXPECT_EQ(CountAttachedQueues(), 2U);
  for (int count = 0; last.status.ok(); last = b->Receive(got, {peer})) {
    ASSERT_EQ(std::exchange(got, Buffer(got.size())), sent);
    if (++count == 20) kill(child, SIGKILL);
  }
  EXPECT_TRUE(Is(last.status, kPeerLost, "is gone"));
  EXPECT_EQ(WTERMSIG(StatusOf(child)), SIGKILL);
  while (CountAttachedQueues() > 1) static_cast<void>(b.queue.Read({}, 100ms));
  EXPECT_FALSE(OpenLocalHost(1)->Attach(name).queue);
}

}  // namespace
}  // namespace holdfast
