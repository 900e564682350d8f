// Cuts the text of fault rules and scenarios into words that remember where they stood.

#ifndef HOLDFAST_BASE_WORDS_H_
#define HOLDFAST_BASE_WORDS_H_

#include <string>
#include <string_view>
#include <vector>

#include "holdfast/status.h"

namespace holdfast {

struct Word {
  // "line 2, column 6: `problem`". The first line is not named if it is the only one.
  Status Mistake(const std::string& problem) const;

  std::string text;
  int line = 0;  // 0 in a text of one line.
  int column = 0;
  bool after_comma = false;
  bool before_equals = false;
};

using Statement = std::vector<Word>;

// A line break or a ; ends a statement, and a # begins a comment. Spaces, commas and = separate
// words. No statement is empty.
std::vector<Statement> SplitStatements(std::string_view typed);

}  // namespace holdfast

#endif  // HOLDFAST_BASE_WORDS_H_
