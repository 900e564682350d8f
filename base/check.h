#ifndef HOLDFAST_BASE_CHECK_H_
#define HOLDFAST_BASE_CHECK_H_

#include <cstdio>
#include <cstdlib>

namespace holdfast {

[[noreturn, gnu::cold, gnu::noinline]] inline void Bug(const char* invariant, const char* file,
                                                       int line) {
  std::fprintf(stderr, "holdfast: bug at %s:%d: expected that %s\n", file, line, invariant);
  std::abort();
}

// Stops the process, in every build mode, if holdfast has broken one of its own invariants. Input
// from the network or the user is never checked this way: it is refused.
inline void Check(bool holds, const char* invariant, const char* file = __builtin_FILE(),
                  int line = __builtin_LINE()) {
  if (!holds) Bug(invariant, file, line);
}

}  // namespace holdfast

#endif  // HOLDFAST_BASE_CHECK_H_
