#ifndef HOLDFAST_TESTS_REPORT_SIMULATED_JOB_H_
#define HOLDFAST_TESTS_REPORT_SIMULATED_JOB_H_

#include <deque>
#include <string>

#include "report/report.h"
#include "tests/support/simulated.h"

namespace holdfast {

// An empty folder that goes with this.
struct ScratchFolder {
  ScratchFolder();
  ~ScratchFolder();

  std::string path;
};

// Hosts in virtual time, with two rails or on a fabric, which keep statistics files.
struct SimulatedJob {
  SimulatedJob(uint64_t seed, size_t hosts, const sim::NetworkOptions& network = {},
               const std::string& faults = "");
  ~SimulatedJob() { world.network().SetFilter(nullptr); }

  // `strike` is given each datagram that enters or leaves the interface, as a filter is.
  void Afflict(size_t host, size_t rail, bool in, bool out, sim::Network::Filter strike);
  // For about half a second, each host sends to the next and to two others, or all send to host 0.
  void Work(bool incast = false);
  void Close();
  // Valid until the next call.
  const report::Report& Diagnose(const report::Topology& topology = {});

  ScratchFolder folder;
  Random random;
  sim::World world;
  std::deque<Node> nodes;
  report::Folder files;
  std::optional<report::Report> report;
};

}  // namespace holdfast

#endif  // HOLDFAST_TESTS_REPORT_SIMULATED_JOB_H_
