#include "diagnostics/files.h"

#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <fstream>

#include "absl/strings/str_cat.h"
#include "base/text.h"

namespace holdfast {

Result<std::string> ReadFile(const std::string& path, size_t limit) {
  std::ifstream file(path, std::ios::binary);
  std::string content;
  for (std::array<char, 65536> block; file && content.size() <= limit;) {
    file.read(block.data(), block.size());
    content.append(block.data(), file.gcount());
  }
  if (!file && !file.eof()) return SystemError("cannot read " + Quoted(path), errno);
  if (content.size() > limit) {
    return Invalid(absl::StrCat(Quoted(path), " is longer than ", limit, " bytes"));
  }

  return content;
}

Result<std::string> UseFolder(const std::string& path) {
  std::error_code error;
  std::filesystem::create_directories(path, error);
  if (error || access(path.c_str(), W_OK | X_OK) != 0)
    return SystemError("cannot use the folder " + Quoted(path), error ? error.value() : errno);
  return std::filesystem::absolute(path, error).string();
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
