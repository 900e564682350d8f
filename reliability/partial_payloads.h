#ifndef HOLDFAST_RELIABILITY_PARTIAL_PAYLOADS_H_
#define HOLDFAST_RELIABILITY_PARTIAL_PAYLOADS_H_

#include <cstdint>
#include <vector>

#include "base/hash_map.h"
#include "reliability/recipient.h"
#include "seq/range_set.h"

namespace holdfast {

// The payloads that one channel has begun to receive or has asked for, and which of their bytes
// have arrived. It writes each byte once, and calls nothing else, so it may be changed at any
// moment.
class PartialPayloads {
 public:
  // Past this many gaps in one payload, a fragment that would open another is deferred.
  static constexpr size_t kMaxGaps = 8192;

  // Which kind of frame carries a payload: message fragments, or data frames.
  enum class Protocol : uint8_t { kEager, kRendezvous };

  struct Progress {
    FrameFate fate;
    Incoming* completed = nullptr;  // Set if these were its last bytes.
  };

  bool empty() const { return payloads_.empty(); }
  uint64_t mean_missing() const { return empty() ? 0 : missing_ / payloads_.size(); }

  // Awaits the first `size` bytes, at least one, of a message.
  void Expect(OperationNumber number, Protocol protocol, Incoming& sink, uint64_t size);
  Progress Add(OperationNumber number, Protocol protocol, uint64_t offset, wire::Bytes bytes);

  // The payload's sink, if all these bytes are awaited; or null. Write them, and then AddInPlace().
  Incoming* SinkFor(OperationNumber number, Protocol protocol, Range<uint64_t> range) const;
  Progress AddInPlace(OperationNumber number, Range<uint64_t> range) {
    return Record(payloads_.find(number), range);
  }

  // Rebuilds the fragment that the parity covers, if just one is missing. Otherwise the parity
  // counts as a duplicate.
  Progress Rebuild(OperationNumber number, const wire::ParityFrame& frame);

  // Stops awaiting a rendezvous payload and returns its sink; null if there is no such payload.
  Incoming* Abandon(OperationNumber number);
  // The same for every payload, oldest first.
  std::vector<Incoming*> AbandonAll();

 private:
  struct Payload {
    Incoming* sink = nullptr;
    uint64_t size = 0;
    uint64_t missing = 0;
    Protocol protocol = Protocol::kEager;
    RangeSet<uint64_t> arrived;
  };

  using Payloads = HashMap<OperationNumber, Payload>;

  Progress Record(Payloads::iterator found, Range<uint64_t> range);

  Payloads payloads_;
  uint64_t missing_ = 0;  // Of all together.
};

}  // namespace holdfast

#endif  // HOLDFAST_RELIABILITY_PARTIAL_PAYLOADS_H_
