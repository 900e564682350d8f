#ifndef HOLDFAST_ORDER_SEARCH_H_
#define HOLDFAST_ORDER_SEARCH_H_

#include <cstdint>
#include <deque>
#include <set>
#include <vector>

#include "base/random.h"
#include "order/journal.h"

namespace holdfast::order {

// Draws the choices for each run of a job, from the journals of runs that passed.
//
// Half of the runs hold back a few messages for long, as PCT does (Burckhardt and others, 2010):
// that finds a bug which needs one message to come after many. The others give many wildcards an
// unusual source at once, which finds one that needs several. A run that took the program down a
// new path becomes the start of later ones.
class Search {
 public:
  // `plain` is from a run without choices.
  Search(uint64_t seed, Journals plain);

  std::vector<Choice> Draw();
  void Learn(const std::vector<Choice>& choices, Journals journals);

 private:
  struct Start {
    std::vector<Choice> choices;
    Journals journals;
  };

  Random random_;
  std::deque<Start> starts_;  // The plain one first.
  std::set<uint64_t> paths_;
  uint64_t draws_ = 0;
};

}  // namespace holdfast::order

#endif  // HOLDFAST_ORDER_SEARCH_H_
