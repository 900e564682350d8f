#include "reliability/reassembler.h"

#include "reliability/operation_window.h"

namespace holdfast {

void Reassembler::MarkSeen(OperationNumber number) {
  if (number != first_unseen_) return static_cast<void>(seen_.Add({number, number + 1}));
  ++first_unseen_;
  if (seen_.ranges().empty() || seen_.ranges().front().begin != first_unseen_) return;
  first_unseen_ = seen_.ranges().front().end;
  seen_.DropLowest(1);
}

FrameFate Reassembler::Classify(OperationNumber number) const {
  if (number == first_unseen_) return FrameFate::kKept;
  if (number < first_unseen_ || seen_.Contains(number)) return FrameFate::kDuplicate;
  return number - first_unseen_ < kOperationWindow ? FrameFate::kKept : FrameFate::kViolation;
}

FrameFate Reassembler::Accept(const wire::MessageFrame& frame) {
  constexpr auto kEager = PartialPayloads::Protocol::kEager;
  const OperationNumber number = first_unseen_.Unwrap(frame.operation);
  const FrameFate fate = Classify(number);
  if (fate == FrameFate::kViolation) return fate;
  if (fate == FrameFate::kKept) {
    const Admission admission = recipient_.OnMessage(number, frame);
    if (admission.fate != FrameFate::kKept) return admission.fate;
    MarkSeen(number);
    if (admission.sink == nullptr) return fate;
    payloads_.Expect(number, kEager, *admission.sink, frame.header.size);
  }
  // A late whole copy may arrive after fragments of the same message. Its bytes fill the gaps.
  if (!frame.is_fragment() && frame.payload.empty()) return fate;
  return Report(payloads_.Add(number, kEager, frame.offset, frame.payload));
}

FrameFate Reassembler::Accept(const wire::DataFrame& frame) {
  return Report(payloads_.Add(frame.operation, PartialPayloads::Protocol::kRendezvous, frame.offset,
                              frame.payload));
}

bool Reassembler::Accept(const wire::FragmentRun& run) {
  using enum PartialPayloads::Protocol;
  const OperationNumber number =
      run.is_rendezvous()
          ? OperationNumber(run.operation())
          : first_unseen_.Unwrap(static_cast<OperationNumber::Wire>(run.operation()));
  const Range<uint64_t> range{run.offset(), run.offset() + run.count() * run.fragment_size()};
  Incoming* sink = payloads_.SinkFor(number, run.is_rendezvous() ? kRendezvous : kEager, range);
  if (sink == nullptr) return false;
  for (size_t i = 0; i < run.count(); ++i)
    sink->Write(range.begin + i * run.fragment_size(), run.Fragment(i));
  AcceptInPlace(number, range);
  return true;
}

FrameFate Reassembler::Accept(const wire::ControlFrame& frame) {
  const OperationNumber number = first_unseen_.Unwrap(frame.operation);
  FrameFate fate = Classify(number);
  if (fate == FrameFate::kKept) fate = recipient_.OnControl(frame.control);
  if (fate == FrameFate::kKept) MarkSeen(number);
  return fate;
}

FrameFate Reassembler::Report(PartialPayloads::Progress progress) {
  if (progress.completed != nullptr) recipient_.OnComplete(*progress.completed);
  return progress.fate;
}

}  // namespace holdfast
