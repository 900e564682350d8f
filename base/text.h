// Between values and the text that people type and read.

#ifndef HOLDFAST_BASE_TEXT_H_
#define HOLDFAST_BASE_TEXT_H_

#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "holdfast/address.h"
#include "holdfast/status.h"
#include "holdfast/time.h"

namespace holdfast {

// Reads "250us", "10 ms", "1.5s", "2m", "1h" or "inf", in any letter case. A number other than 0
// needs its unit, and none may be negative.
std::optional<Duration> ParseDuration(std::string_view text);
std::string FormatDuration(Duration duration);

// `text` in quotes, with control characters escaped, so that it stays text on a terminal.
std::string Quoted(std::string_view text);
// The same, of only the beginning of a long text.
std::string Excerpt(std::string_view text);

// Such as "rank 3 on node7 at 10.0.0.7:4000". The name came from the network, and is escaped.
std::string Describe(const Address& address);

// Such as "1 host" or "2 hosts".
std::string Counted(uint64_t count, const char* noun);

// A kInvalidArgument status.
[[gnu::cold]] inline Status Invalid(std::string why) {
  return {StatusCode::kInvalidArgument, std::move(why)};
}

// A kSystem status that reads "`action`: <what the errno means>".
Status SystemError(std::string_view action, int error);

}  // namespace holdfast

#endif  // HOLDFAST_BASE_TEXT_H_
