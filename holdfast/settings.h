// The options that whoever runs a program can set, through variables named FI_HOLDFAST_*.

#ifndef HOLDFAST_SETTINGS_H_
#define HOLDFAST_SETTINGS_H_

#include <string_view>
#include <vector>

#include "holdfast/options.h"
#include "holdfast/status.h"

namespace holdfast {

struct Setting {
  const char* name;  // In lower case, and without the prefix.
  const char* help;
  const char* fallback;  // What holds if it is not set, in words.
};
std::vector<Setting> Settings();

// Sets one, from its value as it would be typed. After a failure, `options` are as they were.
Status ApplySetting(std::string_view name, std::string_view value, EndpointOptions& options);

// The defaults, changed by the variables that are set and not empty. An error names the variable.
Result<EndpointOptions> OptionsFromEnvironment();

}  // namespace holdfast

#endif  // HOLDFAST_SETTINGS_H_
