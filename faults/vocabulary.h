#ifndef HOLDFAST_FAULTS_VOCABULARY_H_
#define HOLDFAST_FAULTS_VOCABULARY_H_

#include <span>
#include <string>
#include <vector>

#include "faults/rule.h"

namespace holdfast {

// One word of the fault language.
struct Term {
  enum class Role : uint8_t {
    kDatagramFault,
    kProcessFault,
    kCondition,
    kDatagramCondition,
    kProcessCondition
  };

  // One that can stand in a rule of either sort.
  bool neutral() const { return role == Role::kCondition; }
  bool is_fault() const { return role == Role::kDatagramFault || role == Role::kProcessFault; }
  bool on_process() const { return role == Role::kProcessFault || role == Role::kProcessCondition; }

  const char* name;
  Role role;
  const char* expected;  // What its value must be; null if it takes none.
  bool list;             // Whether it takes several, separated by commas.
  // Takes one value, in lower case. False if that is not what was expected.
  bool (*apply)(const std::string& value, FaultRule& rule);
};

std::span<const Term> Vocabulary();

}  // namespace holdfast

#endif  // HOLDFAST_FAULTS_VOCABULARY_H_
