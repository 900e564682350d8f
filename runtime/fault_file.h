#ifndef HOLDFAST_RUNTIME_FAULT_FILE_H_
#define HOLDFAST_RUNTIME_FAULT_FILE_H_

#include <string>

#include "faults/parser.h"

namespace holdfast {

// Reads fault rules as users give them: the text itself, or "@FILE".
Result<FaultRules> LoadFaults(const std::string& text);

}  // namespace holdfast

#endif  // HOLDFAST_RUNTIME_FAULT_FILE_H_
