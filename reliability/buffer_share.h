#ifndef HOLDFAST_RELIABILITY_BUFFER_SHARE_H_
#define HOLDFAST_RELIABILITY_BUFFER_SHARE_H_

#include <cstddef>
#include <cstdint>
#include <utility>

namespace holdfast {

// One peer's share of an endpoint's receive buffer. Only the receiver knows how many are sending to
// it, and it knows before their bytes come, since it has asked for them.
class BufferShare {
 public:
  // `senders` counts the endpoint's peers that have bytes to come, and outlives this.
  explicit BufferShare(size_t& senders) : senders_(senders) {}
  BufferShare(const BufferShare&) = delete;
  BufferShare& operator=(const BufferShare&) = delete;
  ~BufferShare() { Expect(false); }

  void Expect(bool more) {
    if (std::exchange(counted_, more) != more) more ? ++senders_ : --senders_;
  }

  // As in wire::Feedback. A peer with nothing to come is told what it would have if it began.
  uint64_t Of(size_t buffer) const {
    const size_t senders = senders_ + (counted_ ? 0 : 1);
    // Some is kept back, for what is sent without being asked for.
    return senders > 1 ? buffer * 3 / 4 / senders + 1 : 0;
  }

 private:
  size_t& senders_;
  bool counted_ = false;
};

}  // namespace holdfast

#endif  // HOLDFAST_RELIABILITY_BUFFER_SHARE_H_
