#include "runtime/fault_file.h"

#include "base/text.h"
#include "diagnostics/files.h"

namespace holdfast {

Result<FaultRules> LoadFaults(const std::string& text) {
  if (!text.starts_with('@')) return ParseFaults(text);
  const std::string path = text.substr(1);
  const Result<std::string> content = ReadFile(path, kMaxFaultBytes);
  if (!content.ok()) return content.status();
  Result<FaultRules> rules = ParseFaults(*content);
  if (rules.ok()) return rules;
  return Status(StatusCode::kInvalidArgument, Quoted(path) + ", " + rules.status().message());
}

}  // namespace holdfast
