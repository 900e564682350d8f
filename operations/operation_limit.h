#ifndef HOLDFAST_OPERATIONS_OPERATION_LIMIT_H_
#define HOLDFAST_OPERATIONS_OPERATION_LIMIT_H_

#include "absl/strings/str_cat.h"
#include "holdfast/status.h"

namespace holdfast {

// The refusal of a post at Limits::operations. `what` is such as "sends are outstanding".
[[gnu::cold]] inline Status AtOperationLimit(const char* what) {
  return {
      StatusCode::kTryAgain,
      absl::StrCat("too many ", what, " (Limits::operations; in C, the option \"operations\")")};
}

}  // namespace holdfast

#endif  // HOLDFAST_OPERATIONS_OPERATION_LIMIT_H_
