// Rings, and real endpoints that share them. Each test waits for its event, so a fault is a hang.

#include "transports/shared_memory.h"

#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <deque>
#include <fstream>
#include <functional>
#include <iterator>

#include "base/subnet.h"
#include "tests/support/simulated.h"
#include "transports/local_socket.h"
#include "transports/shared_ring.h"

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

TEST(SharedRing, AgreesWithAQueueAcrossWrapsAndWhenFull) {
  const Descriptor file = SharedRing::NewFile();
  SharedRing writer = SharedRing::Map(file).value();
  SharedRing reader = SharedRing::Map(file).value();
  std::deque<Buffer> model;
  Random random(1);
  int refusals = 0;
  for (uint64_t step = 0; step < 20'000; ++step) {
    if (random.Chance(step / 1000 % 2 == 0 ? 0.7 : 0.3)) {
      const Buffer bytes =
          Pattern(random.Below(SharedRing::kMaxDatagram + 1) >> random.Below(8), step);
      if (writer.Write({bytes, bytes.size() % 2 == 0}))
        model.push_back(bytes);
      else
        ++refusals;
      continue;
    }
    reader.Release();
    const auto datagram = reader.Read();
    ASSERT_EQ(datagram.has_value(), !model.empty());
    if (!datagram) continue;
    ASSERT_EQ(Buffer(datagram->bytes.begin(), datagram->bytes.end()), model.front());
    ASSERT_EQ(datagram->unsealed, model.front().size() % 2 == 0);
    model.pop_front();
  }
  EXPECT_GT(refusals, 0);
}

TEST(SharedRing, CannotBeShrunkAndBelievesNothingThatItFinds) {
  const Descriptor file = SharedRing::NewFile();
  SharedRing reader = SharedRing::Map(file).value();
  EXPECT_NE(ftruncate(file.get(), 0), 0);
  const off_t size = lseek(file.get(), 0, SEEK_END);
  ASSERT_EQ(pwrite(file.get(), Pattern(size).data(), size, 0), size);
  EXPECT_TRUE(reader.Read().value().bytes.empty());
  EXPECT_TRUE(reader.empty());

  const Descriptor unsealed(memfd_create("test", 0));
  ASSERT_EQ(ftruncate(unsealed.get(), size), 0);
  EXPECT_FALSE(SharedRing::Map(unsealed));
}

TEST(SharedMemory, TakesOverFromTheNetworkUnasked) {
  Node a = Local("drop rail=shm kind=bulk packet=1");
  Node b = Local();
  const PeerId peer = Must(a->AddPeer(Must(Address::FromBytes(b->address().ToBytes()))));
  for (int round = 0; round < 200 && a->counters().injected.dropped == 0; ++round)
    ExpectDelivery(a, peer, b, 1'000'000);
  EXPECT_EQ(a->counters().injected.dropped, 1U) << "no bulk data took the ring";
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

TEST(SharedMemory, TheNetworkServesWhereThereIsNoRoom) {
  const pid_t child = InChild([] {
    const rlimit none{};
    setrlimit(RLIMIT_FSIZE, &none);
    Node a = Local();
    Node b = Local();
    ExpectDelivery(a, a.Add(b), b, 1'000'000);
    return !SharedRing::NewFile().valid() && !testing::Test::HasFailure();
  });
  EXPECT_EQ(StatusOf(child), 0);
}

TEST(SharedMemory, AnotherUserCanNeitherAttachNorBeAttachedTo) {
  if (geteuid() != 0 || StatusOf(InChild([] { return setuid(1) == 0; })) != 0)
    GTEST_SKIP() << "it needs a second user";
  const Locator name = LocalLocator(getpid(), 1);
  const Descriptor listener = ListenLocally(name);
  int error = 0;
  EXPECT_EQ(StatusOf(InChild([&] {
              return setuid(1) == 0 && !ConnectLocally(name, error).valid() && error == EACCES;
            })),
            0);
  bool came = false;
  EXPECT_FALSE(AcceptLocally(listener, came).valid());
  EXPECT_TRUE(came);
  EXPECT_TRUE(ConnectLocally(name, error).valid());
  EXPECT_TRUE(AcceptLocally(listener, came).valid());
}

TEST(SharedMemory, AWriterThatIsKilledIsReportedAndLeavesNothing) {
  Node b(Must(Domain::Open({.background_thread = false})), {.bind = "127.0.0.1:0"});
  const Address address = b->address();
  const Buffer sent = Pattern(300'000);
  const auto rings = [] {
    std::ifstream maps("/proc/self/maps");
    return std::count(std::istream_iterator<std::string>(maps), {}, "/memfd:holdfast");
  };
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
  const Locator its_socket = Must(b->PeerAddress(peer)).locators.back();
  EXPECT_EQ(rings(), 2);
  for (int count = 0; last.status.ok(); last = b->Receive(got, {peer})) {
    ASSERT_EQ(std::exchange(got, Buffer(got.size())), sent);
    if (++count == 20) kill(child, SIGKILL);
  }
  EXPECT_TRUE(Is(last.status, kPeerLost, "is gone"));
  EXPECT_EQ(WTERMSIG(StatusOf(child)), SIGKILL);
  EXPECT_TRUE(ListenLocally(its_socket).valid());
  EXPECT_EQ(rings(), 0);
}

}  // namespace
}  // namespace holdfast
