// Small files, whole. Errors name the file.

#ifndef HOLDFAST_DIAGNOSTICS_FILES_H_
#define HOLDFAST_DIAGNOSTICS_FILES_H_

#include <cstddef>
#include <string>
#include <string_view>

#include "holdfast/status.h"

namespace holdfast {

// Refuses a file of more than `limit` bytes, without reading the rest.
Result<std::string> ReadFile(const std::string& path, size_t limit);

// Makes the folder if need be, checks that it can be written to, and returns its absolute path.
Result<std::string> UseFolder(const std::string& path);

// A reader sees the old content or the new, never a part.
Status ReplaceFile(const std::string& path, std::string_view content);

}  // namespace holdfast

#endif  // HOLDFAST_DIAGNOSTICS_FILES_H_
