#include "provider/bypass.h"

#include <unistd.h>

#include <cstdlib>
#include <string>

#include "base/text.h"
#include "process/standard_error.h"
#include "provider/loaded_libraries.h"

namespace holdfast::provider {
namespace {

std::string Variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

[[noreturn]] void Refuse(const std::string& why) {
  WriteToStandardError("this job would not use holdfast: " + why);
  _exit(1);
}

}  // namespace

void RefuseBypass(const fi_info* hints) {
  if (Variable("FI_HOLDFAST_RUN_ID").empty()) return;
  // MPICH chooses among all that is offered without hints.
  if (hints == nullptr && Variable("FI_PROVIDER") != "holdfast" && IsMpichLoaded())
    Refuse("MPICH would choose another provider. Set FI_PROVIDER=holdfast before `holdfast run`");
  const std::string pml = Variable("OMPI_MCA_pml");
  if (!pml.empty() && !pml.starts_with('^') && pml.find("cm") == std::string::npos &&
      IsOpenMpiLoaded())
    Refuse("Open MPI's pml is " + Quoted(pml) + ". Take that setting off mpirun's command line");
}

}  // namespace holdfast::provider
