#include "runtime/fault_file.h"

#include <unistd.h>

#include "base/text.h"
#include "diagnostics/files.h"

namespace holdfast {

Result<FaultRules> LoadFaults(const std::string& text) {
  if (!text.starts_with('@')) {
    Result<FaultRules> rules = ParseFaults(text);
    if (rules.ok() || access(text.c_str(), F_OK) != 0) return rules;
    return Invalid("to read the file " + Quoted(text) + ", put an @ before its name");
  }
  const std::string path = text.substr(1);
  const Result<std::string> content = ReadFile(path, kMaxFaultBytes);
  if (!content.ok()) return content.status();
  Result<FaultRules> rules = ParseFaults(*content);
  if (rules.ok()) return rules;
  return Invalid(Quoted(path) + ", " + rules.status().message());
}

}  // namespace holdfast
