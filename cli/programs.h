// Finds and asks other programs.

#ifndef HOLDFAST_CLI_PROGRAMS_H_
#define HOLDFAST_CLI_PROGRAMS_H_

#include <filesystem>
#include <string>

namespace holdfast::cli {

// What a shell's command prints. Empty if the command is not there.
std::string OutputOf(const std::string& command);
// What follows `key` in the first line that has it.
std::string ValueOf(const std::string& text, const std::string& key);
// The file that a shell would run for this word; empty if there is none.
std::filesystem::path FindProgram(const std::string& word);
// Where the loader finds a library whose name begins so, by the output of ldd; or empty.
std::filesystem::path LinkedLibrary(const std::string& ldd_output, const std::string& name);

}  // namespace holdfast::cli

#endif  // HOLDFAST_CLI_PROGRAMS_H_
