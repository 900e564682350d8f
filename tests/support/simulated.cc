#include "tests/support/simulated.h"

#include <algorithm>

namespace holdfast {
namespace {

EndpointOptions WithOtherFaultSeed(EndpointOptions options) {
  options.fault_seed = Mix(options.fault_seed);
  return options;
}

}  // namespace

Node::Node(Domain its_domain, const EndpointOptions& options)
    : domain(std::move(its_domain)),
      queue(domain.OpenQueue()),
      endpoint(Must(domain.OpenEndpoint(options, queue))) {}

Completion Node::Next() {
  Completion completion;
  Check(queue.Read({&completion, 1}, 1min) == 1, "a completion comes within a minute");
  return completion;
}

Pair::Pair(const EndpointOptions& options, uint64_t seed, const sim::NetworkOptions& network)
    : world(seed, network),
      a(world, options),
      b(world, WithOtherFaultSeed(options)),
      a_to_b(a.Add(b)),
      b_to_a(b.Add(a)) {}

testing::AssertionResult Pair::Delivers(size_t size, uint64_t seed) {
  const Buffer sent = Pattern(size, seed);
  Buffer got(size);
  Request receive = b->StartReceive(got);
  const Completion send = a->Send(a_to_b, sent, {.level = CompletionLevel::kAcknowledged});
  if (!send.status.ok()) return Ok(send.status);
  const Completion received = receive.Wait();
  if (!received.status.ok()) return Ok(received.status);
  if (received.received == size && got == sent) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "a message of " << size << " bytes arrived changed";
}

void Pair::Cut() {
  world.network().SetFilter([](sim::Network::Datagram&) { return false; });
}

void Pair::Heal() { world.network().SetFilter(nullptr); }

Capture::Capture(sim::World& world) : world_(world) {
  world.network().SetFilter([this](const sim::Network::Datagram& datagram) {
    datagrams_.push_back(datagram);
    return true;
  });
}

bool Capture::Contains(std::span<const std::byte> bytes) const {
  return std::ranges::any_of(datagrams_, [&](const sim::Network::Datagram& datagram) {
    const Buffer& all = datagram.bytes;
    return std::search(all.begin(), all.end(), bytes.begin(), bytes.end()) != all.end();
  });
}

size_t CountLogged(const sim::World& world, const std::string& part) {
  return std::ranges::count_if(
      world.log(), [&](const std::string& line) { return line.find(part) != std::string::npos; });
}

EndpointOptions WithFaults(const std::string& faults, uint64_t seed) {
  return {.faults = faults, .fault_seed = seed};
}

std::optional<wire::HandshakePacket> AsHandshake(const sim::Network::Datagram& datagram) {
  const std::optional<wire::Verified> verified = wire::Verified::From(datagram.bytes);
  return verified ? wire::ParseHandshake(*verified) : std::nullopt;
}

}  // namespace holdfast
