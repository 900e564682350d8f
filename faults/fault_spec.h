#ifndef HOLDFAST_FAULTS_FAULT_SPEC_H_
#define HOLDFAST_FAULTS_FAULT_SPEC_H_

#include <string_view>

#include "holdfast/status.h"
#include "holdfast/time.h"

namespace holdfast {

// What to do to datagrams. Each probability applies to each datagram independently.
struct FaultSpec {
  // Reads settings such as "loss=5% delay=10ms". An error quotes the setting that is wrong.
  static Result<FaultSpec> Parse(std::string_view text);

  friend bool operator==(const FaultSpec&, const FaultSpec&) = default;

  double loss = 0;
  double duplicate = 0;
  double reorder = 0;
  double corrupt = 0;
  double truncate = 0;
  Duration delay{};
  Duration jitter{};
};

}  // namespace holdfast

#endif  // HOLDFAST_FAULTS_FAULT_SPEC_H_
