#ifndef HOLDFAST_RUNTIME_SECRET_FILE_H_
#define HOLDFAST_RUNTIME_SECRET_FILE_H_

#include <cstddef>
#include <string>

#include "holdfast/status.h"

namespace holdfast {

inline constexpr size_t kMinSecret = 16;

// The file's content, without a byte-order mark or white space around it. It refuses a file that
// other users may read or write. No error shows any of the content.
Result<std::string> ReadSecretFile(const std::string& path);

}  // namespace holdfast

#endif  // HOLDFAST_RUNTIME_SECRET_FILE_H_
