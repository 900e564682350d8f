// `holdfast bench`. The caller measures; the listener does as each order says.

#include <algorithm>
#include <array>
#include <cerrno>
#include <chrono>
#include <cstdio>
#include <memory>
#include <numeric>
#include <vector>

#include "absl/strings/str_format.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/conversation.h"

namespace holdfast::cli {
namespace {

using Clock = std::chrono::steady_clock;

// Orders and replies travel in context 0, and the streams in their own.
constexpr Context kStream = 2;
enum : Tag {
  kEcho,
  kTakeWindow,  // Its immediate data is the size of the messages.
  kStop,
};

constexpr size_t kSmall = 8;
constexpr size_t kLarge = size_t{1} << 20;
constexpr size_t kWindow = 64;  // Messages between replies, each with a buffer of its own.
constexpr int kWarmUpParts = 10;

struct Latency {
  double median_us = 0;
  double mean_us = 0;
  double p99_us = 0;
};

class Benchmark {
 public:
  explicit Benchmark(Conversation& conversation)
      : conversation_(conversation),
        endpoint_(conversation.endpoint()),
        peer_(conversation.peer()) {}

  Status Serve();
  Status Measure(const Arguments& arguments);

 private:
  // Repeats `step` for `time` after a warm-up, and returns how long each counted one took.
  template <typename Step>
  std::vector<Duration> Repeat(Duration time, Step step);
  Latency MeasureLatency(Duration time);
  double MeasureMessagesPerSecond(size_t size, Duration time);

  // These keep the first failure in `status_`, and do nothing after it.
  void Say(Tag tag, uint64_t immediate = 0);
  MessageInfo Hear();
  void MoveWindow(size_t size, bool sending);

  Conversation& conversation_;
  Endpoint& endpoint_;
  PeerId peer_;
  Status status_;
  std::array<std::byte, kSmall> word_{};
  std::vector<std::byte> buffers_ = std::vector<std::byte>(kWindow * kLarge, std::byte{1});
  std::vector<Request> window_;
};

void Benchmark::Say(Tag tag, uint64_t immediate) {
  if (status_.ok())
    status_ = endpoint_.Send(peer_, word_, {.tag = tag, .immediate = immediate}).status;
}

MessageInfo Benchmark::Hear() {
  if (!status_.ok()) return {};
  const Completion heard = endpoint_.Receive(word_, {.source = peer_, .ignore = kIgnoreWholeTag});
  status_ = heard.status;
  return heard.message;
}

void Benchmark::MoveWindow(size_t size, bool sending) {
  for (size_t i = 0; i < kWindow; ++i) {
    std::byte* buffer = &buffers_[i * size];
    window_.push_back(sending ? endpoint_.StartSend(peer_, {buffer, size}, {kStream})
                              : endpoint_.StartReceive({buffer, size}, {peer_, kStream}));
  }
  for (Request& request : window_) {
    if (status_.ok()) status_ = conversation_.Await(request, conversation_.other()).status;
  }
  window_.clear();
}

Status Benchmark::Serve() {
  for (MessageInfo order = Hear(); status_.ok() && order.tag != kStop; order = Hear()) {
    if (order.tag == kTakeWindow) {
      MoveWindow(std::min<uint64_t>(order.immediate.value_or(0), kLarge), /*sending=*/false);
    }
    Say(kEcho);
  }
  return status_;
}

template <typename Step>
std::vector<Duration> Benchmark::Repeat(Duration time, Step step) {
  std::vector<Duration> took;
  const Time counted_from = Clock::now() + time / kWarmUpParts;
  for (Time began = Clock::now(); took.empty() || (status_.ok() && began < counted_from + time);) {
    step();
    const Time ended = Clock::now();
    if (began >= counted_from || !status_.ok()) took.push_back(ended - began);
    began = ended;
  }
  return took;
}

double MeanSeconds(const std::vector<Duration>& times) {
  const Duration total = std::accumulate(times.begin(), times.end(), Duration());
  return std::chrono::duration<double>(total).count() / static_cast<double>(times.size());
}

Latency Benchmark::MeasureLatency(Duration time) {
  std::vector<Duration> trips = Repeat(time, [&] {
    Say(kEcho);
    Hear();
  });
  std::sort(trips.begin(), trips.end());
  const auto percentile = [&](size_t percent) {
    return std::chrono::duration<double, std::micro>(trips[trips.size() * percent / 100]).count();
  };
  return {percentile(50) / 2, MeanSeconds(trips) * 1e6 / 2, percentile(99) / 2};
}

double Benchmark::MeasureMessagesPerSecond(size_t size, Duration time) {
  return kWindow / MeanSeconds(Repeat(time, [&] {
           Say(kTakeWindow, size);
           MoveWindow(size, /*sending=*/true);
           Hear();
         }));
}

Status Benchmark::Measure(const Arguments& arguments) {
  const Latency latency = MeasureLatency(arguments.bench_time);
  const double rate = MeasureMessagesPerSecond(kSmall, arguments.bench_time);
  const double megabytes = MeasureMessagesPerSecond(kLarge, arguments.bench_time) * kLarge / 1e6;
  Say(kStop);
  if (status_.ok()) status_ = conversation_.AwaitVerdict(conversation_.other());
  if (!status_.ok()) return status_;

  const Counters counters = endpoint_.counters();
  if (arguments.json) {
    absl::PrintF(R"({"latency_p50_us": %.2f, "latency_mean_us": %.2f, "latency_p99_us": %.2f, )"
                 R"("messages_per_s": %.0f, "mb_per_s": %.1f, "sent": %u, "resent": %u})"
                 "\n",
                 latency.median_us, latency.mean_us, latency.p99_us, rate, megabytes, counters.sent,
                 counters.resent);
  } else {
    absl::PrintF(
        "latency       %.2f us (median; mean %.2f, 99th percentile %.2f), 8 bytes one way\n"
        "message rate  %.0f a second, of 8 bytes\n"
        "bandwidth     %.1f MB/s, in messages of 1 MiB\n"
        "resent        %u of %u datagrams\n",
        latency.median_us, latency.mean_us, latency.p99_us, rate, megabytes, counters.resent,
        counters.sent);
  }
  return std::fflush(stdout) == 0 ? Status() : SystemError("cannot write the figures", errno);
}

}  // namespace

Status Bench(const Arguments& arguments) {
  Progress progress("bench");
  const Result<std::unique_ptr<Conversation>> conversation = Conversation::Open(
      arguments, arguments.listen ? Conversation::Role::kListener : Conversation::Role::kCaller,
      "holdfast bench", "benchmark", progress);
  if (!conversation.ok()) return conversation.status();
  Benchmark benchmark(**conversation);
  return (*conversation)
      ->Finish(arguments.listen ? benchmark.Serve() : benchmark.Measure(arguments));
}

}  // namespace holdfast::cli
