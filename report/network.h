#ifndef HOLDFAST_REPORT_NETWORK_H_
#define HOLDFAST_REPORT_NETWORK_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "report/job.h"

namespace holdfast::report {

// One interface of one host, whichever endpoints use it.
struct Nic {
  std::string host;
  std::string interface;  // Its address, if no file names it.
  std::string address;
  std::string subnet;
  uint64_t overflows = 0;
  uint64_t checksum_drops = 0;
  uint64_t refusals = 0;
  uint64_t injected_in = 0;
  uint64_t injected_out = 0;
  bool injects_damage = false;
  std::map<std::string, uint64_t> device;
  // Of the paths into it and out of it.
  std::vector<size_t> in;
  std::vector<size_t> out;
  std::vector<const Statistics::Interface*> files;
};

// All that was sent from one interface to another, as both ends tell of it.
struct Path {
  double packets() const { return static_cast<double>(receiver.received + receiver.missing); }

  size_t from = 0;
  size_t to = 0;
  LinkCounters sender;
  LinkCounters receiver;
  // Of those, the part that senders tell of receivers that left no file.
  uint64_t guessed_received = 0;
  uint64_t guessed_missing = 0;
  std::vector<PathSamples> samples;
  bool routed = false;
  bool cut = false;   // It is stalled, though the other end is running.
  bool down = false;  // Its sender has taken it out of service.
  Milliseconds first_trouble = 0;
  Milliseconds last_trouble = 0;
  size_t datagram_size = SIZE_MAX;  // The least among its senders.

  // What is held against the link.
  double lost = 0;
  double losses = 0;  // The runs that those went in.
  double damaged = 0;
  bool episodic = false;  // The losses came in one stretch of the job.
  bool outage = false;
  // Only `holdfast check` finds these two.
  bool narrow = false;
  bool slow = false;
  // What is not.
  double congestion = 0;
  bool injected = false;
};

// Links, with the two ends of each joined and every missing packet put down to a cause.
struct Network {
  Network() = default;
  // It refers to the job.
  explicit Network(const Job& job);

  Path& AddPath(Path path);

  std::vector<Nic> nics;
  std::vector<Path> paths;
};

}  // namespace holdfast::report

#endif  // HOLDFAST_REPORT_NETWORK_H_
