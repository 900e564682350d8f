// The holdfast tool. It exits with 0 on success, 1 on failure, 2 on misuse, and 3 for a
// suspect where that is asked for.

#include <fcntl.h>
#include <unistd.h>

#include <cstdio>
#include <span>
#include <string>
#include <vector>

#include "absl/strings/str_format.h"
#include "base/text.h"
#include "cli/arguments.h"
#include "cli/child.h"
#include "cli/commands.h"
#include "cli/flags.h"
#include "cli/nearest.h"
#include "cli/output.h"
#include "holdfast/version.h"

namespace holdfast::cli {
namespace {

constexpr int kFailure = 1;
constexpr int kMisuse = 2;

template <Status (*kCommand)(const Arguments&)>
Result<int> ExitingWithZero(const Arguments& arguments) {
  const Status outcome = kCommand(arguments);
  return outcome.ok() ? Result(0) : outcome;
}

std::vector<Command> Commands() {
  constexpr const char* kStreamExample =
      "  node2$ holdfast recv 0.0.0.0:7000 > data.tar\n"
      "  node1$ holdfast send node2:7000 < data.tar\n";
  return {
      {"run", "[FLAGS] -- COMMAND...",
       "Runs an unmodified MPI job on holdfast, and says what was injected and repaired.",
       "  holdfast run --faults 'loss=5% corrupt=1%' -- mpirun -n 4 ./app\n", RunFlags(),
       Operands::kCommandLine, RunJob},
      {"explore", "[FLAGS] -- COMMAND...",
       "Runs an MPI job under many orders of messages, and saves one that makes it fail.",
       "  holdfast explore --runs 50 --save race.order -- mpirun -n 4 ./app\n"
       "  holdfast run --replay race.order -- mpirun -n 4 ./app\n",
       ExploreFlags(), Operands::kCommandLine, ExitingWithZero<Explore>},
      {"info", "", "Shows what holdfast would use on this host, and what to change.",
       "  holdfast info\n  FI_HOLDFAST_IFACE='ib*' holdfast info\n", OnlyHelp(), Operands::kNone,
       ExitingWithZero<Info>},
      {"check", "[FLAGS]",
       "Tries every link of some hosts for a few seconds, and exits with 3 if one is bad.",
       "  holdfast check --hosts 'node[01-32]'\n  salloc --nodes 32 holdfast check\n", CheckFlags(),
       Operands::kNone, CheckLinks},
      {"report", "[FLAGS] DIR...",
       "Says which link is faulty, or why a job is stuck, from its statistics files.",
       "  holdfast run --stats-dir stats -- mpirun -n 4 ./app\n  holdfast report stats --html "
       "report.html\n",
       ReportFlags(), Operands::kFolders, Report},
      {"decode", "FILE", "Prints the holdfast datagrams in a pcap file; - is standard input.",
       "  tcpdump -i eth0 -c 1000 -w job.pcap udp\n  holdfast decode job.pcap\n", OnlyHelp(),
       Operands::kFile, ExitingWithZero<Decode>},
      {"env", "[FLAGS]", "Prints the variables that put MPI jobs on holdfast.",
       "  eval \"$(holdfast env)\"\n  holdfast env --module > modulefiles/holdfast\n", EnvFlags(),
       Operands::kNone, ExitingWithZero<Env>},
      {"sim", "[FLAGS] [SCENARIO]",
       "Checks holdfast's promises in simulated runs, or replays one from a file.",
       "  holdfast sim --seed 1 --runs 5000\n  holdfast sim holdfast-17.scenario\n", SimFlags(),
       Operands::kOptionalFile, ExitingWithZero<Sim>},
      {"send", "[FLAGS] HOST:PORT < INPUT",
       "Sends standard input to the `holdfast recv` at HOST:PORT.", kStreamExample,
       ConnectionFlags(), Operands::kAddress, ExitingWithZero<Send>},
      {"recv", "[FLAGS] HOST:PORT > OUTPUT",
       "Listens at HOST:PORT, and writes one sender's stream to standard output.", kStreamExample,
       ConnectionFlags(), Operands::kAddress, ExitingWithZero<Recv>},
      {"bench", "[FLAGS] HOST:PORT",
       "Measures latency, message rate and bandwidth between two hosts.",
       "  node2$ holdfast bench --listen 0.0.0.0:7000\n"
       "  node1$ holdfast bench node2:7000\n",
       BenchFlags(), Operands::kAddress, ExitingWithZero<Bench>},
  };
}

void PrintOverview(FILE* stream) {
  absl::FPrintF(stream,
                "Usage: holdfast COMMAND [FLAGS] ...\n\n"
                "Moves data intact through networks that lose and damage it.\n\nCommands:\n");
  for (const Command& command : Commands())
    absl::FPrintF(stream, "  %-7s %s\n", command.name, command.summary);
  absl::FPrintF(stream,
                "\n`holdfast COMMAND --help` has its flags and an example, and `holdfast "
                "--version` the version.\n");
}

// If a standard stream is closed, the next socket would take its number and be given the data.
// Opened the wrong way round, /dev/null keeps the number and still fails when it is used.
void ReserveStandardStreams() {
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(stream, F_GETFD) < 0) open("/dev/null", stream == STDIN_FILENO ? O_WRONLY : O_RDONLY);
  }
}

int Run(const Command& command, std::span<char*> words) {
  const Result<Arguments> arguments = Parse(command, words);
  if (!arguments.ok()) {
    absl::FPrintF(stderr, "holdfast %1$s: %2$s\nTry `holdfast %1$s --help`.\n", command.name,
                  arguments.status().message());
    return kMisuse;
  }
  if (arguments->help) {
    absl::PrintF("%s", Help(command));
    return 0;
  }
  const Result<int> exit_status = command.run(*arguments);
  if (exit_status.ok()) return *exit_status;
  const Status& outcome = exit_status.status();
  absl::FPrintF(stderr, "holdfast %s: %s\n", command.name, outcome.message());
  return outcome.code() == StatusCode::kInvalidArgument ? kMisuse : kFailure;
}

int Main(std::span<char*> words) {
  ReserveStandardStreams();
  IgnoreWriteSignals();

  std::string name = words.size() > 1 ? words[1] : "";
  const bool asked = name == "--help" || name == "-h" || name == "help";
  if (name == "--version") return Print("holdfast " HOLDFAST_VERSION "\n").ok() ? 0 : kFailure;
  if (name.empty() || (asked && words.size() == 2)) {
    PrintOverview(asked ? stdout : stderr);
    return asked ? 0 : kMisuse;
  }
  if (asked) name = words[2];
  std::vector<std::string> names{"--help", "--version"};
  for (const Command& command : Commands()) {
    if (name == command.name && asked) return Print(Help(command)).ok() ? 0 : kFailure;
    if (name == command.name) return Run(command, words.subspan(1));
    names.emplace_back(command.name);
  }
  absl::FPrintF(stderr, "holdfast: unknown command %s%s\nTry `holdfast --help`.\n", Quoted(name),
                DidYouMean(name, names));
  return kMisuse;
}

}  // namespace
}  // namespace holdfast::cli

int main(int argc, char** argv) { return holdfast::cli::Main({argv, static_cast<size_t>(argc)}); }
