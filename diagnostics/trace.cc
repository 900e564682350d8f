#include "diagnostics/trace.h"

#include <chrono>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/text.h"
#include "diagnostics/files.h"
#include "nlohmann/json.hpp"

namespace holdfast {

void Trace::OnDatagram(const std::string& description, size_t size, const Locator& peer,
                       uint8_t interface, bool outgoing, Time now) {
  Add({now, 2 * interface + (outgoing ? 1 : 2),
       absl::StrCat(description, "; ", size, outgoing ? " bytes to " : " bytes from ",
                    peer.ToString())});
}

void Trace::Add(Entry entry) {
  entries_.push_back(std::move(entry));
  if (entries_.size() <= kMaxEntries) return;
  entries_.pop_front();
  ++dropped_;
}

Status Trace::Write(const std::string& folder) const {
  using Json = nlohmann::json;
  const uint32_t process = self_.rank.value_or(0) + 1;
  // An event at a time, since the whole as one value would take ten times the memory.
  std::string text = absl::StrCat(R"({"metadata":{"holdfast_trace":1,"earlier_events_dropped":)",
                                  dropped_, R"(},"traceEvents":[)");
  const auto add = [&](int track, Json event) {
    event["pid"] = process;
    event["tid"] = track + 1;
    absl::StrAppend(&text, text.back() == '[' ? "\n" : ",\n",
                    event.dump(-1, ' ', false, Json::error_handler_t::replace));
  };
  const auto name = [&](int track, const char* what, const std::string& its_name) {
    add(track, {{"ph", "M"}, {"name", what}, {"args", {{"name", its_name}}}});
  };
  name(0, "process_name", Describe(self_));
  name(0, "thread_name", "log");
  int track = 0;
  for (const std::string& interface : interfaces_) {
    for (const char* direction : {" out", " in"})
      name(++track, "thread_name", interface + direction);
  }
  for (const Entry& entry : entries_) {
    const std::chrono::duration<double, std::micro> time = entry.time.time_since_epoch() + epoch_;
    add(entry.track,
        {{"ph", "i"},
         {"s", "t"},
         {"ts", time.count()},
         {"name",
          entry.track == 0 ? entry.text : entry.text.substr(0, entry.text.find_first_of(" ;"))},
         {"args", {{"detail", entry.text}}}});
  }
  return ReplaceFile(absl::StrFormat("%s/holdfast-%016x.trace", folder, self_.incarnation),
                     text + "\n]}\n");
}

}  // namespace holdfast
