#ifndef HOLDFAST_PROCESS_OPEN_MPI_SETTINGS_H_
#define HOLDFAST_PROCESS_OPEN_MPI_SETTINGS_H_

#include <string_view>

namespace holdfast {

// What one of Open MPI's settings, such as pml, would take round holdfast with this value:
// "messages", "windows" or "collectives". Null if nothing.
const char* TakenRoundBy(std::string_view name, std::string_view value);

// Whether a list of names, such as "self,tcp" or "^ucx", lets this one be chosen. libfabric's
// lists have the same form.
bool Admits(std::string_view list, std::string_view name);

// Of a switch.
bool IsYes(std::string_view value);

}  // namespace holdfast

#endif  // HOLDFAST_PROCESS_OPEN_MPI_SETTINGS_H_
