#include "diagnostics/statistics.h"

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/counter_fields.h"
#include "base/text.h"
#include "diagnostics/files.h"
#include "nlohmann/json.hpp"

namespace holdfast {

namespace {

using Json = nlohmann::json;

constexpr int kVersion = 1;
constexpr const char* kVersionKey = "holdfast_statistics";
constexpr size_t kMaxFileSize = 256 << 10;

Json ToJson(const Statistics& statistics) {
  Json json{{kVersionKey, kVersion},
            {"job_key", statistics.job_key},
            {"host", statistics.host},
            {"incarnation", absl::StrFormat("%016x", statistics.incarnation)},
            {"ranks_known", statistics.ranks_known},
            {"closed", statistics.closed},
            {"faults", Json::array()}};
  if (statistics.rank) json["rank"] = *statistics.rank;
  for (const auto& [name, member] : kCounterFields)
    json["counters"][name] = statistics.counters.*member;
  for (const auto& [name, member] : kInjectedFields)
    json["injected"][name] = statistics.counters.injected.*member;
  for (const auto& [text, fired] : statistics.faults)
    json["faults"].push_back({{"rule", text}, {"fired", fired}});
  return json;
}

// A counter that is missing was added after the file was written.
Statistics FromJson(const Json& json) {
  Statistics statistics{.job_key = json.at("job_key"),
                        .host = json.at("host"),
                        .ranks_known = json.at("ranks_known"),
                        .closed = json.at("closed")};
  if (json.contains("rank")) statistics.rank = json.at("rank").get<uint32_t>();
  static_cast<void>(
      absl::SimpleHexAtoi(json.at("incarnation").get<std::string>(), &statistics.incarnation));
  for (const auto& [name, member] : kCounterFields)
    statistics.counters.*member = json.at("counters").value(name, uint64_t{0});
  for (const auto& [name, member] : kInjectedFields)
    statistics.counters.injected.*member = json.at("injected").value(name, uint64_t{0});
  for (const Json& rule : json.at("faults"))
    statistics.faults.push_back({rule.at("rule"), rule.at("fired")});
  return statistics;
}

}  // namespace

Status WriteStatistics(const Statistics& statistics, const std::string& folder) {
  return ReplaceFile(absl::StrFormat("%s/%s%016x%s", folder, kStatisticsPrefix,
                                     statistics.incarnation, kStatisticsExtension),
                     ToJson(statistics).dump(1, ' ', false, Json::error_handler_t::replace) + "\n");
}

Result<Statistics> ReadStatistics(const std::string& path) {
  const Result<std::string> text = ReadFile(path, kMaxFileSize);
  if (!text.ok()) return text.status();
  const auto refusal = [&](const std::string& why) {
    return Status(StatusCode::kInvalidArgument, absl::StrCat(Quoted(path), " ", why));
  };
  try {
    const Json json = Json::parse(*text);
    if (const int version = json.at(kVersionKey); version > kVersion) {
      return refusal(absl::StrCat("has format version ", version, ", and needs a newer holdfast"));
    }
    return FromJson(json);
  } catch (const Json::exception&) {
    return refusal("is not a whole holdfast statistics file");
  }
}

}  // namespace holdfast
