// What `holdfast run` and `holdfast explore` do before they start a job.

#ifndef HOLDFAST_CLI_JOB_H_
#define HOLDFAST_CLI_JOB_H_

#include <string>
#include <utility>
#include <vector>

#include "cli/arguments.h"
#include "cli/environment.h"
#include "cli/job_command.h"

namespace holdfast::cli {

// Adds the FI_HOLDFAST_* variables that no flag overrides, a seed if there is none, and a run id.
Result<Arguments> WithInheritedSettings(Arguments arguments);

// Fails if a file that the user named for output could not be written, or has another use in the
// same command. Empty names are passed over.
Status CheckOutputs(const std::vector<std::string>& outputs, std::vector<std::string> inputs);

// A folder that goes with its contents. It is made in the working directory if that can be written
// to, which is the likeliest to be shared by every host.
class TemporaryFolder {
 public:
  static Result<TemporaryFolder> Make();
  TemporaryFolder(TemporaryFolder&& other) noexcept : path_(std::exchange(other.path_, {})) {}
  TemporaryFolder& operator=(TemporaryFolder&&) = delete;
  ~TemporaryFolder();

  const std::string& path() const { return path_; }

 private:
  explicit TemporaryFolder(std::string path) : path_(std::move(path)) {}

  std::string path_;
};

struct Launch {
  // `settings` are as for JobEnvironment(). `ordered` is whether matches are recorded or steered.
  static Result<Launch> For(const Arguments& arguments, const JobCommand& command,
                            Variables settings, bool ordered);

  std::vector<std::string> words;
  Variables variables;
};

}  // namespace holdfast::cli

#endif  // HOLDFAST_CLI_JOB_H_
