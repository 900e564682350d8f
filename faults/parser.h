#ifndef HOLDFAST_FAULTS_PARSER_H_
#define HOLDFAST_FAULTS_PARSER_H_

#include <cstddef>
#include <span>
#include <string>
#include <string_view>

#include "base/words.h"
#include "faults/rule.h"
#include "holdfast/status.h"

namespace holdfast {

inline constexpr size_t kMaxFaultBytes = 64 << 10;
inline constexpr size_t kMaxFaultRules = 256;

// Reads the fault language. An error gives the position of the mistake, and what was expected.
Result<FaultRules> ParseFaults(std::string_view text);
Result<FaultRule> ParseFaultRule(std::span<const Word> words);

// The rules on one line, fit for an environment variable.
std::string FormatFaults(const FaultRules& rules);

}  // namespace holdfast

#endif  // HOLDFAST_FAULTS_PARSER_H_
