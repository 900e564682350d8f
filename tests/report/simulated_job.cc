#include "tests/report/simulated_job.h"

#include <array>
#include <cstdlib>
#include <filesystem>

#include "base/subnet.h"

namespace holdfast {

ScratchFolder::ScratchFolder() : path(testing::TempDir() + "statsXXXXXX") {
  Check(mkdtemp(path.data()) != nullptr, "a folder can be made");
}

ScratchFolder::~ScratchFolder() { std::filesystem::remove_all(path); }

SimulatedJob::SimulatedJob(uint64_t seed, size_t hosts, const sim::NetworkOptions& network,
                           const std::string& faults)
    : random(seed), world(seed, network) {
  world.SetJobFaults(faults);
  for (size_t host = 0; host < hosts; ++host) {
    std::vector addresses{sim::World::AddressOf(host, 0)};
    if (network.spines == 0) addresses.push_back(sim::World::AddressOf(host, 1));
    nodes.emplace_back(world.AddHost(addresses), EndpointOptions{.stats_dir = folder.path});
  }
}

void SimulatedJob::Afflict(size_t host, size_t rail, bool in, bool out,
                           sim::Network::Filter strike) {
  world.network().SetFilter([=, own = nodes[host]->address().locators[rail],
                             strike = std::move(strike)](sim::Network::Datagram& datagram) {
    const auto is_own = [&](const Locator& locator) {
      return InSubnet(locator, own, AddressBits(own));
    };
    return !((in && is_own(datagram.to)) || (out && is_own(datagram.from))) || strike(datagram);
  });
}

void SimulatedJob::Work(bool incast) {
  const size_t hosts = nodes.size();
  const std::array<size_t, 3> shifts{1, 1 + random.Below(hosts - 1), 1 + random.Below(hosts - 1)};
  Buffer buffer(400'000);
  for (size_t round = 0; round < 12; ++round) {
    std::vector<Request> requests;
    for (size_t from = incast ? 1 : 0; from < hosts; ++from) {
      Node& to = nodes[incast ? 0 : (from + shifts[round % 3]) % hosts];
      requests.push_back(to->StartReceive(buffer));
      requests.push_back(nodes[from]->StartSend(nodes[from].Add(to),
                                                {buffer.data(), random.Below(buffer.size())}));
    }
    for (Request& request : requests) Check(request.Wait().status.ok(), "a message arrives");
    world.RunFor(40ms);
  }
}

void SimulatedJob::Close() {
  for (Node& node : nodes) static_cast<void>(node->Close());
}

const report::Report& SimulatedJob::Diagnose(const report::Topology& topology) {
  report.reset();
  files = Must(report::ReadFolder(folder.path));
  Check(files.jobs.size() == 1 && files.problems.empty(), "a job leaves whole files");
  return report.emplace(files, 0, topology);
}

}  // namespace holdfast
