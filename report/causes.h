#ifndef HOLDFAST_REPORT_CAUSES_H_
#define HOLDFAST_REPORT_CAUSES_H_

#include "report/job.h"
#include "report/network.h"

namespace holdfast::report {

// A stretch of a job with this much loss is judged by itself, however clean the rest was.
inline constexpr double kEpisodeLoss = 0.003;

// Says of each path why its packets went missing. In doubt it does not blame the link.
// docs/bad-links.md has the rules.
void AssignCauses(const Job& job, Network& network);

}  // namespace holdfast::report

#endif  // HOLDFAST_REPORT_CAUSES_H_
