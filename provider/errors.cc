#include "provider/errors.h"

#include <rdma/fi_errno.h>

#include "process/standard_error.h"

namespace holdfast::provider {

int ErrorOf(const Status& status) {
  switch (status.code()) {
    case StatusCode::kOk:
      return 0;
    case StatusCode::kInvalidArgument:
      return FI_EINVAL;
    case StatusCode::kTryAgain:
      return FI_EAGAIN;
    case StatusCode::kTimedOut:
      return FI_ETIMEDOUT;
    case StatusCode::kCancelled:
      return FI_ECONNABORTED;  // FI_ECANCELED means that the program called fi_cancel().
    case StatusCode::kTruncated:
      return FI_ETRUNC;
    case StatusCode::kDenied:
      return FI_EACCES;
    case StatusCode::kPeerClosed:
      return FI_ECONNRESET;
    case StatusCode::kPeerAbsent:
      return FI_ECONNREFUSED;
    case StatusCode::kPeerLost:
      return FI_EHOSTUNREACH;
    case StatusCode::kClosed:
      return FI_EOPBADSTATE;
    case StatusCode::kSystem:
      break;
  }
  return FI_EIO;
}

bool IsPeersEnd(int error) {
  return error == FI_EHOSTUNREACH || error == FI_ECONNRESET || error == FI_ECONNREFUSED;
}

int Complain(const Status& status) {
  WriteToStandardError(status.message());
  return -ErrorOf(status);
}

size_t CopyText(std::string_view text, char* buffer, size_t size) {
  if (buffer == nullptr || size == 0) return 0;
  const size_t length = text.copy(buffer, size - 1);
  buffer[length] = '\0';
  return length + 1;
}

}  // namespace holdfast::provider
