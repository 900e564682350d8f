#include "reliability/partial_payloads.h"

#include <algorithm>
#include <utility>

#include "reliability/redundancy.h"

namespace holdfast {

void PartialPayloads::Expect(OperationNumber number, Protocol protocol, Incoming& sink,
                             uint64_t size) {
  Payload& payload = payloads_[number];
  payload.sink = &sink;
  missing_ += size - payload.missing;
  payload.size = payload.missing = size;
  payload.protocol = protocol;
}

PartialPayloads::Progress PartialPayloads::Add(OperationNumber number, Protocol protocol,
                                               uint64_t offset, wire::Bytes bytes) {
  const auto found = payloads_.find(number);
  if (found == payloads_.end()) return {FrameFate::kDuplicate};
  Payload& payload = found->second;
  const Range<uint64_t> range{offset, offset + bytes.size()};
  // A late fragment of a message that its sender has since turned into a rendezvous.
  if (protocol == Protocol::kEager && payload.protocol != protocol) return {FrameFate::kDuplicate};
  if (payload.protocol != protocol || range.end > payload.size) return {FrameFate::kViolation};
  if (payload.arrived.ranges().size() > kMaxGaps && range.begin > 0) {
    const Range<uint64_t> with_neighbours{range.begin - 1, range.end + 1};
    if (payload.arrived.FirstGap(with_neighbours) == with_neighbours) return {FrameFate::kDeferred};
  }

  Incoming& sink = *payload.sink;
  for (Range<uint64_t> gap = payload.arrived.FirstGap(range); !gap.empty();
       gap = payload.arrived.FirstGap({gap.end, range.end})) {
    sink.Write(gap.begin, bytes.subspan(gap.begin - offset, gap.size()));
  }
  return Record(found, range);
}

PartialPayloads::Progress PartialPayloads::Rebuild(OperationNumber number,
                                                   const wire::ParityFrame& frame) {
  const auto found = payloads_.find(number);
  if (found == payloads_.end() || found->second.protocol != Protocol::kEager)
    return {FrameFate::kDuplicate};
  const Payload& payload = found->second;
  const Range<uint64_t> covered{frame.offset, frame.offset + frame.covered};
  if (covered.end > payload.size) return {FrameFate::kViolation};
  const std::span<std::byte> all = payload.sink->destination();
  const Range<uint64_t> gap = payload.arrived.FirstGap(covered);
  if (gap.empty() || covered.end > all.size()) return {FrameFate::kDuplicate};

  const uint64_t begin = gap.begin - (gap.begin - covered.begin) % frame.parity.size();
  const Range<uint64_t> lost{begin, std::min(begin + frame.parity.size(), covered.end)};
  if (!payload.arrived.FirstGap({lost.end, covered.end}).empty()) return {FrameFate::kDuplicate};
  const std::span<std::byte> place = all.subspan(lost.begin, lost.size());
  std::ranges::copy(frame.parity.first(place.size()), place.begin());
  for (uint64_t at = covered.begin; at < covered.end; at += frame.parity.size()) {
    if (at != lost.begin)
      AddToParity(all.subspan(at, std::min<uint64_t>(place.size(), covered.end - at)), place);
  }
  return Record(found, lost);
}

Incoming* PartialPayloads::SinkFor(OperationNumber number, Protocol protocol,
                                   Range<uint64_t> range) const {
  const auto found = payloads_.find(number);
  if (found == payloads_.end()) return nullptr;
  const Payload& payload = found->second;
  const bool awaited = payload.protocol == protocol && range.end <= payload.size &&
                       payload.arrived.ranges().size() <= kMaxGaps &&
                       payload.arrived.FirstGap(range) == range;
  return awaited ? payload.sink : nullptr;
}

PartialPayloads::Progress PartialPayloads::Record(Payloads::iterator found, Range<uint64_t> range) {
  Payload& payload = found->second;
  Incoming& sink = *payload.sink;
  const uint64_t fresh = payload.arrived.Add(range);
  if (fresh == 0) return {FrameFate::kDuplicate};
  missing_ -= fresh;
  if ((payload.missing -= fresh) > 0) return {FrameFate::kKept};
  payloads_.erase(found);
  return {FrameFate::kKept, &sink};
}

Incoming* PartialPayloads::Abandon(OperationNumber number) {
  const auto found = payloads_.find(number);
  if (found == payloads_.end() || found->second.protocol != Protocol::kRendezvous) return nullptr;
  missing_ -= found->second.missing;
  return payloads_.extract(found).mapped().sink;
}

std::vector<Incoming*> PartialPayloads::AbandonAll() {
  // Sorted, since a hash table's order differs from process to process and would not replay.
  std::vector<std::pair<OperationNumber, Incoming*>> numbered;
  for (const auto& [number, payload] : payloads_) numbered.emplace_back(number, payload.sink);
  std::sort(numbered.begin(), numbered.end());
  payloads_.clear();
  missing_ = 0;
  std::vector<Incoming*> sinks(numbered.size());
  std::transform(numbered.begin(), numbered.end(), sinks.begin(),
                 [](const auto& entry) { return entry.second; });
  return sinks;
}

}  // namespace holdfast
