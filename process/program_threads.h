#ifndef HOLDFAST_PROCESS_PROGRAM_THREADS_H_
#define HOLDFAST_PROCESS_PROGRAM_THREADS_H_

#include <cstddef>
#include <optional>

namespace holdfast {

// How many of the process's live threads are not holdfast's own. Nothing if /proc cannot be read.
std::optional<size_t> CountProgramThreads();

// If this is the main thread and it later calls pthread_exit(), the process exits once the
// program's other threads have ended too. holdfast's threads would otherwise keep it alive, deaf to
// every signal.
void ExitWithTheProgramsLastThread();

}  // namespace holdfast

#endif  // HOLDFAST_PROCESS_PROGRAM_THREADS_H_
