#include "cli/arguments.h"

#include <getopt.h>

#include <algorithm>
#include <cstring>
#include <optional>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/text.h"
#include "cli/nearest.h"
#include "holdfast/settings.h"
#include "runtime/fault_file.h"

namespace holdfast::cli {
namespace {

constexpr int kFirstFlag = 256;  // Past every short option.

Status CheckOperands(Operands wanted, const std::vector<std::string>& given) {
  if (wanted == Operands::kCommandLine)
    return given.empty() ? Invalid("missing the command to run") : Status();
  if (wanted == Operands::kAddress && given.empty()) return Invalid("missing HOST:PORT");
  if (wanted == Operands::kFile && given.empty()) return Invalid("missing FILE");
  if (wanted == Operands::kFolders) return given.empty() ? Invalid("missing DIR") : Status();
  const size_t most = wanted == Operands::kNone ? 0 : 1;
  return given.size() > most ? Invalid("unexpected argument " + Quoted(given[most])) : Status();
}

}  // namespace

Result<Arguments> Parse(const Command& command, std::span<char*> words) {
  std::vector<option> options;
  std::vector<std::string> names;
  for (const Flag& flag : command.flags) {
    names.push_back(absl::StrCat("--", flag.name));
    options.push_back({flag.name, flag.value != nullptr ? required_argument : no_argument, nullptr,
                       kFirstFlag + static_cast<int>(options.size())});
  }
  options.push_back({});

  Arguments arguments;
  std::vector<std::string>& operands = arguments.operands;
  // The flags of another command are its own.
  const char* letters = command.operands == Operands::kCommandLine ? "+:h" : "-:h";
  optind = 0;
  for (int at = 1, found = 0; (found = getopt_long(static_cast<int>(words.size()), words.data(),
                                                   letters, options.data(), nullptr)) != -1;
       at = optind) {
    // getopt takes abbreviations, which a flag added later could break.
    const std::string typed(words[at], std::strcspn(words[at], "="));
    const bool known = std::ranges::find(names, typed) != names.end();
    if (found != 1 && found != 'h' && !known)
      return Invalid(absl::StrCat("unknown flag ", Quoted(typed), DidYouMean(typed, names)));
    // As after `--stats-dir $EMPTY`. Such a value can still follow an =.
    const bool took_a_flag =
        found >= kFirstFlag && optind == at + 2 && std::string_view(optarg).starts_with("--");
    if (found == ':' || took_a_flag) return Invalid(Quoted(typed) + " needs a value");
    if (found == '?') return Invalid(Quoted(typed) + " takes no value");
    if (found == 'h') arguments.help = true;
    if (found == 1) operands.emplace_back(optarg);
    if (found < kFirstFlag) continue;
    const Flag& flag = command.flags[found - kFirstFlag];
    const std::string value = optarg != nullptr ? optarg : "";
    if (const char* expected = flag.apply(value, arguments)) {
      return Invalid(
          absl::StrCat("bad --", flag.name, " ", Quoted(value), ": expected ", expected));
    }
  }
  operands.insert(operands.end(), words.begin() + optind, words.end());

  if (arguments.help) return arguments;
  if (Status counted = CheckOperands(command.operands, operands); !counted.ok()) return counted;
  if (!arguments.secret_file.empty()) {
    const Status read = ApplySetting("secret_file", arguments.secret_file, arguments.endpoint);
    if (!read.ok()) return Invalid("--secret-file: " + read.message());
  }
  const Result<FaultRules> faults = LoadFaults(arguments.endpoint.faults);
  if (!faults.ok()) return Invalid("--faults: " + faults.status().message());
  if (arguments.endpoint.faults.starts_with('@'))
    arguments.faults_file = arguments.endpoint.faults.substr(1);
  arguments.endpoint.faults = FormatFaults(*faults);
  arguments.endpoint.fault_seed = arguments.seed.value_or(arguments.endpoint.fault_seed);
  return arguments;
}

std::string Help(const Command& command) {
  std::string help = absl::StrCat("Usage: holdfast ", command.name, " ", command.usage, "\n\n",
                                  command.summary, "\n\nFlags:\n");
  for (const Flag& flag : command.flags) {
    absl::StrAppendFormat(&help, "  --%-24s %s\n",
                          absl::StrCat(flag.name, " ", flag.value != nullptr ? flag.value : ""),
                          flag.help);
  }
  return absl::StrCat(help, "\nExample:\n", command.example);
}

}  // namespace holdfast::cli
