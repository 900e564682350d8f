#include "cli/programs.h"

#include <unistd.h>

#include <array>
#include <cstdio>
#include <memory>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "cli/environment.h"

namespace holdfast::cli {

using Path = std::filesystem::path;

std::string OutputOf(const std::string& command) {
  const std::string quiet = command + " 2>/dev/null </dev/null";
  // NOLINTNEXTLINE(bugprone-command-processor): whatever varies has been through ShellWord().
  const std::unique_ptr<FILE, int (*)(FILE*)> pipe(popen(quiet.c_str(), "r"), pclose);
  std::string output;
  for (std::array<char, 4096> block{};
       pipe && std::fgets(block.data(), block.size(), pipe.get()) != nullptr;)
    output += block.data();
  return output;
}

std::string ValueOf(const std::string& text, const std::string& key) {
  const size_t found = text.find(key);
  if (found == std::string::npos) return "";
  const size_t begin = found + key.size();
  return std::string(
      absl::StripAsciiWhitespace(text.substr(begin, text.find('\n', begin) - begin)));
}

Path FindProgram(const std::string& word) {
  const std::vector<std::string> folders =
      absl::StrSplit(absl::StrContains(word, '/') ? "" : Inherited("PATH"), ':');
  for (const Path folder : folders) {
    const Path file = (folder.empty() ? "." : folder) / word;
    if (std::error_code ignored; is_regular_file(file, ignored) && access(file.c_str(), X_OK) == 0)
      return file;
  }
  return {};
}

Path LinkedLibrary(const std::string& ldd_output, const std::string& name) {
  const std::string found = ValueOf(ValueOf(ldd_output, "\t" + name), "=>");
  return found.starts_with('/') ? found.substr(0, found.rfind(" (")) : "";
}

}  // namespace holdfast::cli
