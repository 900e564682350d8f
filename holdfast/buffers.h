// The memory that a message is sent from or received into: one buffer, or a scatter list.

#ifndef HOLDFAST_BUFFERS_H_
#define HOLDFAST_BUFFERS_H_

#include <concepts>
#include <cstddef>
#include <span>
#include <type_traits>
#include <utility>

namespace holdfast {

// The most parts that a scatter list may have.
inline constexpr size_t kMaxBufferParts = 1024;

// A view, meant to be a parameter. A call copies the list of parts, never keeps it; the memory that
// the parts point to belongs to holdfast until the operation completes.
template <typename Byte>
class BasicBuffers {
  using Void = std::conditional_t<std::is_const_v<Byte>, const void, void>;
  template <typename Element>
  static constexpr bool kSuits = std::convertible_to<Element*, Void*> &&
                                 (std::is_arithmetic_v<Element> || std::is_enum_v<Element>);

 public:
  using Part = std::span<Byte>;

  BasicBuffers() = default;
  BasicBuffers(Void* data, size_t size) : single_(static_cast<Byte*>(data), size) {}

  // NOLINTBEGIN(google-explicit-constructor)
  BasicBuffers(Part single) : single_(single) {}
  BasicBuffers(std::span<const Part> parts) : parts_(parts) {}

  // A named string, vector or array, or any span, of numbers or bytes.
  template <typename Container,
            typename Element = std::remove_pointer_t<decltype(std::declval<Container&>().data())>>
  requires kSuits<Element> BasicBuffers(Container& container)
      : BasicBuffers(container.data(), container.size() * sizeof(Element)) {}
  template <typename Element, size_t kExtent>
  requires kSuits<Element> BasicBuffers(std::span<Element, kExtent>&& elements)
      : BasicBuffers(elements.data(), elements.size_bytes()) {}
  // NOLINTEND(google-explicit-constructor)

  std::span<const Part> parts() const { return parts_.empty() ? std::span(&single_, 1) : parts_; }

 private:
  Part single_;
  std::span<const Part> parts_;
};

using SendBuffers = BasicBuffers<const std::byte>;
using ReceiveBuffers = BasicBuffers<std::byte>;

}  // namespace holdfast

#endif  // HOLDFAST_BUFFERS_H_
