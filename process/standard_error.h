#ifndef HOLDFAST_PROCESS_STANDARD_ERROR_H_
#define HOLDFAST_PROCESS_STANDARD_ERROR_H_

#include <string_view>

namespace holdfast {

// Writes "holdfast: `line`" to standard error, without the risk of blocking or of SIGPIPE.
//
// A thread does the writing. While standard error is being read, the call waits for the line to go
// out, since the process may be about to abort. While it is not, up to 1,024 lines wait, and a
// later one says how many were left out.
void WriteToStandardError(std::string_view line) noexcept;

// Gives the lines that wait a last second to go out.
void FlushStandardError();

}  // namespace holdfast

#endif  // HOLDFAST_PROCESS_STANDARD_ERROR_H_
