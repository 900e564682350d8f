#ifndef HOLDFAST_PROVIDER_ERRORS_H_
#define HOLDFAST_PROVIDER_ERRORS_H_

#include <cstddef>
#include <string_view>

#include "holdfast/status.h"

namespace holdfast::provider {

// The positive libfabric error for a status; 0 if it is ok.
int ErrorOf(const Status& status);

// Whether the positive error says that a peer has closed, is lost, or was never there.
bool IsPeersEnd(int error);

// Says on standard error what an error number cannot, and returns the negative error. libfabric's
// own log is silent by default, so a job would end without its cause.
int Complain(const Status& status);

// Copies as much of `text` as fits, with a terminating zero, and returns the bytes used.
size_t CopyText(std::string_view text, char* buffer, size_t size);

}  // namespace holdfast::provider

#endif  // HOLDFAST_PROVIDER_ERRORS_H_
