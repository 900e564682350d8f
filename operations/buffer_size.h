#ifndef HOLDFAST_OPERATIONS_BUFFER_SIZE_H_
#define HOLDFAST_OPERATIONS_BUFFER_SIZE_H_

#include <cstdint>

#include "absl/strings/str_cat.h"
#include "base/text.h"
#include "holdfast/buffers.h"
#include "holdfast/message.h"
#include "holdfast/status.h"

namespace holdfast {

[[gnu::cold]] inline Status TooManyParts(size_t count) {
  return Invalid(absl::StrCat("a scatter list may have ", kMaxBufferParts, " parts, not ", count));
}

[[gnu::cold]] inline Status UnusablePart(bool is_null) {
  return Invalid(is_null ? "a buffer is null but not empty"
                         : "buffers must total less than 256 TiB");
}

// The total size of a caller's buffers, or why they cannot be used.
template <typename Byte>
Result<uint64_t> CheckedSize(const BasicBuffers<Byte>& buffers) {
  if (buffers.parts().size() > kMaxBufferParts) return TooManyParts(buffers.parts().size());
  uint64_t size = 0;
  for (const auto& part : buffers.parts()) {
    const bool is_null = part.data() == nullptr && !part.empty();
    if (is_null || part.size() > kMaxMessage - size) return UnusablePart(is_null);
    size += part.size();
  }
  return size;
}

}  // namespace holdfast

#endif  // HOLDFAST_OPERATIONS_BUFFER_SIZE_H_
