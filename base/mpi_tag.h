// Open MPI and MPICH both keep a message's MPI tag in the low 32 bits of its libfabric tag, and set
// the highest of those bits for the messages of their own collectives.

#ifndef HOLDFAST_BASE_MPI_TAG_H_
#define HOLDFAST_BASE_MPI_TAG_H_

#include <cstdint>

#include "holdfast/message.h"

namespace holdfast {

inline constexpr Tag kCollectiveBit = Tag{1} << 31;

// Negative for a collective's message.
constexpr int32_t MpiTagOf(Tag tag) { return static_cast<int32_t>(tag); }

}  // namespace holdfast

#endif  // HOLDFAST_BASE_MPI_TAG_H_
