#include "cli/verdict_output.h"

#include "absl/strings/str_cat.h"
#include "base/text.h"
#include "cli/output.h"
#include "diagnostics/files.h"

namespace holdfast::cli {

Result<report::Topology> ReadTopology(const Arguments& arguments) {
  report::Topology topology;
  for (const std::string& path : arguments.topology) {
    const Result<std::string> text = ReadFile(path, report::Topology::kMaxFileSize);
    if (!text.ok()) return Invalid("--topology: " + text.status().message());
    if (const Status read = topology.Read(*text); !read.ok())
      return Invalid(absl::StrCat(Quoted(path), ": ", read.message()));
  }
  return topology;
}

Status CheckOneForm(const Arguments& arguments) {
  if (int{arguments.json} + int{arguments.prometheus} + int{arguments.suspect_hosts} <= 1)
    return {};
  return Invalid("--json, --prometheus and --suspect-hosts all go to standard output: choose one");
}

Status PrintFindings(const Arguments& arguments, const report::Findings& findings,
                     const report::Json& json) {
  return Print(arguments.json            ? report::Dump(json)
               : arguments.suspect_hosts ? AsHostList(findings)
                                         : AsText(findings));
}

}  // namespace holdfast::cli
