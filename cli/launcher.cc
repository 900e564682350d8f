#include "cli/launcher.h"

#include <algorithm>
#include <filesystem>
#include <initializer_list>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "base/text.h"
#include "cli/programs.h"
#include "process/open_mpi_settings.h"

namespace holdfast::cli {
namespace {

using Words = std::vector<std::string>;

bool IsAnyOf(std::string_view word, std::initializer_list<std::string_view> choices) {
  return std::ranges::count(choices, word) > 0;
}

std::string NameOf(const std::string& word) { return std::filesystem::path(word).filename(); }

bool IsMcaFlag(const std::string& word) { return word.starts_with('-') && word.ends_with("mca"); }

// How many words after a flag are certainly its values, though they may name a program.
size_t ValuesOf(const std::string& flag) {
  if (IsMcaFlag(flag) || IsAnyOf(flag, {"-env", "-genv"})) return 2;
  return IsAnyOf(flag, {"-J", "--job-name", "-p", "--partition", "-x", "-launcher",
                        "-launcher-exec", "-bootstrap", "-bootstrap-exec", "--launch-agent",
                        "--prolog", "--epilog", "--task-prolog", "--task-epilog"})
             ? 1
             : 0;
}

// What the flag and its values would take round holdfast; or null.
const char* TakenRoundByFlag(const std::string& flag, std::string name, std::string value) {
  if (IsMcaFlag(flag)) return TakenRoundBy(name, value);
  if (!IsAnyOf(flag, {"-x", "-env", "-genv"})) return nullptr;
  if (const size_t equals = name.find('='); equals != std::string::npos) {
    value = name.substr(equals + 1);
    name.resize(equals);
  } else if (flag == "-x") {
    return nullptr;
  }
  const bool other_way = (name == "FI_PROVIDER" && !Admits(value, "holdfast")) ||
                         (name == "MPIR_CVAR_CH4_NETMOD" && value != "ofi");
  return other_way ? "messages" : nullptr;
}

}  // namespace

bool IsLauncher(const std::string& word) {
  const std::string name = NameOf(word);
  return name.starts_with("mpirun") || name.starts_with("mpiexec") ||
         IsAnyOf(name, {"srun", "orterun", "prterun", "oshrun", "shmemrun"});
}

std::vector<size_t> LauncherWords(const Words& command) {
  size_t at = std::ranges::find_if(command, IsLauncher) - command.begin();
  if (at == command.size()) return {};
  std::vector<size_t> places{at++};
  size_t values = 0;
  for (bool in_flags = true, after_flag = false; at < command.size(); ++at) {
    const std::string& word = command[at];
    const bool flag = values == 0 && word.starts_with('-');
    // Any other flag may or may not take a value.
    const bool program = values == 0 && !flag && (!after_flag || !FindProgram(word).empty());
    in_flags = word == ":" || (in_flags && !program);
    if (in_flags) places.push_back(at);
    values = flag && in_flags ? ValuesOf(word) : values - std::min<size_t>(values, 1);
    after_flag = flag && word.find('=') == std::string::npos;
  }
  return places;
}

Status CheckLauncher(const Words& command) {
  const auto has = [&](std::initializer_list<std::string_view> choices) {
    return std::ranges::any_of(command, [&](const auto& word) { return IsAnyOf(word, choices); });
  };
  if (NameOf(command.front()) == "sbatch" && !has({"--wait", "-W"}))
    return Invalid(
        "sbatch only queues a job, which would outlive this command. Put `holdfast run` inside "
        "the batch script, before srun or mpirun");
  for (const size_t at : LauncherWords(command)) {
    if (at + 2 >= command.size()) break;
    const std::string& name = command[at + 1];
    const char* what = TakenRoundByFlag(command[at], name, command[at + 2]);
    if (what == nullptr) continue;
    const std::string value = name.find('=') == std::string::npos ? " " + command[at + 2] : "";
    return Invalid(absl::StrCat(Quoted(absl::StrCat(command[at], " ", name, value)),
                                " would take the job's ", what,
                                " round holdfast. Take it off the command line"));
  }
  return {};
}

}  // namespace holdfast::cli
