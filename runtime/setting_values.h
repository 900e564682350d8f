// What the variables and the tool's flags have in common.

#ifndef HOLDFAST_RUNTIME_SETTING_VALUES_H_
#define HOLDFAST_RUNTIME_SETTING_VALUES_H_

#include <string>

#include "absl/functional/function_ref.h"
#include "absl/strings/ascii.h"
#include "holdfast/options.h"
#include "holdfast/settings.h"

namespace holdfast {

inline std::string VariableOf(const Setting& setting) {
  return "FI_HOLDFAST_" + absl::AsciiStrToUpper(setting.name);
}

// Applies the variables that are set, and whose setting's name is `heeded`. An error names the
// variable.
Status ApplyEnvironment(EndpointOptions& options,
                        absl::FunctionRef<bool(const std::string&)> heeded);

inline constexpr const char* kTransportChoices = "udp, libfabric or libfabric:PROVIDER";

[[nodiscard]] inline bool ReadTransport(const std::string& value, EndpointOptions& options) {
  const size_t colon = value.find(':');
  const std::string kind = absl::AsciiStrToLower(value.substr(0, colon));
  options.transport = kind == "udp" ? TransportKind::kUdp : TransportKind::kLibfabric;
  if (colon != std::string::npos) options.libfabric_provider = value.substr(colon + 1);
  return (kind == "libfabric" && !options.libfabric_provider.empty()) ||
         (kind == "udp" && colon == std::string::npos);
}

}  // namespace holdfast

#endif  // HOLDFAST_RUNTIME_SETTING_VALUES_H_
