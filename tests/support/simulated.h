// Real endpoints in virtual time.

#ifndef HOLDFAST_TESTS_SUPPORT_SIMULATED_H_
#define HOLDFAST_TESTS_SUPPORT_SIMULATED_H_

#include <optional>
#include <span>
#include <vector>

#include "holdfast/domain.h"
#include "sim/world.h"
#include "tests/support/support.h"
#include "wire/handshake_packet.h"

namespace holdfast {

// One host with one endpoint.
struct Node {
  explicit Node(Domain its_domain, const EndpointOptions& options = {});
  explicit Node(sim::World& world, const EndpointOptions& options = {})
      : Node(world.AddHost(), options) {}

  Endpoint* operator->() { return &endpoint; }
  PeerId Add(const Node& other) { return Must(endpoint.AddPeer(other.endpoint.address())); }
  Locator locator() const { return endpoint.address().locators.front(); }
  // The queue's next completion. There must be one within a minute.
  Completion Next();

  Domain domain;
  CompletionQueue queue;
  Endpoint endpoint;
};

// Hosts 0 and 1, which have added each other and not yet spoken.
struct Pair {
  explicit Pair(const EndpointOptions& options = {}, uint64_t seed = 1,
                const sim::NetworkOptions& network = {});
  // Closing sends datagrams, and by then what a filter refers to is gone.
  ~Pair() { Heal(); }

  // Sends one message from `a` to `b`, and checks that it arrives intact.
  testing::AssertionResult Delivers(size_t size, uint64_t seed = 0);
  // Drops everything, or nothing.
  void Cut();
  void Heal();

  sim::World world;
  Node a;
  Node b;
  PeerId a_to_b;
  PeerId b_to_a;
};

// How many of the lines that the hosts have logged contain `part`.
size_t CountLogged(const sim::World& world, const std::string& part);

// Records every datagram that is sent while it lives, and lets it pass.
class Capture {
 public:
  explicit Capture(sim::World& world);
  Capture(const Capture&) = delete;
  Capture& operator=(const Capture&) = delete;
  ~Capture() { world_.network().SetFilter(nullptr); }

  const std::vector<sim::Network::Datagram>& datagrams() const { return datagrams_; }
  bool Contains(std::span<const std::byte> bytes) const;

 private:
  sim::World& world_;
  std::vector<sim::Network::Datagram> datagrams_;
};

EndpointOptions WithFaults(const std::string& faults, uint64_t seed = 1);
std::optional<wire::HandshakePacket> AsHandshake(const sim::Network::Datagram& datagram);

}  // namespace holdfast

#endif  // HOLDFAST_TESTS_SUPPORT_SIMULATED_H_
