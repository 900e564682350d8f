#include "cli/slurm.h"

#include <filesystem>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "cli/launcher.h"
#include "holdfast/settings.h"
#include "runtime/setting_values.h"

namespace holdfast::cli {
namespace {

constexpr const char* kFlag = "--export";

std::string WithOurs(const std::string& list, const Variables& variables) {
  if (absl::EqualsIgnoreCase(list, "ALL") || absl::StartsWithIgnoreCase(list, "ALL,")) return list;
  std::vector<std::string> names;
  if (!absl::EqualsIgnoreCase(list, "NONE") && !absl::EqualsIgnoreCase(list, "NIL"))
    names.push_back(list);
  for (const auto& [name, value] : variables) names.push_back(name);
  for (const Setting& setting : Settings()) {
    const std::string name = VariableOf(setting);
    if (!variables.contains(name) && !Inherited(name.c_str()).empty()) names.push_back(name);
  }
  return absl::StrJoin(names, ",");
}

}  // namespace

void ExportThroughSlurm(Variables& variables) {
  Variables lists;
  for (const char* name : {"SLURM_EXPORT_ENV", "SRUN_EXPORT_ENV"}) {
    if (const std::string list = Inherited(name); !list.empty())
      lists[name] = WithOurs(list, variables);
  }
  variables.merge(lists);
}

void ExportThroughSlurm(const Variables& variables, std::vector<std::string>& command) {
  const std::vector<size_t> places = LauncherWords(command);
  if (places.empty() || std::filesystem::path(command[places.front()]).filename() != "srun") return;
  const std::string joined = absl::StrCat(kFlag, "=");
  for (const size_t at : places) {
    if (command[at] == kFlag && at + 1 < command.size()) {
      command[at + 1] = WithOurs(command[at + 1], variables);
    } else if (command[at].starts_with(joined)) {
      command[at] = joined + WithOurs(command[at].substr(joined.size()), variables);
    }
  }
}

}  // namespace holdfast::cli
