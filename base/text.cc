#include "base/text.h"

#include <algorithm>
#include <system_error>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/time/time.h"

namespace holdfast {

std::optional<Duration> ParseDuration(std::string_view text) {
  const std::string plain =
      absl::StrReplaceAll(absl::AsciiStrToLower(std::string(text)), {{" ", ""},
                                                                     {"\u00b5", "u"},
                                                                     {"\u03bc", "u"},
                                                                     {"sec", "s"},
                                                                     {"secs", "s"},
                                                                     {"second", "s"},
                                                                     {"seconds", "s"},
                                                                     {"min", "m"},
                                                                     {"minute", "m"},
                                                                     {"minutes", "m"},
                                                                     {"hour", "h"},
                                                                     {"hours", "h"}});
  absl::Duration duration;
  if (!absl::ParseDuration(plain, &duration) || duration < absl::ZeroDuration()) {
    return std::nullopt;
  }
  return absl::ToChronoNanoseconds(duration);
}

std::string FormatDuration(Duration duration) {
  return duration == kForever ? "inf" : absl::FormatDuration(absl::FromChrono(duration));
}

std::string Quoted(std::string_view text) {
  return absl::StrCat("'", absl::CHexEscape(std::string(text)), "'");
}

std::string Excerpt(std::string_view text) {
  constexpr size_t kLongest = 48;
  return Quoted(text.substr(0, kLongest)) + (text.size() > kLongest ? "..." : "");
}

std::string Describe(const Address& address) {
  // Shared memory does not say who is meant.
  const auto remote = std::ranges::find_if(address.locators, [](const Locator& one) {
    return one.kind() != Locator::Kind::kLocal && one.kind() != Locator::Kind::kNone;
  });
  return absl::StrCat(
      address.rank ? absl::StrCat("rank ", *address.rank, " on ") : "",
      absl::CHexEscape(address.host), address.host.empty() ? "" : " at ",
      (remote != address.locators.end() ? *remote : address.locators.front()).ToString());
}

std::string Counted(uint64_t count, const char* noun) {
  return absl::StrCat(count, " ", noun, count == 1 ? "" : "s");
}

Status SystemError(std::string_view action, int error) {
  return {StatusCode::kSystem,
          absl::StrCat(std::string(action), ": ", std::generic_category().message(error))};
}

}  // namespace holdfast
