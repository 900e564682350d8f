#include "cli/slurm.h"

#include <algorithm>
#include <filesystem>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "holdfast/settings.h"
#include "runtime/setting_values.h"

namespace holdfast::cli {
namespace {

constexpr std::string_view kFlag = "--export";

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
  auto word = std::ranges::find(command, "srun", [](const std::string& one) {
    return std::filesystem::path(one).filename().string();
  });
  for (; word != command.end(); ++word) {
    if (*word == kFlag && word + 1 != command.end()) {
      word[1] = WithOurs(word[1], variables);
      return;
    }
    if (word->starts_with(absl::StrCat(std::string(kFlag), "="))) {
      word->replace(kFlag.size() + 1, std::string::npos,
                    WithOurs(word->substr(kFlag.size() + 1), variables));
      return;
    }
  }
}

}  // namespace holdfast::cli
