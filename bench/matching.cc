// What matching one exact tag costs, at two queue depths. The tag matched is the newest, which is
// the worst case for a queue that is scanned.

#include <benchmark/benchmark.h>

#include <deque>

#include "matching/matcher.h"

namespace holdfast {
namespace {

constexpr PeerId kSource{1};

void MessageFindsReceive(benchmark::State& state) {
  Matcher matcher;
  std::deque<Matcher::Posted> receives(state.range(0));
  Tag tag = 0;
  for (Matcher::Posted& receive : receives) {
    receive.selector = {kSource, 0, ++tag};
    matcher.Post(receive);
  }
  while (state.KeepRunning()) {
    Matcher::Posted& matched = *matcher.TakeReceive({kSource, tag});
    matched.selector.tag = ++tag;
    matcher.Post(matched);
  }
}
BENCHMARK(MessageFindsReceive)->Arg(10)->Arg(100)->Arg(100'000);

void ReceiveFindsMessage(benchmark::State& state) {
  Matcher matcher;
  std::deque<Matcher::Unexpected> messages(state.range(0));
  Tag tag = 0;
  for (Matcher::Unexpected& message : messages) {
    message.envelope = {kSource, ++tag};
    matcher.Keep(message);
  }
  while (state.KeepRunning()) {
    Matcher::Unexpected& matched = *matcher.FindMessage({kSource, 0, tag});
    matcher.Remove(matched);
    matched.envelope.tag = ++tag;
    matcher.Keep(matched);
  }
}
BENCHMARK(ReceiveFindsMessage)->Arg(10)->Arg(100)->Arg(100'000);

}  // namespace
}  // namespace holdfast
