#include "diagnostics/files.h"

#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <fstream>

#include "absl/strings/str_cat.h"
#include "base/text.h"

namespace holdfast {

Result<std::string> ReadFile(const std::string& path, size_t limit) {
  std::ifstream file(path, std::ios::binary);
  std::string content(limit + 1, '\0');
  file.read(content.data(), static_cast<std::streamsize>(content.size()));
  if (!file && !file.eof()) return SystemError("cannot read " + Quoted(path), errno);
  if (!file.eof()) {
    return Status(StatusCode::kInvalidArgument,
                  absl::StrCat(Quoted(path), " is longer than ", limit, " bytes"));
  }
  content.resize(file.gcount());
  return content;
}

Status ReplaceFile(const std::string& path, std::string_view content) {
  std::error_code ignored;
  const bool in_place = std::filesystem::is_other(path, ignored);  // A pipe or a device.
  const std::string draft = in_place ? path : absl::StrCat(path, ".", getpid(), ".tmp");
  std::ofstream file(draft, std::ios::binary);
  file << content;
  file.close();
  if (file && (in_place || std::rename(draft.c_str(), path.c_str()) == 0)) return {};
  const int error = errno;
  if (!in_place) std::remove(draft.c_str());
  return SystemError("cannot write " + Quoted(path), error);
}

}  // namespace holdfast
