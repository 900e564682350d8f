#include "order/script.h"

#include "absl/strings/str_cat.h"
#include "base/text.h"

namespace holdfast::order {

Script::Script(const Process& process, Order order, Say say)
    : process_(process),
      patience_(order.patience),
      choices_(std::move(order.choices)),
      say_(std::move(say)) {
  if (auto own = order.records.extract(process)) record_ = std::move(own.mapped());
  for (size_t place = 0; place < choices_.size(); ++place) {
    const Choice& choice = choices_[place];
    if (choice.kind == Choice::Kind::kFirst)
      firsts_.try_emplace({choice.stream, choice.number}, place);
  }
}

uint64_t Script::UsedOf(const Stream& stream) const {
  const auto used = used_.find(stream);
  return used == used_.end() ? 0 : used->second;
}

const std::vector<Match>& Script::RecordedOf(const Stream& stream) const {
  static const std::vector<Match> none;
  return record_ && record_->matches.contains(stream) ? record_->matches.at(stream) : none;
}

std::optional<Wish> Script::Peek(const Stream& stream) const {
  const uint64_t used = UsedOf(stream);
  if (const std::vector<Match>& recorded = RecordedOf(stream);
      used < recorded.size() && recorded[used].source != kUnmatched)
    return Wish{stream, used + 1, recorded[used], patience_, std::nullopt, /*recorded=*/true};
  const auto first = firsts_.find({stream, used + 1});
  if (first == firsts_.end()) return std::nullopt;
  const Choice& choice = choices_[first->second];
  return Wish{stream, used + 1, {choice.source}, choice.patience, first->second};
}

void Script::Advance(const Stream& stream) {
  const uint64_t number = ++used_[stream];
  // A process that was cut short leaves a record that ends anywhere.
  if (record_ && record_->complete && number > RecordedOf(stream).size())
    Depart(absl::StrCat("its ", Describe(stream, number), " is not in the record"));
}

void Script::GiveUp(const Wish& wish) {
  Depart(absl::StrCat(
      "its ", Describe(wish.stream, wish.number),
      wish.match.source == kCancelled
          ? " was cancelled in the record, and now has had a message waiting for "
          : absl::StrCat(" matched rank ", wish.match.source,
                         wish.stream.probes ? absl::StrCat(" with tag ", wish.match.tag) : "",
                         " in the record, and now only other messages have come for "),
      FormatDuration(wish.patience)));
}

void Script::Finalize() {
  if (!record_) return;
  for (const auto& [stream, matches] : record_->matches) {
    if (UsedOf(stream) < matches.size())
      return Depart(absl::StrCat("it ends before its ", Describe(stream, UsedOf(stream) + 1)));
  }
}

void Script::Depart(const std::string& how) {
  if (!record_) return;
  say_(absl::StrCat(Describe(process_), " departs from the record: ", how));
  record_.reset();
}

}  // namespace holdfast::order
