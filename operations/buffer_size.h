#ifndef HOLDFAST_OPERATIONS_BUFFER_SIZE_H_
#define HOLDFAST_OPERATIONS_BUFFER_SIZE_H_

#include <cstdint>

#include "absl/strings/str_cat.h"
#include "base/text.h"
#include "holdfast/buffers.h"
#include "holdfast/message.h"
#include "holdfast/status.h"

namespace holdfast {

// The total size of a caller's buffers, or why they cannot be used.
template <typename Byte>
Result<uint64_t> CheckedSize(const BasicBuffers<Byte>& buffers) {
  if (buffers.parts().size() > kMaxBufferParts) {
    return Invalid(absl::StrCat("a scatter list may have ", kMaxBufferParts, " parts, not ",
                                buffers.parts().size()));
  }
  uint64_t size = 0;
  for (const auto& part : buffers.parts()) {
    if (part.data() == nullptr && !part.empty()) {
      return Invalid("a buffer is null but not empty");
    }
    if (part.size() > kMaxMessage - size) {
      return Invalid("buffers must total less than 256 TiB");
    }
    size += part.size();
  }
  return size;
}

}  // namespace holdfast

#endif  // HOLDFAST_OPERATIONS_BUFFER_SIZE_H_
