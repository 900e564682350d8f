// What the provider offers.

#ifndef HOLDFAST_PROVIDER_INFO_H_
#define HOLDFAST_PROVIDER_INFO_H_

#include <rdma/fabric.h>

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "holdfast/limits.h"

namespace holdfast::provider {

// The name of the provider, of its fabric and of its domain.
inline constexpr const char* kName = "holdfast";
inline bool IsOurs(const char* name) { return name == nullptr || std::string_view(name) == kName; }

inline constexpr size_t kIovLimit = 8;
inline constexpr size_t kRegionIovLimit = 1;
inline constexpr size_t kMaxOperations = Limits().operations;

// The flags that may be an endpoint's defaults.
inline constexpr uint64_t kSendFlags = FI_COMPLETION | FI_INJECT | FI_INJECT_COMPLETE |
                                       FI_TRANSMIT_COMPLETE | FI_DELIVERY_COMPLETE |
                                       FI_MATCH_COMPLETE;
inline constexpr uint64_t kReceiveFlags = FI_COMPLETION | FI_MULTI_RECV;
// Those that no call may have.
inline constexpr uint64_t kUnsupportedFlags = FI_TRIGGER | FI_MULTICAST | FI_COMMIT_COMPLETE;

// Beside libfabric's flags: the operation is an inject, and its success has no entry.
inline constexpr uint64_t kSilent = uint64_t{1} << 63;

// Capabilities of libfabric 2. Their bits meant other things before.
inline constexpr uint64_t kTaggedDirectedReceive = uint64_t{1} << 45;
inline constexpr uint64_t kTaggedMultiReceive = uint64_t{1} << 46;
inline constexpr uint64_t kExactDirectedReceive = uint64_t{1} << 48;

// fi_getinfo(). It gives one result, or -FI_ENODATA if the hints ask for more than there is.
int GetInfo(uint32_t version, const char* node, const char* service, uint64_t flags,
            const fi_info* hints, fi_info** out);

}  // namespace holdfast::provider

#endif  // HOLDFAST_PROVIDER_INFO_H_
