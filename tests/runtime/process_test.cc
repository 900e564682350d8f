// The library as a guest in a process: its exit, its signals and its standard error. Each program
// runs in a child, over loopback, and a fault is a hang or a wrong exit status.

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>
#include <cstdlib>
#include <functional>
#include <future>
#include <stdexcept>
#include <thread>

#include "tests/support/simulated.h"

namespace {
bool lost_the_tests_stack = false;
}  // namespace

// In a child that was forked by another thread, what GoogleTest holds on its stack looks leaked.
// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming): LeakSanitizer's hook.
extern "C" int __lsan_is_turned_off() { return lost_the_tests_stack ? 1 : 0; }

namespace holdfast {
namespace {

using enum StatusCode;

Node Loopback(const std::string& faults = "", const DomainOptions& domain = {}) {
  return Node(Must(Domain::Open(domain)), {.bind = "127.0.0.1:0", .faults = faults});
}

// A program that is given an address. It is forked before the test has started any thread.
class Child {
 public:
  explicit Child(const std::function<void(const Address&)>& program) {
    Check(pipe(address_.data()) == 0 && pipe(errors_.data()) == 0, "pipes can be made");
    std::fflush(nullptr);
    if ((id_ = fork()) == 0) {
      std::array<std::byte, Address::kSize> bytes{};
      Check(read(address_[0], bytes.data(), bytes.size()) > 0, "the address comes");
      dup2(errors_[1], STDERR_FILENO);
      program(Must(Address::FromBytes(bytes)));
      _exit(testing::Test::HasFailure() ? 1 : 0);
    }
    close(errors_[1]);
  }

  // Returns the wait status.
  int Run(const Address& address) {
    Check(write(address_[1], address.ToBytes().data(), Address::kSize) > 0, "the address goes");
    for (char letter = 0; read(errors_[0], &letter, 1) == 1;) said_ += letter;
    int status = -1;
    waitpid(id_, &status, 0);
    return status;
  }
  const std::string& said() const { return said_; }

 private:
  std::array<int, 2> address_{};
  std::array<int, 2> errors_{};
  pid_t id_ = 0;
  std::string said_;
};

// Never destroyed, as in a program that calls exit().
Node* sender = nullptr;
PeerId receiver{};

void SendThrough(const std::string& faults, const Address& to, const DomainOptions& domain = {}) {
  sender = new Node(Loopback(faults, domain));
  receiver = Must((*sender)->AddPeer(to));
  Succeeds((*sender)->Send(receiver, {}, {.tag = 1}));
}

TEST(Exit, DeliversWhatWasSentWithOrWithoutTheBackgroundThread) {
  for (const auto end : {std::exit, std::quick_exit}) {
    for (const bool background_thread : {true, false}) {
      Child child([&](const Address& to) {
        SendThrough("partition for=200ms", to, {background_thread});
        end(0);
      });
      Node node = Loopback();
      EXPECT_EQ(child.Run(node->address()), 0);
      EXPECT_TRUE(Must(node->Probe({.tag = 1})));
      EXPECT_EQ(child.said(), "");
    }
  }
}

TEST(Exit, ComesAfterTheProgramsOwnHandlersAndFailsNoOtherThread) {
  Child child([](const Address& to) {
    std::atexit([] { Check((*sender)->Send(receiver, {}, {.tag = 2}).status.ok(), "it is open"); });
    SendThrough("partition for=100ms", to);
    std::thread([] {
      static_cast<void>((*sender)->Receive({}));
      std::abort();
    }).detach();
    std::exit(0);
  });
  Node node = Loopback();
  EXPECT_EQ(child.Run(node->address()), 0);
  EXPECT_TRUE(Must(node->Probe({.tag = 2})));
}

bool sends_when_finalised = false;
// The lowest priority that a program may give, so it runs after holdfast's own destructor.
[[gnu::destructor(101)]] void Finalise() {
  if (sends_when_finalised)
    Check((*sender)->Send(receiver, {}, {.tag = 2}).status.ok(), "it is open");
}

TEST(Exit, ComesAfterTheDestructorsOfLibraries) {
  Child child([](const Address& to) {
    SendThrough("partition for=100ms", to);
    sends_when_finalised = true;
    std::exit(0);
  });
  Node node = Loopback();
  EXPECT_EQ(child.Run(node->address()), 0);
  EXPECT_TRUE(Must(node->Probe({.tag = 2})));
}

TEST(Exit, FollowsTheProgramsLastThread) {
  // The main thread of a child is the one that forked, and this one has no test on its stack.
  std::optional<Child> child;
  std::thread([&child] {
    child.emplace([](const Address& to) {
      lost_the_tests_stack = true;
      SendThrough("partition for=100ms", to);
      std::thread([] {
        Succeeds(
            (*sender)->Send(receiver, {}, {.tag = 2, .level = CompletionLevel::kAcknowledged}));
      }).detach();
      pthread_exit(nullptr);
    });
  }).join();
  Node node = Loopback();
  EXPECT_EQ(child.value().Run(node->address()), 0) << child.value().said();
  EXPECT_TRUE(Must(node->Probe({.tag = 2})));
}

TEST(Close, ThatOnlyItsOwnThreadCouldEndFailsAndSaysWhy) {
  Child child([](const Address&) {
    Node a = Loopback();
    const Node b = Loopback();
    const Buffer sent = Pattern(100'000);
    Must(a->PostSend(a.Add(b), sent, {}, nullptr));
    EXPECT_TRUE(Is(a->Close(), kTimedOut, "it is in this process"));
  });
  EXPECT_EQ(child.Run(Loopback()->address()), 0);
  EXPECT_NE(child.said().find("gave up 1 message"), std::string::npos) << child.said();
}

TEST(Exit, OfAForkedChildNeitherWaitsNorSends) {
  Child child([](const Address& to) {
    SendThrough("partition", to, {.background_thread = false});
    const pid_t grandchild = fork();
    if (grandchild == 0) std::exit(0);
    int status = -1;
    waitpid(grandchild, &status, 0);
    EXPECT_EQ(status, 0);
  });
  Node node = Loopback();
  EXPECT_EQ(child.Run(node->address()), 0);
  EXPECT_EQ(child.said(), "");
  EXPECT_EQ(node->counters().received, 0U);
}

std::atomic<int> handled = 0;
void Handle(int /*signal*/) { ++handled; }

// Another thread takes the signals.
Status CloseUnderRepeated(int signal) {
  std::signal(signal, Handle);
  auto closed = std::async(std::launch::async, [] { return (*sender)->Close(); });
  while (closed.wait_for(1ms) != std::future_status::ready) std::raise(signal);
  EXPECT_GT(handled, 0);
  EXPECT_EQ(std::signal(signal, SIG_DFL), Handle);
  return closed.get();
}

TEST(Signals, ARequestToEndStopsTheWaitAndTheLossIsLogged) {
  for (const int signal : {SIGINT, SIGTERM}) {
    Child child([&](const Address& to) {
      SendThrough("partition", to);
      EXPECT_TRUE(Is(CloseUnderRepeated(signal), kTimedOut, "a signal ended the close"));
    });
    EXPECT_EQ(child.Run(Loopback()->address()), 0);
    EXPECT_NE(child.said().find("gave up 1 message"), std::string::npos) << child.said();
  }
}

TEST(Signals, AProfilersDoesNot) {
  Child child([](const Address& to) {
    SendThrough("partition for=300ms", to);
    EXPECT_TRUE(Ok(CloseUnderRepeated(SIGPROF)));
  });
  Node node = Loopback();
  EXPECT_EQ(child.Run(node->address()), 0);
}

TEST(Signals, OneThatIsBlockedStopsTheWaitAtExit) {
  Child child([](const Address& to) {
    sigset_t terminate;
    sigemptyset(&terminate);
    sigaddset(&terminate, SIGTERM);
    sigprocmask(SIG_BLOCK, &terminate, nullptr);
    SendThrough("partition", to);
    std::thread([terminate] {
      for (;; sigwaitinfo(&terminate, nullptr)) {
        std::this_thread::sleep_for(100ms);
        kill(getpid(), SIGTERM);
        std::this_thread::sleep_for(100ms);
      }
    }).detach();
    std::exit(0);
  });
  EXPECT_EQ(child.Run(Loopback()->address()), 0);
  EXPECT_NE(child.said().find("gave up 1 message"), std::string::npos) << child.said();
}

// The loss is logged.
void LoseAPeer(const Address& address, const DomainOptions& domain = {}) {
  Node node(Must(Domain::Open(domain)),
            {.bind = "127.0.0.1:0", .peer_timeout = 10ms, .faults = "partition"});
  EXPECT_TRUE(Is(node->Receive({}, {Must(node->AddPeer(address))}).status, kPeerLost));
}

TEST(Log, AFullPipeBlocksNothingAndItsLinesComeOnceItIsRead) {
  Child child([](const Address& address) {
    std::array<int, 2> ends{};
    Check(pipe(ends.data()) == 0 && dup2(ends[1], STDERR_FILENO) >= 0, "a pipe can be made");
    const std::string filling(fcntl(ends[1], F_GETPIPE_SZ), 'x');
    Check(write(ends[1], filling.data(), filling.size()) > 0, "it can be filled");
    LoseAPeer(address);
    std::string said;
    for (char letter = 0; !said.ends_with("has not answered") && read(ends[0], &letter, 1) == 1;)
      said += letter;
  });
  EXPECT_EQ(child.Run(Loopback()->address()), 0);
}

TEST(Log, APipeWithoutAReaderRaisesNoSignal) {
  Child child([](const Address& address) {
    std::array<int, 2> ends{};
    Check(pipe(ends.data()) == 0 && dup2(ends[1], STDERR_FILENO) >= 0, "a pipe can be made");
    close(ends[0]);
    std::signal(SIGPIPE, SIG_DFL);
    LoseAPeer(address);
    std::exit(0);
  });
  EXPECT_EQ(child.Run(Loopback()->address()), 0);
}

TEST(Log, ALineAtWhichTheCallbackThrowsGoesToStandardError) {
  Child child([](const Address& address) {
    LoseAPeer(address, {.log = [](const std::string&) { throw std::runtime_error("no"); }});
  });
  EXPECT_EQ(child.Run(Loopback()->address()), 0);
  EXPECT_NE(child.said().find("has not answered"), std::string::npos) << child.said();
}

TEST(Descriptors, TheStandardOnesAreNotTakenEvenIfClosed) {
  Child child([](const Address&) {
    close(STDIN_FILENO);
    close(STDERR_FILENO);
    const Node node = Loopback();
    EXPECT_LT(fcntl(STDIN_FILENO, F_GETFD), 0);
    EXPECT_LT(fcntl(STDERR_FILENO, F_GETFD), 0);
  });
  EXPECT_EQ(child.Run(Loopback()->address()), 0);
}

TEST(Descriptors, WithNoneFreeCallsReturn) {
  Child child([](const Address&) {
    Node node = Loopback();
    int word = 0;
    // The sanitizers need a pipe the first time that they check each type.
    Must(node.domain.Register(&word, sizeof word));
    EXPECT_FALSE(node.domain.OpenEndpoint({.bind = node.locator().ToString()}).ok());
    const rlimit none{};
    setrlimit(RLIMIT_NOFILE, &none);
    EXPECT_TRUE(node.domain.Register(&word, sizeof word).ok());
    EXPECT_TRUE(Is(node.domain.OpenEndpoint({.bind = "127.0.0.1:0"}).status(), kSystem));
    EXPECT_TRUE(Is(node.queue.Descriptor().status(), kSystem));
    EXPECT_TRUE(Is(Domain::Open().status(), kSystem));
  });
  EXPECT_EQ(child.Run(Loopback()->address()), 0);
}

}  // namespace
}  // namespace holdfast
