#include "order/order.h"

#include <array>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/text.h"

namespace holdfast::order {
namespace {

constexpr size_t kMatchesPerLine = 32;

std::string TagField(const Stream& stream) {
  if (stream.probes) return "";
  return stream.tag == kAnyTag ? " tag=any" : absl::StrCat(" tag=", stream.tag);
}

void Append(std::string& text, const Choice& choice) {
  const bool late = choice.kind == Choice::Kind::kLate;
  absl::StrAppend(&text, late ? "late" : "first", " from=", choice.source,
                  late                   ? " message="
                  : choice.stream.probes ? " probe="
                                         : " receive=",
                  choice.number, late ? "" : TagField(choice.stream),
                  " for=", FormatDuration(choice.patience), "\n");
}

void Append(std::string& text, const Stream& stream, const std::vector<Match>& matches) {
  for (size_t index = 0; index < matches.size(); ++index) {
    if (index % kMatchesPerLine == 0)
      absl::StrAppend(&text, stream.probes ? "probes" : "receives", TagField(stream), " from");
    const Match& match = matches[index];
    if (match.source >= 0) {
      absl::StrAppend(&text, " ", match.source);
    } else {
      text += match.source == kCancelled ? " x" : " -";
    }
    if (stream.probes) absl::StrAppend(&text, ":", match.tag);
    if (match.communicator != 0) absl::StrAppend(&text, ":", int{match.communicator});
    if ((index + 1) % kMatchesPerLine == 0 || index + 1 == matches.size()) text += '\n';
  }
}

}  // namespace

std::map<Process, Order> Order::Split() const {
  std::map<Process, Order> parts;
  const auto part = [&](const Process& process) -> Order& {
    return parts.try_emplace(process, Order{.patience = patience}).first->second;
  };
  for (const Choice& choice : choices) part(choice.process).choices.push_back(choice);
  for (const auto& [process, record] : records) part(process).records[process] = record;
  return parts;
}

std::string Order::Format() const {
  std::string text = absl::StrCat("holdfast-order 1\npatience ", FormatDuration(patience), "\n");
  if (!faults.empty()) absl::StrAppend(&text, "seed ", seed, "\n");
  for (const absl::string_view rule : absl::StrSplit(faults, "; ", absl::SkipEmpty()))
    absl::StrAppend(&text, "fault ", rule, "\n");

  std::map<Process, std::string> lines;
  for (const Choice& choice : choices) Append(lines[choice.process], choice);
  for (const auto& [process, record] : records) {
    for (const auto& [stream, matches] : record.matches) Append(lines[process], stream, matches);
    if (record.complete) lines[process] += "finalize\n";
  }
  for (const auto& [process, own] : lines) {
    absl::StrAppend(&text, "\nrank ", process.rank,
                    process.launch > 1 ? absl::StrCat(" launch=", process.launch) : "", "\n", own);
  }
  return text;
}

std::string Describe(const Process& process) {
  return absl::StrCat("rank ", process.rank,
                      process.launch > 1 ? absl::StrCat(" of launch ", process.launch) : "");
}

std::string Describe(const Stream& stream, uint64_t number) {
  if (stream.probes) return Ordinal(number) + " wildcard probe to find a message";
  return absl::StrCat(Ordinal(number), " wildcard receive with ",
                      stream.tag == kAnyTag ? "any tag" : absl::StrCat("tag ", stream.tag));
}

std::string Ordinal(uint64_t number) {
  constexpr std::array kWords{"first", "second",  "third",  "fourth", "fifth",
                              "sixth", "seventh", "eighth", "ninth",  "tenth"};
  constexpr std::array kEndings{"th", "st", "nd", "rd"};
  if (number - 1 < kWords.size()) return kWords[number - 1];
  const bool regular = number % 10 >= kEndings.size() || number / 10 % 10 == 1;
  return absl::StrCat(number, kEndings[regular ? 0 : number % 10]);
}

}  // namespace holdfast::order
