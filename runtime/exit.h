#ifndef HOLDFAST_RUNTIME_EXIT_H_
#define HOLDFAST_RUNTIME_EXIT_H_

namespace holdfast {

class DomainCore;

// A domain between these two calls has its endpoints closed when the process exits, so that what
// they have accepted is delivered. A child of fork() leaves its parent's domains alone.
void CloseAtExit(DomainCore& domain);
void DoNotCloseAtExit(DomainCore& domain);

}  // namespace holdfast

#endif  // HOLDFAST_RUNTIME_EXIT_H_
