#include "tests/support/flows.h"

namespace holdfast {
namespace {

constexpr Duration kStep = 500us;
constexpr uint64_t kFraming = 39;

struct Tally {
  double bytes = 0;
  double sent = 0;
  double resent = 0;
};

Tally TallyOf(Node& node, Node& sink) {
  Tally tally{0, static_cast<double>(node->counters().sent),
              static_cast<double>(node->counters().resent)};
  const PeerId peer = sink.Add(node);
  for (const LinkStatistics& link : sink->links()) {
    const LinkCounters& counters = link.counters;
    if (link.peer != peer) continue;
    tally.bytes += static_cast<double>(counters.received_bytes) -
                   static_cast<double>(kFraming * counters.received +
                                       link.datagram_size * counters.duplicates);
  }
  return tally;
}

}  // namespace

Flows::~Flows() {
  world.network().SetFilter(nullptr);
  for (size_t host = 0; host < world.hosts(); ++host) world.Kill(host);
}

Node& Flows::Add(const EndpointOptions& options) {
  Flow& flow = flows_.emplace_back(Flow{Node(world, options)});
  flow.sink = flow.node.Add(sink);
  return flow.node;
}

void Flows::TopUp(Flow& flow) {
  const size_t depth = flows_.size() > 8 ? 3 : 64;
  for (std::deque<Request>* requests : {&flow.sends, &flow.receives}) {
    while (!requests->empty() && requests->front().WaitFor({})) {
      Succeeds(requests->front().Wait());
      requests->pop_front();
    }
  }
  while (flow.sends.size() < depth) flow.sends.push_back(flow.node->StartSend(flow.sink, message_));
  while (flow.receives.size() < depth)
    flow.receives.push_back(sink->StartReceive(message_, {sink.Add(flow.node)}));
}

Flows::Outcome Flows::Run(Duration time) {
  std::vector<Tally> before;
  for (Flow& flow : flows_) before.push_back(TallyOf(flow.node, sink));
  const uint64_t overflows = world.network().overflows();
  longest_stall_ = {};
  Time last_arrival = world.now();
  uint64_t arrived = 0;
  for (const Time end = world.now() + time; world.now() < end;) {
    for (Flow& flow : flows_) TopUp(flow);
    world.RunFor(kStep * (1 + flows_.size() / 8));
    longest_stall_ = std::max(longest_stall_, world.now() - last_arrival);
    // Probes alone are no progress.
    const uint64_t bytes =
        sink->links().empty() ? 0 : sink->links().front().counters.received_bytes;
    if (bytes - std::exchange(arrived, bytes) > 1000) last_arrival = world.now();
  }

  Tally sum;
  double squares = 0;
  for (size_t index = 0; index < flows_.size(); ++index) {
    const Tally now = TallyOf(flows_[index].node, sink);
    const double bytes = now.bytes - before[index].bytes;
    squares += bytes * bytes;
    sum = {sum.bytes + bytes, sum.sent + now.sent - before[index].sent,
           sum.resent + now.resent - before[index].resent};
  }
  return {8e-6 * sum.bytes / std::chrono::duration<double>(time).count(), sum.resent / sum.sent,
          static_cast<double>(world.network().overflows() - overflows) / sum.sent,
          sum.bytes * sum.bytes / (static_cast<double>(flows_.size()) * squares)};
}

}  // namespace holdfast
