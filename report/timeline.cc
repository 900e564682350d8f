#include "report/timeline.h"

#include <algorithm>

namespace holdfast::report {

Timeline::Timeline(const Job& job, const std::vector<const Nic*>& nics) {
  const double step_ms =
      static_cast<double>(std::max<Milliseconds>(job.written() - job.opened(), 1)) / kSteps;
  std::vector<double> packets(kSteps);
  // What came between two samples is spread evenly over that time.
  const auto spread = [&](const Statistics::Sample& before, const Statistics::Sample& after) {
    const auto place = [&](Milliseconds time) {
      return std::clamp(static_cast<double>(time - job.opened()) / step_ms, 0.0, double{kSteps});
    };
    const auto rise = [&](uint64_t Statistics::Sample::*total) {
      return static_cast<double>(after.*total - std::min(after.*total, before.*total));
    };
    const double from = place(before.time);
    const double to = place(after.time);
    for (auto step = static_cast<size_t>(from); from < to && static_cast<double>(step) < to;
         ++step) {
      const auto start = static_cast<double>(step);
      const double share = (std::min(to, start + 1) - std::max(from, start)) / (to - from);
      megabytes_per_second[step] +=
          share * rise(&Statistics::Sample::received_bytes) / 1000 / step_ms;
      percent_missing[step] += share * rise(&Statistics::Sample::missing) * 100;
      packets[step] +=
          share * (rise(&Statistics::Sample::received) + rise(&Statistics::Sample::missing));
    }
  };
  for (const Nic* nic : nics) {
    for (const Statistics::Interface* file : nic->files) {
      for (size_t i = 1; i < file->history.size(); ++i)
        spread(file->history[i - 1], file->history[i]);
    }
  }
  for (size_t step = 0; step < kSteps; ++step)
    percent_missing[step] /= packets[step] > 0 ? packets[step] : 1;
}

}  // namespace holdfast::report
