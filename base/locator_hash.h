#ifndef HOLDFAST_BASE_LOCATOR_HASH_H_
#define HOLDFAST_BASE_LOCATOR_HASH_H_

#include <cstddef>

#include "absl/hash/hash.h"
#include "absl/types/span.h"
#include "holdfast/address.h"

namespace holdfast {

struct LocatorHash {
  size_t operator()(const Locator& locator) const {
    return absl::HashOf(absl::MakeConstSpan(locator.bytes().data(), locator.bytes().size()));
  }
};

}  // namespace holdfast

#endif  // HOLDFAST_BASE_LOCATOR_HASH_H_
