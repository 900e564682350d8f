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
  uint64_t overflows = 0;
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
  bool faulty() const { return lost > 0 || damaged > 0 || outage; }

  size_t from = 0;
  size_t to = 0;
  LinkCounters sender;
  LinkCounters receiver;  // Where it left no file, this holds what the sender can tell.
  bool cut = false;       // It is stalled, though the other end is running.
  Milliseconds first_trouble = 0;
  Milliseconds last_trouble = 0;
  size_t datagram_size = SIZE_MAX;  // The least among its senders.

  // Why packets went missing. The first three are the link's own fault.
  double lost = 0;
  double damaged = 0;
  bool outage = false;
  double congestion = 0;
  double overflowed = 0;
  double injected = 0;
  double slight = 0;  // Lost as a bad link loses them, but too few to suspect it.
};

// A job's links, with the two ends of each joined and every missing packet put down to a cause. It
// refers to the job.
struct Network {
  explicit Network(const Job& job);

  std::vector<Nic> nics;
  std::vector<Path> paths;
};

}  // namespace holdfast::report

#endif  // HOLDFAST_REPORT_NETWORK_H_
