// Real sockets, on loopback only.

#include <sys/socket.h>

#include "tests/support/simulated.h"
#include "transports/interfaces.h"
#include "transports/ip.h"
#include "transports/udp.h"

namespace holdfast {
namespace {

using enum StatusCode;

EndpointOptions OverUdp() { return {.bind = "127.0.0.1:0", .shared_memory = false}; }

void ExpectExchange(Node& a, Node& b) {
  const PeerId peer = a.Add(b);
  for (const size_t size : {0, 1, 1400, 60'000, 15'000'000}) {
    const Buffer sent = Pattern(size, size);
    Buffer got(size);
    Request send = a->StartSend(peer, sent, {.level = CompletionLevel::kAcknowledged});
    ASSERT_TRUE(Ok(b->Receive(got).status));
    EXPECT_TRUE(got == sent) << size;
    EXPECT_TRUE(Ok(send.Wait().status));
  }
}

Binding BindingOf(const EndpointOptions& options) {
  return Must(PlanBindings(options, {}, /*shared=*/false)).bindings.front();
}

class Sockets : public testing::TestWithParam<std::tuple<TransportKind, std::string>> {
 protected:
  void SetUp() override {
    if (!OpenUdpTransport(BindingOf(Options())).ok())
      GTEST_SKIP() << "no such loopback address here";
  }
  static EndpointOptions Options(const std::string& faults = "") {
    return {.transport = std::get<0>(GetParam()),
            .bind = std::get<1>(GetParam()),
            .shared_memory = false,
            .faults = faults};
  }
};
INSTANTIATE_TEST_SUITE_P(, Sockets,
                         testing::Combine(testing::Values(TransportKind::kUdp,
                                                          TransportKind::kLibfabric),
                                          testing::Values("127.0.0.1:0", "[::1]:0")));

TEST_P(Sockets, CarryMessagesThroughInjectedFaults) {
  const EndpointOptions options =
      Options("loss=10% duplicate=5% reorder=5% corrupt=5% truncate=2%");
  Node a(Must(Domain::Open()), options);
  Node b(Must(Domain::Open()), options);
  ExpectExchange(a, b);
  EXPECT_TRUE(Ok(a->Close()));
  EXPECT_GT(a->counters().resent, 100U);
  EXPECT_GT(b->counters().rejected, 50U);
  EXPECT_GT(b->counters().duplicates, 20U);
}

TEST_P(Sockets, APortInUseIsNamedAndIsFreeAgainAfterClose) {
  Node first(Must(Domain::Open()), Options());
  EndpointOptions same = Options();
  same.bind = first.locator().ToString();
  EXPECT_TRUE(Is(first.domain.OpenEndpoint(same).status(), kSystem, "already in use"));
  EXPECT_TRUE(Ok(first->Close()));
  EXPECT_TRUE(Ok(first.domain.OpenEndpoint(same).status()));
}

TEST_P(Sockets, AWildcardAddressKeepsItsPort) {
  Node a(Must(Domain::Open()), Options());
  const SocketAddress free = SocketAddress::From(Node(a.domain, Options()).locator());
  EndpointOptions options = Options();
  options.bind = (free.is_v6() ? "[::]:" : "0.0.0.0:") + std::to_string(free.port());
  EXPECT_EQ(SocketAddress::From(Node(a.domain, options).locator()).port(), free.port());
}

TEST_P(Sockets, TalkToPlainUdp) {
  Node a(Must(Domain::Open()), Options());
  Node b(Must(Domain::Open()), {.bind = Options().bind, .shared_memory = false});
  ExpectExchange(a, b);
  ExpectExchange(b, a);
}

TEST(Udp, AClosedPortIsADeadPeer) {
  Node a(Must(Domain::Open()), OverUdp());
  const Address gone = Node(a.domain, OverUdp())->address();
  EXPECT_TRUE(Is(a->Receive({}, {Must(a->AddPeer(gone))}).status, kPeerAbsent, "nothing listens"));
}

TEST(Udp, CarriesOnWhenOffloadIsRefusedInMidConnection) {
  Node a(Must(Domain::Open()), OverUdp());
  Node b(Must(Domain::Open()), OverUdp());
  ExpectExchange(a, b);
  // The kernel will not segment for a socket that sends no UDP checksums.
  const int on = 1;
  for (const int socket : {a->descriptors().at(0), a->descriptors().at(1)})
    ASSERT_EQ(setsockopt(socket, SOL_SOCKET, SO_NO_CHECK, &on, sizeof on), 0);
  ExpectExchange(a, b);
  EXPECT_EQ(a->counters().refused, 0U);
}

TEST(Udp, HearsEveryoneWhileTheFavouriteChanges) {
  const Domain domain = Must(Domain::Open());
  Node hub(domain, OverUdp());
  std::array<Node, 2> spokes = {Node(domain, OverUdp()), Node(domain, OverUdp())};
  for (int round = 0; round < 2000; ++round) {
    const bool interruption = round % 500 == 400;
    Node& spoke = spokes[(round / 500 + (interruption ? 1 : 0)) % 2];
    Succeeds(spoke->Send(spoke.Add(hub), {}));
    Succeeds(hub->Send(hub->Receive({}).message.peer, {}));
    ASSERT_TRUE(Ok(spoke->Receive({}).status));
  }
  sockaddr_in connected{};
  socklen_t size = sizeof connected;
  ASSERT_EQ(getpeername(hub->descriptors().at(1), reinterpret_cast<sockaddr*>(&connected), &size),
            0);
  EXPECT_EQ(SocketAddress::From(reinterpret_cast<sockaddr&>(connected)).ToLocator(),
            spokes[1].locator());
  EXPECT_EQ(hub->counters().lost, 0U);
}

TEST(Udp, ARefusedSendIsRetriedWithoutSpinningAndNamedAtTheTimeout) {
  Node a(Must(Domain::Open()), {.bind = "127.0.0.1:0", .peer_timeout = 300ms});
  const PeerId broadcast = Must(a->AddPeer(Must(Address::Resolve("127.255.255.255:7000"))));
  EXPECT_TRUE(Is(a->Receive({}, {broadcast}).status, kPeerLost, "Permission denied"));
  EXPECT_GT(a->counters().refused, 1U);
  EXPECT_LT(a->counters().sent, 100U);
}

TEST(Libfabric, AMissingProviderIsNamed) {
  Domain domain = Must(Domain::Open());
  for (const std::string name : {"nonesuch", "holdfast"}) {
    const EndpointOptions options{TransportKind::kLibfabric, "127.0.0.1:0", name};
    EXPECT_TRUE(Is(domain.OpenEndpoint(options).status(), kSystem, "no provider '" + name));
  }
}

TEST(Interfaces, AreSelectedByNameWildcardSubnetAndExclusion) {
  std::vector<InterfaceAddress> all;
  for (const auto& [name, address] : {std::pair("eth0", "10.1.2.3:0"),
                                      {"ib0", "10.2.0.1:0"},
                                      {"ib1", "10.3.0.1:0"},
                                      {"ib1", "[fd00::1]:0"}}) {
    all.push_back({name, Must(SocketAddress::Resolve(address))});
  }
  const auto select = [&](const char* list) {
    const Result<std::vector<InterfaceAddress>> selected = SelectInterfaces(list, all);
    if (!selected.ok()) return selected.status().message();
    std::string names;
    for (const InterfaceAddress& one : *selected) names += one.name + " ";
    return names;
  };
  EXPECT_EQ(select(""), "eth0 ib0 ib1 ib1 ");
  EXPECT_EQ(select(" ib0, e* ,ib0"), "ib0 eth0 ");
  EXPECT_EQ(select("10.2.0.0/15"), "ib0 ib1 ");
  EXPECT_EQ(select("10.1.2.3,fd00::/8"), "eth0 ib1 ");
  EXPECT_EQ(select("ib*,^10.3.0.0/16"), "ib0 ib1 ");
  EXPECT_EQ(select("^eth0,ib1"), "ib0 ");
  EXPECT_EQ(select("ib"), "'ib' selects none of the interfaces: eth0, ib0, ib1");
  EXPECT_EQ(select("10.0.0.0/33"), "'10.0.0.0/33' is not a subnet, such as 10.1.0.0/16");
}

TEST_P(Sockets, StayWithinThePortRangeAndNameItWhenItIsFull) {
  const Domain domain = Must(Domain::Open());
  EndpointOptions options = Options();
  const uint16_t port = SocketAddress::From(Node(domain, options).locator()).port();
  options.ports = {port, port};
  Node node(domain, options);
  EXPECT_EQ(SocketAddress::From(node.locator()).port(), port);
  EXPECT_TRUE(Is(node.domain.OpenEndpoint(options).status(), kSystem, "port of the range"));
}

TEST(Udp, AnOutletHasItsOwnPortAndHearsTheAnswer) {
  const Binding loopback = BindingOf({.bind = "127.0.0.1:0"});
  const std::shared_ptr<Transport> a = Must(OpenUdpTransport(loopback));
  const std::shared_ptr<Transport> b = Must(OpenUdpTransport(loopback));
  const Buffer bytes = Pattern(10);
  const auto pass = [&](Transport& from, const Burst& burst, Transport& to) {
    EXPECT_EQ(from.Send({&burst, 1}, Time(1h)), 1U);
    for (;; to.Deadline(Time(1h))) {
      if (const auto events = to.Receive(Time(1h)); !events.empty()) return events.front().burst;
    }
  };
  const Locator source = pass(*a, {b->properties().locator, bytes, bytes.size(), 3}, *b).peer;
  EXPECT_NE(source, a->properties().locator);
  EXPECT_EQ(pass(*b, {source, bytes, bytes.size()}, *a).outlet, 3);
}

TEST_P(Sockets, CarryTheEcnFieldOfEachBurst) {
  const Binding loopback = BindingOf(Options());
  const std::shared_ptr<Transport> a = Must(OpenUdpTransport(loopback));
  const std::shared_ptr<Transport> b = Must(OpenUdpTransport(loopback));
  const Buffer bytes = Pattern(3000);
  for (const size_t size : {1000, 3000}) {
    for (const Ecn ecn : {Ecn::kCapable, Ecn::kNone}) {
      const Burst burst{b->properties().locator, std::span(bytes).first(size), 1000, 0, false, ecn};
      ASSERT_EQ(a->Send({&burst, 1}, Time(1h)), burst.count());
      for (size_t arrived = 0; arrived < size; b->Deadline(Time(1h))) {
        for (const TransportEvent& event : b->Receive(Time(1h))) {
          EXPECT_EQ(event.burst.ecn, ecn) << size;
          arrived += event.burst.bytes.size();
        }
      }
    }
  }
}

TEST(Addresses, ReadAsTypedOrNameTheMistake) {
  for (const std::string text : {"127.0.0.1:7000", "[::1]:65535"}) {
    EXPECT_EQ(Must(Address::Resolve(" " + text + "\r\n")).locators.front().ToString(), text);
  }
  EXPECT_EQ(Must(Address::Resolve("localhost:1")).locators.front().ToString(), "127.0.0.1:1");
  for (const auto& [text, part] :
       std::vector<std::pair<std::string, std::string>>{{"", "HOST:PORT"},
                                                        {"127.0.0.1", "HOST:PORT"},
                                                        {":7000", "HOST:PORT"},
                                                        {"[::1]", "HOST:PORT"},
                                                        {"::1:7000", "brackets"},
                                                        {"127.0.0.1:65536", "port"},
                                                        {"127.0.0.1:x", "port"},
                                                        {"127.0.0.1:-1", "port"}}) {
    EXPECT_TRUE(Is(Address::Resolve(text).status(), kInvalidArgument, part)) << text;
  }
}

// Takes a few datagrams at a time, and sometimes none.
class Reluctant final : public Transport {
 public:
  explicit Reluctant(std::shared_ptr<Transport> inner) : inner_(std::move(inner)) {}

  Properties properties() const override { return inner_->properties(); }
  std::span<const TransportEvent> Receive(Time now) override { return inner_->Receive(now); }
  Time Deadline(Time now) override { return inner_->Deadline(now); }
  size_t Send(std::span<const Burst> bursts, Time now) override {
    Burst some = bursts.front();
    some.bytes = some.bytes.first(std::min(some.bytes.size(), random_.Below(4) * some.stride));
    if (!stuck && !some.bytes.empty()) return inner_->Send({&some, 1}, now);
    ++refusals;
    return 0;
  }

  bool stuck = false;
  int refusals = 0;

 private:
  std::shared_ptr<Transport> inner_;
  Random random_{1};
};

std::shared_ptr<Reluctant> OpenReluctant(sim::World& world) {
  return std::make_shared<Reluctant>(
      Must(world.network().Open(Must(Address::Resolve("10.1.1.1:1")).locators.front(), [] {})));
}

TEST(CustomTransport, ABusyOneIsTriedAgainAndLosesNothing) {
  for (const char* faults : {"", "duplicate=1%"}) {
    sim::World world(1);
    const std::shared_ptr<Reluctant> reluctant = OpenReluctant(world);
    Node a(world, {.custom_transport = reluctant, .faults = faults});
    Node b(world);
    const Buffer sent = Pattern(1'000'000);
    Buffer got(sent.size());
    Request send = a->StartSend(a.Add(b), sent);
    EXPECT_TRUE(Ok(b->Receive(got).status));
    EXPECT_TRUE(got == sent);
    EXPECT_GT(reluctant->refusals, 50);
    EXPECT_EQ(a->counters().lost, 0U);
  }
}

TEST(CustomTransport, OneThatStaysBusyEndsInATimeoutNotAHang) {
  sim::World world(1);
  const std::shared_ptr<Reluctant> reluctant = OpenReluctant(world);
  Node a(world, {.custom_transport = reluctant, .peer_timeout = 5s});
  Node b(world);
  reluctant->stuck = true;
  EXPECT_TRUE(Is(a->Receive({}, {a.Add(b)}).status, kPeerLost));
  EXPECT_LT(reluctant->refusals, 3000);
}

}  // namespace
}  // namespace holdfast
