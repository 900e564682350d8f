#include "messaging/arrival.h"

#include <algorithm>

#include "messaging/receive_operation.h"

namespace holdfast {

// What is past the end of a receive's buffers, or belongs to a discarded message, is dropped.
void Arrival::Write(uint64_t offset, wire::Bytes bytes) {
  if (block) {
    std::copy(bytes.begin(), bytes.end(), &block[offset]);
  } else if (receive != nullptr && offset < receive->buffers.size()) {
    receive->buffers.CopyIn(
        offset, bytes.first(std::min<uint64_t>(bytes.size(), receive->buffers.size() - offset)));
  }
}

std::span<std::byte> Arrival::destination() {
  if (block) return {block.get(), size};
  return receive != nullptr ? receive->buffers.contiguous() : std::span<std::byte>();
}

}  // namespace holdfast
