#ifndef HOLDFAST_RELIABILITY_REASSEMBLER_H_
#define HOLDFAST_RELIABILITY_REASSEMBLER_H_

#include "reliability/partial_payloads.h"
#include "reliability/recipient.h"
#include "seq/range_set.h"
#include "wire/fragment_run.h"
#include "wire/frames.h"

namespace holdfast {

// Makes one channel's frames take effect exactly once, by operation number and byte range. Packet
// numbers play no part, so data may be resent on any rail and cut at any size.
//
// Frames flow one way: from here to the recipient, which never calls back.
class Reassembler {
 public:
  // Both outlive the reassembler.
  Reassembler(PartialPayloads& payloads, Recipient& recipient)
      : payloads_(payloads), recipient_(recipient) {}

  FrameFate Accept(const wire::MessageFrame& frame);
  FrameFate Accept(const wire::DataFrame& frame);
  FrameFate Accept(const wire::ControlFrame& frame);
  FrameFate Accept(const wire::ParityFrame& frame) {
    return Report(payloads_.Rebuild(first_unseen_.Unwrap(frame.operation), frame));
  }
  // False, with no effect, unless its payload is expected and none of these bytes has arrived.
  [[nodiscard]] bool Accept(const wire::FragmentRun& run);
  // For bytes that have been put in the sink that PartialPayloads::SinkFor() gave.
  FrameFate AcceptInPlace(OperationNumber number, Range<uint64_t> range) {
    return Report(payloads_.AddInPlace(number, range));
  }

 private:
  void MarkSeen(OperationNumber number);
  FrameFate Classify(OperationNumber number) const;
  FrameFate Report(PartialPayloads::Progress progress);

  PartialPayloads& payloads_;
  Recipient& recipient_;
  OperationNumber first_unseen_;
  RangeSet<OperationNumber> seen_;  // Those after it. The operation window bounds its ranges.
};

}  // namespace holdfast

#endif  // HOLDFAST_RELIABILITY_REASSEMBLER_H_
