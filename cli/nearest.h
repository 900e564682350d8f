#ifndef HOLDFAST_CLI_NEAREST_H_
#define HOLDFAST_CLI_NEAREST_H_

#include <span>
#include <string>

namespace holdfast::cli {

// "; did you mean NAME?", for the name that `typed` abbreviates or is a slip of; otherwise nothing.
std::string DidYouMean(const std::string& typed, std::span<const std::string> names);

}  // namespace holdfast::cli

#endif  // HOLDFAST_CLI_NEAREST_H_
