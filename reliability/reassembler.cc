#include "reliability/reassembler.h"

#include <algorithm>
#include <utility>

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

FrameFate Reassembler::Accept(const wire::MessageFrame& frame, Recipient& recipient) {
  const OperationNumber number = FirstUnseen().Unwrap(frame.operation);
  const FrameFate fate = Classify(number);
  if (fate == FrameFate::kViolation) return fate;
  if (fate == FrameFate::kKept) {
    if (const FrameFate taken = recipient.OnMessage(number, frame); taken != FrameFate::kKept)
      return taken;
    seen_.Add({number, number + 1});
  }
  // A message can come whole, late, after its sender has taken to cutting it.
  if (!frame.is_fragment() && (fate == FrameFate::kKept || frame.payload.empty())) return fate;
  return AddBytes(number, /*pulled=*/false, frame.offset, frame.payload, recipient);
}

FrameFate Reassembler::Accept(const wire::DataFrame& frame, Recipient& recipient) {
  return AddBytes(frame.operation, /*pulled=*/true, frame.offset, frame.payload, recipient);
}

FrameFate Reassembler::Accept(const wire::ControlFrame& frame, Recipient& recipient) {
  const OperationNumber number = FirstUnseen().Unwrap(frame.operation);
  FrameFate fate = Classify(number);
  if (fate == FrameFate::kKept) fate = recipient.OnControl(frame.control);
  if (fate == FrameFate::kKept) seen_.Add({number, number + 1});
  return fate;
}

FrameFate Reassembler::AddBytes(OperationNumber number, bool pulled, uint64_t offset,
                                wire::Bytes bytes, Recipient& recipient) {
  const auto found = assemblies_.find(number);
  if (found == assemblies_.end()) return FrameFate::kDuplicate;
  Assembly& assembly = found->second;
  const Range<uint64_t> range{offset, offset + bytes.size()};
  if (assembly.pulled != pulled || range.end > assembly.size) return FrameFate::kViolation;
  if (assembly.arrived.ranges().size() > kMaxGaps && range.begin > 0) {
    const Range<uint64_t> with_neighbours{range.begin - 1, range.end + 1};
    if (assembly.arrived.FirstGap(with_neighbours) == with_neighbours) return FrameFate::kDeferred;
  }

  Incoming& message = *assembly.message;
  for (Range<uint64_t> gap = assembly.arrived.FirstGap(range); !gap.empty();
       gap = assembly.arrived.FirstGap({gap.end, range.end})) {
    recipient.OnBytes(message, gap.begin, bytes.subspan(gap.begin - offset, gap.size()));
  }
  const uint64_t fresh = assembly.arrived.Add(range);
  if (fresh == 0) return FrameFate::kDuplicate;
  if ((assembly.missing -= fresh) == 0) {
    assemblies_.erase(found);
    recipient.OnComplete(message);
  }
  return FrameFate::kKept;
}

void Reassembler::Expect(OperationNumber number, Incoming& message, uint64_t size, bool pulled) {
  assemblies_.emplace(number, Assembly{&message, size, size, pulled});
}

Incoming* Reassembler::Abandon(OperationNumber number) {
  const auto found = assemblies_.find(number);
  if (found == assemblies_.end() || !found->second.pulled) return nullptr;
  return assemblies_.extract(found).mapped().message;
}

std::vector<Incoming*> Reassembler::AbandonAll() {
  // Sorted, since a hash table's order differs from process to process and would not replay.
  std::vector<std::pair<OperationNumber, Incoming*>> numbered;
  for (const auto& [number, assembly] : assemblies_)
    numbered.emplace_back(number, assembly.message);
  std::sort(numbered.begin(), numbered.end());
  assemblies_.clear();
  std::vector<Incoming*> messages(numbered.size());
  std::transform(numbered.begin(), numbered.end(), messages.begin(),
                 [](const auto& entry) { return entry.second; });
  return messages;
}

}  // namespace holdfast
