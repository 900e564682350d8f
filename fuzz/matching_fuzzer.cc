// The matcher beside two plain lists that are searched from the front.

#include <algorithm>
#include <bit>
#include <list>

#include "base/check.h"
#include "fuzzer/FuzzedDataProvider.h"
#include "matching/matcher.h"

namespace holdfast {

namespace {

// Written apart from the matcher's own, bit by bit.
bool Selects(const Selector& selector, const Envelope& envelope) {
  for (Tag bit = 1; bit != 0; bit <<= 1) {
    if ((selector.ignore & bit) == 0 && (selector.tag & bit) != (envelope.tag & bit)) return false;
  }
  return selector.context == envelope.context &&
         (selector.source == kAnyPeer || selector.source == envelope.source);
}

class Comparison {
 public:
  explicit Comparison(FuzzedDataProvider& input) : input_(input) {
    while (input.remaining_bytes() > 0) {
      (this->*input.PickValueInArray({&Comparison::Arrive, &Comparison::Receive,
                                      &Comparison::Cancel, &Comparison::Discard}))();
    }
  }

 private:
  uint64_t UpTo(uint64_t most) { return input_.ConsumeIntegralInRange<uint64_t>(0, most); }
  // A few bits at each end of the word.
  Tag SomeTag() { return std::rotr(UpTo(31), 2); }

  void Arrive() {
    const Envelope envelope{PeerId{1 + UpTo(2)}, SomeTag(), static_cast<Context>(UpTo(1))};
    const auto expected =
        std::find_if(receives_.begin(), receives_.end(),
                     [&](const auto& receive) { return Selects(receive.selector, envelope); });
    Check(matcher_.TakeReceive(envelope) == (expected == receives_.end() ? nullptr : &*expected),
          "a message goes to the earliest receive that selects it");
    if (expected == receives_.end()) {
      messages_.emplace_back().envelope = envelope;
      matcher_.Keep(messages_.back());
    } else if (!expected->stays) {
      receives_.erase(expected);
    }
  }

  void Receive() {
    const Selector selector{PeerId{UpTo(3)}, static_cast<Context>(UpTo(1)), SomeTag(), SomeTag()};
    const auto expected =
        std::find_if(messages_.begin(), messages_.end(),
                     [&](const auto& message) { return Selects(selector, message.envelope); });
    Check(matcher_.FindMessage(selector) == (expected == messages_.end() ? nullptr : &*expected),
          "a receive finds the earliest message that it selects");
    const uint64_t sort = UpTo(7);
    if (sort == 7) return;  // Only a probe.
    if (expected != messages_.end()) return Remove(messages_, expected);
    Matcher::Posted& receive = receives_.emplace_back();
    receive.selector = selector;
    receive.stays = sort == 6;
    matcher_.Post(receive);
  }

  void Cancel() { RemoveAny(receives_); }
  void Discard() { RemoveAny(messages_); }

  template <typename List>
  void RemoveAny(List& list) {
    if (!list.empty())
      Remove(list, std::next(list.begin(), static_cast<ptrdiff_t>(UpTo(list.size() - 1))));
  }
  template <typename List>
  void Remove(List& list, typename List::iterator item) {
    matcher_.Remove(*item);
    list.erase(item);
  }

  FuzzedDataProvider& input_;
  Matcher matcher_;
  std::list<Matcher::Posted> receives_;
  std::list<Matcher::Unexpected> messages_;
};

void Compare(FuzzedDataProvider& input) { const Comparison comparison(input); }

}  // namespace

}  // namespace holdfast

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  FuzzedDataProvider input(data, size);
  holdfast::Compare(input);
  return 0;
}
