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

// Checks that the folder has room for a file of `size` bytes, and leaves the folder as it was.
Status CheckRoom(const std::string& folder, size_t size);

// Whether both paths lead to one regular file, by whatever links.
bool IsSameFile(const std::string& one, const std::string& other);

// Writes a file that holdfast named, in a folder that others may share. A link or a pipe of that
// name is replaced, and never written through. An earlier file of this user's keeps its mode, or is
// refused if it is read-only. A reader sees the old content or the new, never a part.
Status ReplaceFile(const std::string& path, std::string_view content);

// Writes a file that the user named. It follows links, and changes only the content: the owner,
// the permissions and the hard links stay. A read-only file is refused, even for root. A failure
// leaves the old content. A reader sees no partial content, unless the file can only be kept
// intact by writing it in place. /dev/stdout and its like are written at their present position.
Status WriteUserFile(const std::string& path, std::string_view content);

// Writes to the first of STEM.EXTENSION, STEM-2.EXTENSION, ... that does not exist, and returns its
// name.
Result<std::string> WriteNewFile(const std::string& stem, const std::string& extension,
                                 std::string_view content);

}  // namespace holdfast

#endif  // HOLDFAST_DIAGNOSTICS_FILES_H_
