#ifndef HOLDFAST_TESTS_SUPPORT_FLOWS_H_
#define HOLDFAST_TESTS_SUPPORT_FLOWS_H_

#include <cstdint>
#include <deque>
#include <vector>

#include "tests/support/simulated.h"

namespace holdfast {

// Senders that stream long messages to one receiver without end, in virtual time.
class Flows {
 public:
  struct Outcome {
    double megabits = 0;  // A second, of payload that was new to the receiver.
    double resent = 0;    // Shares of the datagrams that were sent.
    double overflowed = 0;
    double fairness = 0;  // Jain's index.
  };

  explicit Flows(const sim::NetworkOptions& network, uint64_t seed = 1)
      : world(seed, network), sink(world) {}
  ~Flows();

  Node& Add(const EndpointOptions& options = {});
  Outcome Run(Duration time);
  // The longest time in which nothing arrived, in the last Run().
  Duration longest_stall() const { return longest_stall_; }

  sim::World world;
  Node sink;

 private:
  struct Flow {
    Node node;
    PeerId sink;
    std::deque<Request> sends;
    std::deque<Request> receives;
  };

  void TopUp(Flow& flow);

  Buffer message_ = Buffer(256 << 10);
  std::deque<Flow> flows_;
  Duration longest_stall_{};
};

}  // namespace holdfast

#endif  // HOLDFAST_TESTS_SUPPORT_FLOWS_H_
