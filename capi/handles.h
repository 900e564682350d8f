// What the C API's calls share: the objects behind its handles, and the border that no exception
// crosses.

#ifndef HOLDFAST_CAPI_HANDLES_H_
#define HOLDFAST_CAPI_HANDLES_H_

#include <algorithm>
#include <exception>
#include <initializer_list>
#include <map>
#include <mutex>
#include <new>

#include "holdfast/c.h"
#include "holdfast/domain.h"

struct holdfast_options {
  holdfast::EndpointOptions options;
};

struct holdfast_endpoint {
  holdfast::Domain domain;
  holdfast::CompletionQueue queue;
  holdfast::Endpoint endpoint;
  std::mutex regions_mutex;
  std::map<uint64_t, holdfast::Region> regions;
};

namespace holdfast::capi {

// Keeps the message for holdfast_error(), without allocating, and returns the code.
int Fail(int code, const char* message);

// A failure's message is kept too.
inline int CodeOf(const Status& status) {
  return status.ok() ? HOLDFAST_OK
                     : Fail(static_cast<int>(status.code()), status.message().c_str());
}
inline int CodeOf(int code) { return code; }

// Runs `call`, which returns a Status or a code, unless one of the `required` pointers is null.
template <typename Call>
int Guarded(std::initializer_list<const void*> required, Call call) {
  if (std::ranges::find(required, nullptr) != required.end())
    return Fail(HOLDFAST_INVALID_ARGUMENT, "an argument is null");
  try {
    return CodeOf(call());
  } catch (const std::bad_alloc&) {
    return Fail(HOLDFAST_NO_MEMORY, "out of memory");
  } catch (const std::exception& error) {
    return Fail(HOLDFAST_SYSTEM, error.what());
  }
}

// For `required`: an empty buffer may be null.
inline const void* UnlessEmpty(const void* buffer, size_t size) { return size == 0 ? "" : buffer; }

// Stores a handle, if there is one and it is wanted.
template <typename Handle>
Status Store(const Result<Handle>& result, uint64_t* out) {
  if (result.ok() && out != nullptr) *out = static_cast<uint64_t>(*result);
  return result.status();
}

}  // namespace holdfast::capi

#endif  // HOLDFAST_CAPI_HANDLES_H_
