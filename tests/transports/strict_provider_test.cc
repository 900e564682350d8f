// The libfabric transport over a mock provider that is as strict as verbs and efa, in virtual time.

#include <dlfcn.h>

#include <cstdlib>
#include <string>

#include "tests/support/simulated.h"
#include "tests/transports/strict/controls.h"
#include "transports/libfabric.h"

namespace holdfast {
namespace {

// libfabric reads FI_PROVIDER_PATH at its first use, and then loads this same copy of the provider.
strict::Controls& LoadProvider() {
  const std::string folder = "tests/transports/strict";
  setenv("FI_PROVIDER_PATH", folder.c_str(), /*replace=*/1);
  void* provider = dlopen((folder + "/libstrict-fi.so").c_str(), RTLD_NOW);
  Check(provider != nullptr, "the mock provider loads");
  return *static_cast<strict::Controls*>(dlsym(provider, strict::kControlsSymbol));
}

EndpointOptions OverStrictProvider() {
  return {.custom_transport = Must(OpenLibfabricTransport("strict", {})), .peer_timeout = 5s};
}

// The parameter is the seed.
class StrictProvider : public testing::TestWithParam<uint64_t> {
 protected:
  StrictProvider() { provider_ = {.random = Random(GetParam())}; }

  void TearDown() override {
    EXPECT_STREQ(provider_.violation, nullptr);
    EXPECT_EQ(provider_.open_objects, 0);
  }

  // A server echoes messages to a client that it never added, whose address only the handshake
  // can have told it.
  void ExpectEchoes() {
    Node client(world_, OverStrictProvider());
    Node server(world_, OverStrictProvider());
    EXPECT_EQ(server.locator().kind(), Locator::Kind::kOpaque);
    EXPECT_EQ(server.locator().bytes().size(), strict::kAddressSize);
    const PeerId peer =
        Must(client->AddPeer(Must(Address::FromBytes(server->address().ToBytes()))));

    for (const size_t size : {0, 1, 4096, 60'000, 3'000'000}) {
      const Buffer sent = Pattern(size, size);
      Buffer heard(size);
      Buffer echo(size);
      Request hear = server->StartReceive(heard);
      ASSERT_TRUE(Ok(client->Send(peer, sent, {.level = CompletionLevel::kMatched}).status));
      const Request reply = server->StartSend(hear.Wait().message.peer, heard);
      ASSERT_TRUE(Ok(client->Receive(echo, {peer}).status));
      ASSERT_TRUE(echo == sent) << size;
    }
    EXPECT_TRUE(Ok(client->Close()));
    EXPECT_TRUE(Ok(server->Close()));
    EXPECT_EQ(provider_.largest_datagram, strict::kMtu);
    EXPECT_GT(provider_.most_sends_outstanding, 1U);
    lost_ = client->counters().lost + server->counters().lost;
    rejected_ = client->counters().rejected + server->counters().rejected;
  }

  strict::Controls& provider_ = LoadProvider();
  sim::World world_{GetParam()};
  uint64_t lost_ = 0;
  uint64_t rejected_ = 0;
};
INSTANTIATE_TEST_SUITE_P(, StrictProvider, testing::Range<uint64_t>(1, 6));

TEST_P(StrictProvider, EachDeviceIsARailAndTheListOfInterfacesChoosesAmongThem) {
  provider_.devices = 3;
  Domain domain = Must(Domain::Open({.background_thread = false}));
  const auto over = [](const std::string& interfaces) {
    return EndpointOptions{.transport = TransportKind::kLibfabric,
                           .libfabric_provider = "strict",
                           .interfaces = interfaces,
                           .shared_memory = false};
  };
  const auto names = [&](const std::string& interfaces) {
    std::string all;
    for (const InterfaceStatistics& one : Node(domain, over(interfaces))->interfaces())
      all += one.name + " ";
    return all;
  };
  EXPECT_EQ(names("strict2,strict0-dgram"), "strict2 strict0 ");
  EXPECT_EQ(names("^strict1"), "strict0 strict2 ");
  EXPECT_TRUE(Is(domain.OpenEndpoint(over("lo")).status(), StatusCode::kInvalidArgument,
                 "selects none of the interfaces: strict0, strict1, strict2"));

  Node a(domain, over(""));
  Node b(domain, over(""));
  const PeerId peer = Must(a->AddPeer(Must(Address::FromBytes(b->address().ToBytes()))));
  const Buffer sent = Pattern(8'000'000);
  Buffer got(sent.size());
  const Request send = a->StartSend(peer, sent);
  ASSERT_TRUE(Ok(b->Receive(got).status));
  EXPECT_TRUE(got == sent);
  EXPECT_EQ(std::ranges::count(a->links(), LinkState::kInUse, &LinkStatistics::state), 3);
}

TEST_P(StrictProvider, CarriesMessagesWithAPrefixOnBothSidesAsEfa) {
  ExpectEchoes();
  EXPECT_EQ(rejected_, 0U);
}

TEST_P(StrictProvider, CarriesMessagesWithAPrefixOnReceivesOnlyAsVerbs) {
  provider_.prefix_on_sends = false;
  ExpectEchoes();
  EXPECT_EQ(rejected_, 0U);
}

TEST_P(StrictProvider, TriesRefusedSendsAgainAndLosesNothing) {
  provider_.send_queue_size = 4;
  provider_.busy_sends = 0.05;
  ExpectEchoes();
  EXPECT_GT(provider_.refused_sends, 20U);
  EXPECT_EQ(lost_, 0U);
}

TEST_P(StrictProvider, PostsRefusedReceivesAgain) {
  provider_.busy_receives = 0.2;
  ExpectEchoes();
  EXPECT_GT(provider_.refused_receives, 256U);
}

// More operations fail than there are buffers, so leaking the buffer of each would stall it.
TEST_P(StrictProvider, ReusesTheBuffersOfFailedOperations) {
  provider_.failing = 0.2;
  ExpectEchoes();
  EXPECT_GT(provider_.failed_sends, 256U);
  EXPECT_GT(provider_.failed_receives, 256U);
  EXPECT_GT(rejected_, 0U);
}

}  // namespace
}  // namespace holdfast
