#ifndef HOLDFAST_REPORT_AXIS_H_
#define HOLDFAST_REPORT_AXIS_H_

#include <string>
#include <vector>

namespace holdfast::report {

struct Tick {
  double value;
  std::string label;
};
using Axis = std::vector<Tick>;

// Round values from 0 up to the first that is at least `most`.
Axis ValueAxis(double most, const char* unit);
// Round times from 0 to no more than `milliseconds`, in the unit that suits that.
Axis TimeAxis(double milliseconds);

}  // namespace holdfast::report

#endif  // HOLDFAST_REPORT_AXIS_H_
