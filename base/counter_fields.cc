#include "base/counter_fields.h"

#include "absl/strings/str_cat.h"

namespace holdfast {

void AddCounters(const Counters& counters, Counters& total) {
  for (const auto& field : kCounterFields) total.*field.member += counters.*field.member;
  for (const auto& field : kInjectedFields)
    total.injected.*field.member += counters.injected.*field.member;
}

void AddCounters(const LinkCounters& counters, LinkCounters& total) {
  for (const auto& field : kLinkFields) total.*field.member += counters.*field.member;
}

uint64_t Total(const Counters::Injected& injected) {
  uint64_t total = 0;
  for (const auto& field : kInjectedFields) total += injected.*field.member;
  return total;
}

std::string Describe(const Counters::Injected& injected) {
  std::string text;
  for (const auto& [name, member] : kInjectedFields) {
    if (injected.*member > 0)
      absl::StrAppend(&text, text.empty() ? "" : ", ", injected.*member, " ", name);
  }
  return text.empty() ? "nothing" : text;
}

}  // namespace holdfast
