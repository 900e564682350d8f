#include "base/words.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "base/text.h"

namespace holdfast {

Status Word::Mistake(const std::string& problem) const {
  return Invalid(absl::StrCat(line > 0 ? absl::StrCat("line ", line, ", ") : "", "column ", column,
                              ": ", problem));
}

std::vector<Statement> SplitStatements(std::string_view typed) {
  const std::string spaced =
      absl::StrReplaceAll(std::string(typed), {{"\u00a0", " "}});  // No-break spaces.
  std::string_view text = spaced;
  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
  constexpr std::string_view kBreaks = "\r\n";
  constexpr std::string_view kSeparators = "\r\n;# \t,=";
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());

  std::vector<Statement> statements;
  int line = text.find_first_of(kBreaks) == std::string_view::npos ? 0 : 1;
  size_t line_begins = 0;
  bool open = false;
  bool comma = false;
  for (size_t at = 0; at < text.size();) {
    const char next = text[at];
    if (next == '#') {
      at = text.find_first_of(kBreaks, at);
    } else if (kSeparators.find(next) == std::string_view::npos) {
      if (!std::exchange(open, true)) statements.emplace_back();
      const std::string_view word = text.substr(at, text.find_first_of(kSeparators, at) - at);
      statements.back().push_back({std::string(word), line, static_cast<int>(at - line_begins + 1),
                                   std::exchange(comma, false)});
      at += word.size();
    } else {
      at += text.substr(at).starts_with(kBreaks) ? kBreaks.size() : 1;
      if (next == '=' && open) statements.back().back().before_equals = true;
      if (next == ',') comma = true;
      if (next == ';') open = false;
      if (next != '\r' && next != '\n') continue;
      open = false;
      ++line;
      line_begins = at;
    }
  }
  return statements;
}

}  // namespace holdfast
