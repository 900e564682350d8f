#ifndef HOLDFAST_PROVIDER_PARTS_H_
#define HOLDFAST_PROVIDER_PARTS_H_

#include <rdma/fabric.h>
#include <rdma/fi_domain.h>
#include <sys/uio.h>

#include <array>
#include <cstdint>
#include <optional>
#include <span>

#include "provider/info.h"

namespace holdfast::provider {

std::optional<uint64_t> ImmediateOf(const auto& message, uint64_t flags) {
  return (flags & FI_REMOTE_CQ_DATA) != 0 ? std::optional(message.data) : std::nullopt;
}

// A list of at most kIovLimit buffers, in holdfast's form.
template <typename Byte>
class Parts {
 public:
  explicit Parts(std::span<const iovec> buffers) {
    for (const iovec& buffer : buffers) Add(buffer.iov_base, buffer.iov_len);
  }
  Parts(std::span<const fi_ioc> arrays, size_t element_size) {
    for (const fi_ioc& array : arrays) Add(array.addr, array.count * element_size);
  }

  std::span<const std::span<Byte>> all() const { return {parts_.data(), count_}; }
  size_t size() const { return size_; }

 private:
  void Add(void* data, size_t size) {
    parts_[count_++] = {static_cast<Byte*>(data), size};
    size_ += size;
  }

  std::array<std::span<Byte>, kIovLimit> parts_;
  size_t count_ = 0;
  size_t size_ = 0;
};

}  // namespace holdfast::provider

#endif  // HOLDFAST_PROVIDER_PARTS_H_
