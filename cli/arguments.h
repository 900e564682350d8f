// The command line. Each flag and command is declared once, and its parsing and help follow.

#ifndef HOLDFAST_CLI_ARGUMENTS_H_
#define HOLDFAST_CLI_ARGUMENTS_H_

#include <chrono>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "holdfast/options.h"
#include "holdfast/status.h"

namespace holdfast::cli {

struct Arguments {
  Arguments() { endpoint.peer_timeout = std::chrono::minutes(1); }

  std::vector<std::string> operands;
  EndpointOptions endpoint;
  Duration bench_time = std::chrono::seconds(2);
  bool listen = false;
  bool json = false;
  bool help = false;

  std::string faults_file;  // Where endpoint.faults was read from, if from a file.
  std::string secret_file;  // Where endpoint.secret was read from.
  std::optional<uint64_t> seed;
  std::optional<uint64_t> runs;
  uint64_t jobs = 0;  // 0 for enough to fill the cores.
  std::string save;
  bool print = false;
  bool module = false;
  bool watch = false;
  bool prometheus = false;
  std::string record;
  std::string replay;
  std::string json_file;
  std::optional<Duration> run_timeout;
  std::string html;
  std::optional<uint64_t> job;
  std::optional<uint64_t> step;
  bool history = false;
  bool suspect_hosts = false;
  bool fail_on_suspect = false;
  std::vector<std::string> topology;
  std::string hosts;
  std::string ssh = "ssh -o BatchMode=yes";
  bool agent = false;
};

struct Flag {
  const char* name;
  const char* value;  // What to call its value; null if it takes none.
  const char* help;
  // Returns what was expected instead of `value`, or null if it was accepted.
  const char* (*apply)(const std::string& value, Arguments& arguments);
};

enum class Operands : uint8_t { kNone, kAddress, kOptionalFile, kFile, kFolders, kCommandLine };

struct Command {
  const char* name;
  const char* usage;
  const char* summary;
  const char* example;
  std::vector<Flag> flags;
  Operands operands;
  Result<int> (*run)(const Arguments& arguments);  // Gives the exit status.
};

// `words` begins with the command's name.
Result<Arguments> Parse(const Command& command, std::span<char*> words);
std::string Help(const Command& command);

}  // namespace holdfast::cli

#endif  // HOLDFAST_CLI_ARGUMENTS_H_
