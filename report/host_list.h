#ifndef HOLDFAST_REPORT_HOST_LIST_H_
#define HOLDFAST_REPORT_HOST_LIST_H_

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "holdfast/status.h"

namespace holdfast::report {

inline constexpr size_t kMaxHosts = 100'000;

// The names in a list as Slurm writes it, such as "login,node[01-04,9]", each once and in order.
// White space separates them too.
Result<std::vector<std::string>> ExpandHosts(std::string_view list);

}  // namespace holdfast::report

#endif  // HOLDFAST_REPORT_HOST_LIST_H_
