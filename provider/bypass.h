#ifndef HOLDFAST_PROVIDER_BYPASS_H_
#define HOLDFAST_PROVIDER_BYPASS_H_

#include <rdma/fabric.h>

namespace holdfast::provider {

// Ends the process, with the cause and the cure, if it is under `holdfast run` and its MPI library
// is about to take another way. No error that a provider returns would stop that library.
//
// `holdfast run` refuses what it can see in its command. This catches what a script did.
void RefuseBypass(const fi_info* hints);

// Whether Open MPI runs with fault tolerance, and over libfabric alone. Its launcher then tells the
// survivors of a death, and any error from the provider would abort them.
bool JobSurvivesDeaths();

}  // namespace holdfast::provider

#endif  // HOLDFAST_PROVIDER_BYPASS_H_
