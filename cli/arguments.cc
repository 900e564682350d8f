#include "cli/arguments.h"

#include <getopt.h>

#include <optional>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/text.h"

namespace holdfast::cli {
namespace {

constexpr int kFirstFlag = 256;  // Past every short option.

const char* SetTime(const std::string& value, Duration& time) {
  double seconds = 0;
  const bool bare = absl::SimpleAtod(value, &seconds) && !absl::ascii_isalpha(value.back());
  const std::optional<Duration> parsed = ParseDuration(bare ? value + "s" : value);
  if (!parsed || *parsed == Duration::zero()) return "a time above zero, such as 30s or 5m";
  time = *parsed;
  return nullptr;
}

const char* SetTransport(const std::string& value, Arguments& arguments) {
  const size_t colon = value.find(':');
  const std::string kind = absl::AsciiStrToLower(value.substr(0, colon));
  if (kind == "udp" && colon == std::string::npos) {
    arguments.endpoint.transport = TransportKind::kUdp;
    return nullptr;
  }
  if (kind != "libfabric") return "udp or libfabric";
  arguments.endpoint.transport = TransportKind::kLibfabric;
  if (colon != std::string::npos) arguments.endpoint.libfabric_provider = value.substr(colon + 1);
  return nullptr;
}

template <bool Arguments::*kSwitch>
const char* TurnOn(const std::string& /*value*/, Arguments& arguments) {
  arguments.*kSwitch = true;
  return nullptr;
}

Status Misuse(const std::string& message) { return {StatusCode::kInvalidArgument, message}; }

}  // namespace

std::vector<Flag> ConnectionFlags() {
  return {
      {"transport", "udp|libfabric", "how datagrams travel (default udp)", SetTransport},
      {"timeout", "TIME",
       "give up on a peer that is absent or silent this long (default 1m; or inf)",
       [](const std::string& value, Arguments& arguments) {
         return SetTime(value, arguments.endpoint.peer_timeout);
       }},
      {"faults", "SPEC", "damage the datagrams that this side sends, as in 'loss=5% corrupt=1%'",
       [](const std::string& value, Arguments& arguments) -> const char* {
         arguments.endpoint.faults = value;
         return nullptr;
       }},
      {"seed", "N", "the seed of those faults (default 1)",
       [](const std::string& value, Arguments& arguments) {
         return absl::SimpleAtoi(value, &arguments.endpoint.fault_seed) ? nullptr
                                                                        : "a whole number";
       }},
      {"help", nullptr, "show this", TurnOn<&Arguments::help>},
  };
}

std::vector<Flag> BenchFlags() {
  std::vector<Flag> flags = ConnectionFlags();
  flags.insert(
      flags.begin(),
      {{"listen", nullptr, "wait at HOST:PORT for the other side, which measures",
        TurnOn<&Arguments::listen>},
       {"seconds", "TIME", "how long each of the three measurements takes (default 2)",
        [](const std::string& value, Arguments& arguments) {
          const char* expected = SetTime(value, arguments.bench_time);
          return arguments.bench_time > std::chrono::minutes(1) ? "at most 60 seconds" : expected;
        }},
       {"json", nullptr, "print the figures as one JSON object", TurnOn<&Arguments::json>}});
  return flags;
}

Result<Arguments> Parse(const Command& command, std::span<char*> words) {
  std::vector<option> options;
  for (const Flag& flag : command.flags) {
    options.push_back({flag.name, flag.value != nullptr ? required_argument : no_argument, nullptr,
                       kFirstFlag + static_cast<int>(options.size())});
  }
  options.push_back({});

  Arguments arguments;
  std::vector<std::string> operands;
  optind = 0;
  for (int at = 1, found = 0; (found = getopt_long(static_cast<int>(words.size()), words.data(),
                                                   "-:h", options.data(), nullptr)) != -1;
       at = optind) {
    if (found == ':') return Misuse(absl::StrCat(Quoted(words[at]), " needs a value"));
    if (found == '?') return Misuse(absl::StrCat("unknown flag ", Quoted(words[at])));
    if (found == 'h') arguments.help = true;
    if (found == 1) operands.emplace_back(optarg);
    if (found < kFirstFlag) continue;
    const Flag& flag = command.flags[found - kFirstFlag];
    const std::string value = optarg != nullptr ? optarg : "";
    if (const char* expected = flag.apply(value, arguments)) {
      return Misuse(absl::StrCat("bad --", flag.name, " ", Quoted(value), ": expected ", expected));
    }
  }
  operands.insert(operands.end(), words.begin() + optind, words.end());

  if (arguments.help) return arguments;
  if (operands.empty()) return Misuse("missing HOST:PORT");
  if (operands.size() > 1) return Misuse(absl::StrCat("unexpected argument ", Quoted(operands[1])));
  arguments.address = operands.front();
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
