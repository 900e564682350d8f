#include "process/open_mpi_settings.h"

#include <algorithm>
#include <initializer_list>
#include <string>
#include <vector>

#include "absl/strings/str_split.h"

namespace holdfast {

bool Admits(std::string_view list, std::string_view name) {
  const bool negated = list.starts_with('^');
  const std::vector<std::string> items =
      absl::StrSplit(std::string(list.substr(negated ? 1 : 0)), ',');
  return list.empty() || (std::ranges::count(items, name) > 0) != negated;
}

bool IsYes(std::string_view value) {
  return !value.empty() && value != "0" && value != "false" && value != "no";
}

const char* TakenRoundBy(std::string_view name, std::string_view value) {
  const auto admits = [&](std::string_view component) { return Admits(value, component); };
  const auto admits_any = [&](std::initializer_list<std::string_view> components) {
    return std::ranges::any_of(components, admits);
  };
  // Where their hardware is present, UCX and PSM2 outrank libfabric.
  if ((name == "pml" && (!admits("cm") || admits("ucx"))) ||
      (name == "mtl" && (!admits("ofi") || admits("psm2"))) ||
      (name.ends_with("ofi_provider_include") && !admits("holdfast")))
    return "messages";
  if ((name == "osc" && (admits("ucx") || value == "portals4")) ||
      (name == "btl" && !admits("ofi") && admits_any({"tcp", "openib", "uct", "usnic"})))
    return "windows";
  const bool enables = (name == "coll_hcoll_enable" || name == "coll_ucc_enable") && IsYes(value);
  return enables ? "collectives" : nullptr;
}

}  // namespace holdfast
