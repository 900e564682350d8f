#include "reliability/partial_payloads.h"

#include <algorithm>
#include <utility>

namespace holdfast {

void PartialPayloads::Expect(OperationNumber number, Protocol protocol, Incoming& sink,
                             uint64_t size) {
  Payload& payload = payloads_[number];
  payload.sink = &sink;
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
  const uint64_t fresh = payload.arrived.Add(range);
  if (fresh == 0) return {FrameFate::kDuplicate};
  if ((payload.missing -= fresh) > 0) return {FrameFate::kKept};
  payloads_.erase(found);
  return {FrameFate::kKept, &sink};
}

Incoming* PartialPayloads::Abandon(OperationNumber number) {
  const auto found = payloads_.find(number);
  if (found == payloads_.end() || found->second.protocol != Protocol::kRendezvous) return nullptr;
  return payloads_.extract(found).mapped().sink;
}

std::vector<Incoming*> PartialPayloads::AbandonAll() {
  // Sorted, since a hash table's order differs from process to process and would not replay.
  std::vector<std::pair<OperationNumber, Incoming*>> numbered;
  for (const auto& [number, payload] : payloads_) numbered.emplace_back(number, payload.sink);
  std::sort(numbered.begin(), numbered.end());
  payloads_.clear();
  std::vector<Incoming*> sinks(numbered.size());
  std::transform(numbered.begin(), numbered.end(), sinks.begin(),
                 [](const auto& entry) { return entry.second; });
  return sinks;
}

}  // namespace holdfast
