#include "runtime/secret_file.h"

#include <sys/stat.h>
#include <sys/utsname.h>

#include <cerrno>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "base/text.h"
#include "diagnostics/files.h"

namespace holdfast {
namespace {

constexpr size_t kMaxSecretFile = 4096;

}  // namespace

Result<std::string> ReadSecretFile(const std::string& path) {
  // The path is not shown, in case the secret itself was given in its place.
  struct stat file {};
  if (stat(path.c_str(), &file) != 0) {
    const int error = errno;
    utsname system{};
    uname(&system);
    return SystemError("cannot read the secret file on " + Quoted(system.nodename), error);
  }
  if (!S_ISDIR(file.st_mode) && (file.st_mode & (S_IRGRP | S_IWGRP | S_IROTH | S_IWOTH)) != 0) {
    return Invalid(absl::StrCat("other users may read or write the secret file ", Quoted(path),
                                "; put a new secret in one that has mode 600"));
  }
  const Result<std::string> content = ReadFile(path, kMaxSecretFile);
  if (!content.ok()) return content.status();
  std::string secret(absl::StripAsciiWhitespace(absl::StripPrefix(*content, "\xef\xbb\xbf")));
  if (secret.size() >= kMinSecret) return secret;
  return Invalid(absl::StrCat("the secret in ", Quoted(path), " has fewer than ", kMinSecret,
                              " bytes; `head -c 32 /dev/urandom | base64` prints a good one"));
}

}  // namespace holdfast
