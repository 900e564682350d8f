// The options that whoever runs a program can set, through variables named FI_HOLDFAST_*.

#ifndef HOLDFAST_SETTINGS_H_
#define HOLDFAST_SETTINGS_H_

#include <vector>

#include "holdfast/options.h"
#include "holdfast/status.h"

namespace holdfast {

struct Setting {
  const char* name;  // In lower case, and without the prefix.
  const char* help;
};
std::vector<Setting> Settings();

// The defaults, changed by the variables that are set and not empty. An error names the variable.
Result<EndpointOptions> OptionsFromEnvironment();

}  // namespace holdfast

#endif  // HOLDFAST_SETTINGS_H_
