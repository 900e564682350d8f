// How often the report is right in a large simulated job: `blame HOSTS SEED SECONDS
// healthy|faulty`.
//
// The hosts are on 8 spines. A faulty job has one spine that loses 1%, and three interfaces each
// that lose 3% and 0.5%, that damage 0.1%, and that flap. In a healthy one, hosts pause, and all
// send to one for a part of the time.

#include <map>
#include <set>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "tests/report/simulated_job.h"
#include "transports/ip.h"

namespace holdfast {
namespace {

constexpr size_t kSpines = 8;
constexpr size_t kOfEachKind = 3;

enum class Fault : uint8_t { kHeavyLoss, kLightLoss, kCorruption, kFlapping };

bool Passes(SimulatedJob& job, Fault fault, sim::Network::Datagram& datagram) {
  if (fault == Fault::kFlapping) return job.world.elapsed() / 200ms % 2 == 0;
  if (fault != Fault::kCorruption)
    return !job.random.Chance(fault == Fault::kHeavyLoss ? 0.03 : 0.005);
  if (job.random.Chance(0.001)) datagram.bytes.back() ^= std::byte{1};
  return true;
}

void Run(size_t hosts, uint64_t seed, int seconds, bool faulty) {
  SimulatedJob job(seed, hosts, {.spines = kSpines, .hosts_per_leaf = 8});
  std::map<std::string, Fault> faults;  // By address, with port 0.
  std::set<std::string> planted;
  const auto key = [](const Locator& locator) {
    return SocketAddress::From(locator).WithPort(0).ToString();
  };
  while (faulty && planted.size() < 4 * kOfEachKind) {
    const size_t host = job.random.Below(hosts);
    faults.emplace(key(job.nodes[host]->address().locators[0]),
                   static_cast<Fault>(planted.size() / kOfEachKind));
    planted.insert(absl::StrCat("rail0 on host", host));
  }
  if (faulty) {
    job.world.network().fabric().Impair(seed % kSpines, {.loss = 0.01});
    planted.insert(absl::StrCat("the switch port at 10.255.0.", seed % kSpines));
    job.world.network().SetFilter([&](sim::Network::Datagram& datagram) {
      const auto found = faults.find(key(datagram.to));
      return found == faults.end() || Passes(job, found->second, datagram);
    });
  }
  for (int i = 0; i < 2 * seconds; ++i) {
    if (!faulty) job.world.Pause(job.random.Below(hosts), 300ms);
    job.Work(/*incast=*/!faulty && i % 4 == 1);
  }
  job.world.network().SetFilter(nullptr);
  job.Close();

  const size_t faults_planted = planted.size();
  const std::vector<report::Suspect>& suspects = job.Diagnose().suspects;
  for (const report::Suspect& suspect : suspects) {
    if (planted.erase(NameOf(suspect.part)) == 0) absl::PrintF("wrong: %s\n", Headline(suspect));
  }
  for (const std::string& name : planted) absl::PrintF("missed: %s\n", name);
  absl::PrintF("planted=%d suspects=%d right=%d\n", faults_planted, suspects.size(),
               faults_planted - planted.size());
}

}  // namespace
}  // namespace holdfast

int main(int argc, char** argv) {
  if (argc != 5) return 2;
  holdfast::Run(std::stoul(argv[1]), std::stoul(argv[2]), std::stoi(argv[3]),
                std::string(argv[4]) == "faulty");
}
