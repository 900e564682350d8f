// How a report names things.

#ifndef HOLDFAST_REPORT_WORDS_H_
#define HOLDFAST_REPORT_WORDS_H_

#include <string>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/time/time.h"
#include "diagnostics/statistics.h"

namespace holdfast::report {

// Names come from files, and must not be able to steer a terminal.
inline std::string Printable(const std::string& name) { return absl::CHexEscape(name); }

inline std::string NameOf(const Statistics::Identity& who) {
  return absl::StrCat(who.rank ? absl::StrCat("rank ", *who.rank)
                               : absl::StrFormat("endpoint %016x", who.incarnation),
                      who.host.empty() ? "" : " on ", Printable(who.host));
}

inline std::string Clock(Milliseconds time) {
  return absl::FormatTime("%Y-%m-%d %H:%M:%E1S UTC", absl::FromUnixMillis(time),
                          absl::UTCTimeZone());
}

inline std::string Seconds(double milliseconds) {
  return absl::StrFormat("%.*f s", milliseconds < 1000 ? 3 : 1, milliseconds / 1000);
}

inline std::string Percent(double part, double whole) {
  return absl::StrFormat("%.3g%%", whole > 0 ? 100 * part / whole : 0);
}

}  // namespace holdfast::report

#endif  // HOLDFAST_REPORT_WORDS_H_
