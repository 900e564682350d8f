#include "report/topology.h"

#include <optional>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "base/address_text.h"
#include "base/text.h"
#include "report/host_list.h"

namespace holdfast::report {

namespace {

bool IsKey(const Word& word, const char* key) {
  return word.before_equals && absl::EqualsIgnoreCase(word.text, key);
}

}  // namespace

Status Topology::Read(std::string_view text) {
  // Slurm joins a line that ends with a backslash to the next.
  const std::string joined = absl::StrReplaceAll(std::string(text), {{"\\\n", ""}, {"\\\r\n", ""}});
  for (const Statement& words : SplitStatements(joined)) {
    if (Status status = words.front().before_equals && !ParseSubnet(words.front().text)
                            ? ReadSwitch(words)
                            : ReadName(words);
        !status.ok())
      return status;
  }
  return {};
}

// Of Slurm's keys, only these say where a host is.
Status Topology::ReadSwitch(const Statement& words) {
  std::string name;
  std::string list;
  const Word* nodes = nullptr;
  for (size_t at = 0; at + 1 < words.size(); ++at) {
    if (IsKey(words[at], "SwitchName") || IsKey(words[at], "BlockName")) name = words[at + 1].text;
    if (!IsKey(words[at], "Nodes")) continue;
    nodes = &words[at];
    for (size_t next = at + 1; next < words.size() && !words[next].before_equals; ++next)
      absl::StrAppend(&list, list.empty() ? "" : ",", words[next].text);
  }
  if (nodes == nullptr) return {};
  if (name.empty()) return nodes->Mistake("expected SwitchName=NAME beside these nodes");
  const Result<std::vector<std::string>> hosts =
      ExpandHosts(absl::StrReplaceAll(list, {{"\"", ""}}));
  if (!hosts.ok()) return nodes->Mistake(hosts.status().message());
  named_ += hosts->size();
  if (named_ > kMaxNamed)
    return nodes->Mistake(absl::StrCat("a topology may name hosts at most ", kMaxNamed, " times"));
  for (const std::string& host : *hosts) racks_.try_emplace(host, name);
  return {};
}

Status Topology::ReadName(const Statement& words) {
  const std::optional<Subnet> subnet = ParseSubnet(words.front().text);
  if (!subnet)
    return words.front().Mistake("expected an address, a subnet or SwitchName=, not " +
                                 Excerpt(words.front().text));
  if (words.size() == 1) return words.front().Mistake("expected a name after this");
  names_.emplace_back(*subnet, words[1].text);
  return {};
}

std::string Topology::RackOf(const std::string& host) const {
  for (const std::string& name : {host, host.substr(0, host.find('.'))}) {
    if (const auto found = racks_.find(name); found != racks_.end()) return found->second;
  }
  return "";
}

std::string Topology::NameOf(const std::string& address) const {
  const std::optional<Subnet> given = ParseSubnet(address);
  const std::pair<Subnet, std::string>* narrowest = nullptr;
  for (const auto& entry : names_) {
    if (given && entry.first.Contains(given->network) &&
        (narrowest == nullptr || entry.first.bits > narrowest->first.bits))
      narrowest = &entry;
  }
  return narrowest != nullptr ? narrowest->second : "";
}

}  // namespace holdfast::report
