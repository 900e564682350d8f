#include "reliability/reassembler.h"

#include "reliability/operation_window.h"

namespace holdfast {

OperationNumber Reassembler::FirstUnseen() const {
  return seen_.FirstGap({OperationNumber(), OperationNumber(UINT64_MAX)}).begin;
}

FrameFate Reassembler::Classify(OperationNumber number) const {
  const OperationNumber first_unseen = FirstUnseen();
  if (number == first_unseen) return FrameFate::kKept;
  if (number < first_unseen || seen_.Contains(number)) return FrameFate::kDuplicate;
  return number - first_unseen < kOperationWindow ? FrameFate::kKept : FrameFate::kViolation;
}

FrameFate Reassembler::Accept(const wire::MessageFrame& frame) {
  constexpr auto kEager = PartialPayloads::Protocol::kEager;
  const OperationNumber number = FirstUnseen().Unwrap(frame.operation);
  const FrameFate fate = Classify(number);
  if (fate == FrameFate::kViolation) return fate;
  if (fate == FrameFate::kKept) {
    const Admission admission = recipient_.OnMessage(number, frame);
    if (admission.fate != FrameFate::kKept) return admission.fate;
    seen_.Add({number, number + 1});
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

FrameFate Reassembler::Accept(const wire::ControlFrame& frame) {
  const OperationNumber number = FirstUnseen().Unwrap(frame.operation);
  FrameFate fate = Classify(number);
  if (fate == FrameFate::kKept) fate = recipient_.OnControl(frame.control);
  if (fate == FrameFate::kKept) seen_.Add({number, number + 1});
  return fate;
}

FrameFate Reassembler::Report(PartialPayloads::Progress progress) {
  if (progress.completed != nullptr) recipient_.OnComplete(*progress.completed);
  return progress.fate;
}

}  // namespace holdfast
