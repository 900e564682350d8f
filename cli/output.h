#ifndef HOLDFAST_CLI_OUTPUT_H_
#define HOLDFAST_CLI_OUTPUT_H_

#include <cerrno>
#include <cstdio>
#include <string>

#include "base/text.h"

namespace holdfast::cli {

// Writes a command's result to standard output.
inline Status Print(const std::string& text) {
  if (std::fputs(text.c_str(), stdout) >= 0 && std::fflush(stdout) == 0) return {};
  return SystemError("cannot write to standard output", errno);
}

}  // namespace holdfast::cli

#endif  // HOLDFAST_CLI_OUTPUT_H_
