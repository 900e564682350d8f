// Order::Parse().

#include <algorithm>
#include <optional>
#include <span>

#include "absl/functional/function_ref.h"
#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/text.h"
#include "base/words.h"
#include "faults/parser.h"
#include "order/order.h"

namespace holdfast::order {
namespace {

// A record can be very long, so the text is cut into words a line at a time.
constexpr size_t kLongestLine = 1 << 20;
constexpr Duration kLongestTime = std::chrono::hours(24 * 365);

// Takes the words of one statement from the front, and keeps the first mistake.
class Cursor {
 public:
  explicit Cursor(const Statement& statement) : last_(statement.back()), words_(statement) {}

  std::span<const Word> rest() const { return words_; }
  bool more() const { return status_.ok() && !words_.empty(); }
  Status Finish() {
    if (more()) Expected("the end of the line");
    return status_;
  }

  void Expected(const std::string& what) {
    if (!status_.ok()) return;
    status_ = words_.empty() ? last_.Mistake(absl::StrCat("expected ", what, " after this"))
                             : words_.front().Mistake(absl::StrCat("expected ", what, ", not ",
                                                                   Excerpt(words_.front().text)));
  }

  // If `read` accepts the next word, in lower case.
  bool TakeIf(absl::FunctionRef<bool(const std::string&)> read) {
    if (!more() || !read(absl::AsciiStrToLower(words_.front().text))) return false;
    words_ = words_.subspan(1);
    return true;
  }
  bool Take(std::string_view word) {
    return TakeIf([&](const std::string& next) { return next == word; });
  }
  Cursor& After(const char* word) {
    if (!Take(word)) Expected(word);
    return *this;
  }

  template <typename T>
  T Number(T least) {
    T number = least;
    if (!TakeIf([&](const std::string& next) {
          return absl::SimpleAtoi(next, &number) && number >= least;
        }))
      Expected(absl::StrCat("a whole number from ", least));
    return number;
  }
  int32_t Tag() { return After("tag").Take("any") ? kAnyTag : Number<int32_t>(0); }
  Duration Time() {
    Duration time{};
    if (!TakeIf([&](const std::string& next) {
          return (time = ParseDuration(next).value_or(kForever)) <= kLongestTime;
        }))
      Expected("a time with its unit, such as 200ms, of at most a year");
    return time;
  }

 private:
  const Word& last_;
  std::span<const Word> words_;
  Status status_;
};

bool ReadMatch(const std::string& word, bool probe, Match& match) {
  if (!probe && (word == "x" || word == "-")) {
    match.source = word == "x" ? kCancelled : kUnmatched;
    return true;
  }
  std::vector<int32_t> numbers;
  for (const absl::string_view part : absl::StrSplit(word, ':')) {
    if (!absl::SimpleAtoi(part, &numbers.emplace_back()) || numbers.back() < 0) return false;
  }
  if (probe ? numbers.size() < 2 || numbers.size() > 3 : numbers.size() != 1) return false;
  numbers.resize(3);
  match = {numbers[0], numbers[1], static_cast<uint8_t>(numbers[2])};
  return numbers[2] <= UINT8_MAX;
}

class Parser {
 public:
  Status Read(const Statement& statement) {
    Cursor words(statement);
    if (!std::exchange(begun_, true)) {
      if (!words.Take("holdfast-order")) return NotAnOrder();
      if (!words.Take("1")) words.Expected("format version 1 (another needs a newer holdfast)");
    } else if (words.Take("fault")) {
      return ReadFault(words);
    } else if (words.Take("seed")) {
      order_.seed = words.Number<uint64_t>(0);
    } else if (words.Take("patience")) {
      order_.patience = words.Time();
    } else if (words.Take("rank")) {
      process_ = {words.Number<uint32_t>(0), words.Take("launch") ? words.Number<uint32_t>(1) : 1};
    } else if (process_) {
      ReadOfProcess(words, *process_);
    } else {
      words.Expected("seed, fault, patience or rank");
    }
    return words.Finish();
  }

  Result<Order> Finish() {
    if (!begun_) return NotAnOrder();
    order_.faults = FormatFaults(rules_);
    if (const Result<FaultRules> together = ParseFaults(order_.faults); !together.ok())
      return together.status();
    return std::move(order_);
  }

 private:
  static Status NotAnOrder() {
    return Invalid("not an order file: expected it to begin with 'holdfast-order 1'");
  }

  Status ReadFault(Cursor& words) {
    if (!words.more()) {
      words.Expected("a rule");
      return words.Finish();
    }
    const Result<FaultRule> rule = ParseFaultRule(words.rest());
    if (rule.ok()) rules_.push_back(*rule);
    return rule.status();
  }

  void ReadOfProcess(Cursor& words, const Process& process) {
    if (words.Take("late")) {
      ReadChoice(words, {Choice::Kind::kLate, process});
    } else if (words.Take("first")) {
      ReadChoice(words, {Choice::Kind::kFirst, process});
    } else if (words.Take("receives")) {
      ReadMatches(words, {.tag = words.Tag()}, order_.records[process]);
    } else if (words.Take("probes")) {
      ReadMatches(words, {.probes = true}, order_.records[process]);
    } else if (words.Take("finalize")) {
      order_.records[process].complete = true;
    } else {
      words.Expected("late, first, receives, probes, finalize or rank");
    }
  }

  void ReadChoice(Cursor& words, Choice choice) {
    const bool late = choice.kind == Choice::Kind::kLate;
    choice.source = words.After("from").Number<int32_t>(0);
    choice.stream.probes = !late && words.Take("probe");
    if (!choice.stream.probes) words.After(late ? "message" : "receive");
    choice.number = words.Number<uint64_t>(1);
    if (!late && !choice.stream.probes) choice.stream.tag = words.Tag();
    choice.patience = words.After("for").Time();
    order_.choices.push_back(choice);
  }

  static void ReadMatches(Cursor& words, const Stream& stream, Record& record) {
    std::vector<Match>& matches = record.matches[stream];
    words.After("from");
    do {
      if (!words.TakeIf([&](const std::string& word) {
            return ReadMatch(word, stream.probes, matches.emplace_back());
          }))
        words.Expected(stream.probes ? "RANK:TAG" : "a rank, x or -");
    } while (words.more());
  }

  Order order_;
  FaultRules rules_;
  std::optional<Process> process_;
  bool begun_ = false;
};

}  // namespace

Result<Order> Order::Parse(std::string_view text) {
  Parser parser;
  int line = 0;
  while (!text.empty()) {
    const size_t length = std::min(text.find_first_of("\r\n"), text.size());
    ++line;
    if (length > kLongestLine)
      return Invalid(absl::StrCat("line ", line, " is longer than ", kLongestLine, " bytes"));
    for (Statement& statement : SplitStatements(text.substr(0, length))) {
      for (Word& word : statement) word.line = line;
      if (Status status = parser.Read(statement); !status.ok()) return status;
    }
    text.remove_prefix(length);
    text.remove_prefix(text.starts_with("\r\n") ? 2 : std::min<size_t>(text.size(), 1));
  }
  return parser.Finish();
}

}  // namespace holdfast::order
