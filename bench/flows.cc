// flows receive HOST:PORT SECONDS
// flows send HOST:PORT FLOWS SECONDS
//
// Each flow is an endpoint that streams long messages to the receiver. The sender prints what they
// achieved after the first quarter of the time.

#include <array>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

#include "absl/strings/numbers.h"
#include "holdfast/domain.h"

namespace holdfast {
namespace {

using Clock = std::chrono::steady_clock;

constexpr size_t kMessage = 1 << 20;
constexpr size_t kMessagesUnderWay = 64;
constexpr double kFraming = 39;

struct Tally {
  double bytes = 0;
  double sent = 0;
  double resent = 0;
};

Tally TallyOf(const Endpoint& endpoint) {
  const Counters counters = endpoint.counters();
  Tally tally{0, static_cast<double>(counters.sent), static_cast<double>(counters.resent)};
  // What was sent again is taken off, at full size.
  for (const LinkStatistics& link : endpoint.links()) {
    const LinkCounters& of = link.counters;
    tally.bytes +=
        static_cast<double>(of.sent_bytes) - kFraming * static_cast<double>(of.sent) -
        static_cast<double>(of.resent) * (static_cast<double>(link.datagram_size) - kFraming);
  }
  return tally;
}

void Receive(const std::string& at, Duration time) {
  Domain domain = *Domain::Open({.background_thread = false});
  CompletionQueue queue = domain.OpenQueue();
  Endpoint endpoint = *domain.OpenEndpoint({.bind = at, .shared_memory = false}, queue);
  std::vector<std::byte> buffer(kMessage);
  std::array<Completion, 64> done;
  for (size_t wanted = 4 * kMessagesUnderWay; wanted > 0; --wanted)
    static_cast<void>(*endpoint.PostReceive(buffer, {}, nullptr));
  for (const auto end = Clock::now() + time; Clock::now() < end;) {
    for (size_t wanted = queue.Read(done); wanted > 0; --wanted)
      static_cast<void>(*endpoint.PostReceive(buffer, {}, nullptr));
  }
  std::_Exit(0);
}

void Send(const std::string& to, size_t count, Duration time) {
  struct Flow {
    Endpoint endpoint;
    PeerId receiver{};
    Tally before{};
  };
  Domain domain = *Domain::Open({.background_thread = false});
  CompletionQueue queue = domain.OpenQueue();
  const std::vector<std::byte> message(kMessage);
  const auto post = [&](Flow& flow) {
    static_cast<void>(*flow.endpoint.PostSend(flow.receiver, message, {}, &flow));
  };
  std::vector<Flow> flows;
  while (flows.size() < count)
    flows.push_back({*domain.OpenEndpoint({.bind = "0.0.0.0:0", .shared_memory = false}, queue)});
  for (Flow& flow : flows) {
    flow.receiver = *flow.endpoint.AddPeer(*Address::Resolve(to));
    for (size_t posted = 0; posted < 1 + kMessagesUnderWay / count; ++posted) post(flow);
  }
  const auto run = [&](Duration lasting) {
    std::array<Completion, 64> done;
    for (const auto end = Clock::now() + lasting; Clock::now() < end;) {
      for (size_t index = queue.Read(done); index > 0; --index)
        post(*static_cast<Flow*>(done[index - 1].user_data));
    }
  };
  run(time / 4);
  for (Flow& flow : flows) flow.before = TallyOf(flow.endpoint);
  run(time * 3 / 4);

  Tally sum;
  double squares = 0;
  for (const Flow& flow : flows) {
    const Tally now = TallyOf(flow.endpoint);
    const double bytes = now.bytes - flow.before.bytes;
    squares += bytes * bytes;
    sum = {sum.bytes + bytes, sum.sent + now.sent - flow.before.sent,
           sum.resent + now.resent - flow.before.resent};
  }
  std::printf("mbit=%.1f resent_percent=%.2f jain=%.3f\n",
              8e-6 * sum.bytes / std::chrono::duration<double>(time * 3 / 4).count(),
              100 * sum.resent / sum.sent,
              sum.bytes * sum.bytes / (static_cast<double>(count) * squares));
  std::fflush(stdout);
  std::_Exit(0);
}

}  // namespace
}  // namespace holdfast

int main(int argc, char** argv) {
  const std::vector<std::string> words(argv + 1, argv + argc);
  size_t flows = 0;
  uint32_t seconds = 0;
  if (words.size() == 3 && words[0] == "receive" && absl::SimpleAtoi(words[2], &seconds))
    holdfast::Receive(words[1], std::chrono::seconds(seconds));
  if (words.size() == 4 && words[0] == "send" && absl::SimpleAtoi(words[2], &flows) && flows > 0 &&
      absl::SimpleAtoi(words[3], &seconds))
    holdfast::Send(words[1], flows, std::chrono::seconds(seconds));
  std::fputs("usage: flows receive HOST:PORT SECONDS | flows send HOST:PORT FLOWS SECONDS\n",
             stderr);
  return 2;
}
