#ifndef HOLDFAST_REPORT_WAITS_H_
#define HOLDFAST_REPORT_WAITS_H_

#include <string>
#include <vector>

#include "report/job.h"

namespace holdfast::report {

// Sentences on who waits for whom, and why. None unless some endpoint has got nowhere for seconds.
std::vector<std::string> DescribeWaits(const Job& job);

// Whether one waits for a silent peer, some for each other, or all for something.
bool IsStuck(const Job& job);

}  // namespace holdfast::report

#endif  // HOLDFAST_REPORT_WAITS_H_
