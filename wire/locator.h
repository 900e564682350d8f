#ifndef HOLDFAST_WIRE_LOCATOR_H_
#define HOLDFAST_WIRE_LOCATOR_H_

#include <cstdint>
#include <optional>

#include "holdfast/address.h"
#include "wire/bytes.h"

namespace holdfast::wire {

// A locator travels as its kind, its size and its bytes.
inline void PutLocator(Writer& writer, const Locator& locator) {
  writer.Put(locator.kind());
  writer.Put(static_cast<uint8_t>(locator.bytes().size()));
  writer.PutBytes(locator.bytes());
}

// One of a kind that only a later release knows is read as an empty one, which keeps its place in
// a list and leads nowhere.
inline Locator GetLocator(Reader& reader) {
  using enum Locator::Kind;
  const auto kind = reader.Get<Locator::Kind>();
  const std::optional<Locator> locator =
      Locator::From(kind, reader.GetBytes(reader.Get<uint8_t>()));
  reader.Require(locator || (kind > kOpaque && kind != kLocal));
  return locator.value_or(Locator());
}

}  // namespace holdfast::wire

#endif  // HOLDFAST_WIRE_LOCATOR_H_
