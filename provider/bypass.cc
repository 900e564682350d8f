#include "provider/bypass.h"

#include <unistd.h>

#include <cstdlib>
#include <string>

#include "absl/strings/str_cat.h"
#include "base/text.h"
#include "process/loaded_libraries.h"
#include "process/open_mpi_settings.h"
#include "process/standard_error.h"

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

bool JobSurvivesDeaths() {
  return Variable("OMPI_MCA_pml") == "ob1" && Variable("OMPI_MCA_btl") == "self,ofi" &&
         Variable("OMPI_MCA_btl_ofi_mode") == "2" && IsYes(Variable("OMPI_MCA_mpi_ft_enable"));
}

void RefuseBypass(const fi_info* hints) {
  if (Variable("FI_HOLDFAST_RUN_ID").empty()) return;
  // MPICH chooses among all that is offered without hints.
  if (hints == nullptr && Variable("FI_PROVIDER") != "holdfast" && IsMpichLoaded())
    Refuse("MPICH would choose another provider. Set FI_PROVIDER=holdfast before `holdfast run`");
  if (!IsOpenMpiLoaded() || JobSurvivesDeaths()) return;
  if (IsYes(Variable("OMPI_MCA_mpi_ft_enable")) && Variable("OMPI_MCA_pml") == "cm")
    Refuse(
        "with fault tolerance on, it would hang. Set OMPI_MCA_mpi_ft_enable=1 before `holdfast "
        "run`");
  for (const char* name : {"pml", "mtl", "osc", "btl", "coll_hcoll_enable", "coll_ucc_enable"}) {
    const std::string value = Variable(absl::StrCat("OMPI_MCA_", name).c_str());
    if (const char* what = value.empty() ? nullptr : TakenRoundBy(name, value))
      Refuse(absl::StrCat("Open MPI's ", name, " is ", Quoted(value), ", which takes ", what,
                          " another way. Take that setting out of the job's script"));
  }
}

}  // namespace holdfast::provider
