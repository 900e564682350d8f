#include "wire/fragment_run.h"

#include <array>
#include <cstring>
#include <type_traits>

#include "wire/frames.h"

namespace holdfast::wire {
namespace {

constexpr size_t kMaxHeaders = 96;

// A fragment's frame header ends with its offset and its size.
constexpr size_t kSizeWidth = sizeof(uint16_t);

}  // namespace

std::optional<FragmentRun> FragmentRun::From(const Packet& first, const Burst& burst,
                                             size_t index) {
  Bytes rest = burst.bytes.subspan(index * burst.stride);
  if (rest.size() < 2 * burst.stride) return std::nullopt;

  FragmentRun run;
  run.front_ = first;
  run.stride_ = burst.stride;
  uint64_t size = 0;  // No fragment may end past this.
  Bytes fragment;
  FrameReader(first.frames).VisitNext([&]<typename Frame>(const Frame& frame) {
    if constexpr (std::is_same_v<Frame, DataFrame>) {
      run.is_rendezvous_ = true;
      run.operation_ = frame.operation.value();
      size = kMaxMessage;
    } else if constexpr (std::is_same_v<Frame, MessageFrame>) {
      run.operation_ = frame.operation;
      size = frame.is_fragment() ? frame.header.size : 0;
    }
    if constexpr (std::is_same_v<Frame, DataFrame> || std::is_same_v<Frame, MessageFrame>) {
      run.offset_ = frame.offset;
      fragment = frame.payload;
    }
  });
  run.fragment_size_ = fragment.size();
  if (size == 0 || fragment.end() != first.frames.end()) return std::nullopt;
  const size_t headers_size = burst.stride - kChecksumSize - fragment.size();
  if (headers_size > kMaxHeaders) return std::nullopt;

  // What the next packet's headers must be.
  std::array<std::byte, kMaxHeaders> headers;
  std::memcpy(headers.data(), rest.data(), headers_size);
  const size_t offset_width = run.is_rendezvous_ ? DataFrame::kOffsetWidth : sizeof(uint16_t);
  std::byte* its_offset = &headers[headers_size - kSizeWidth - offset_width];
  PacketNumber::Wire number = first.header.number;
  for (uint64_t offset = run.offset_ + fragment.size();
       (rest = rest.subspan(burst.stride)).size() >= burst.stride &&
       offset + fragment.size() <= size;
       offset += fragment.size(), ++run.count_) {
    ++number;
    std::memcpy(&headers[PacketHeader::kSize - sizeof number], &number, sizeof number);
    std::memcpy(its_offset, &offset, offset_width);
    if (!Verified::From(rest.first(burst.stride), burst.unsealed) ||
        std::memcmp(headers.data(), rest.data(), headers_size) != 0)
      break;
  }
  return run.count_ > 1 ? std::optional(run) : std::nullopt;
}

void FragmentRun::DropFront() {
  --count_;
  ++front_.header.number;
  offset_ += fragment_size_;
  if (count_ > 0) front_.frames = {front_.frames.data() + stride_, front_.frames.size()};
}

}  // namespace holdfast::wire
