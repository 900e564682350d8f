#include "diagnostics/statistics.h"

#include <algorithm>
#include <array>
#include <stdexcept>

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
constexpr Milliseconds kLastTime = 253'402'300'800'000;
constexpr std::array kStates{"untried", "in_use", "stalled", "down", "resting"};

// Each record's fields are listed once, in Fields(), for both of these.
class Writer {
 public:
  template <typename Record>
  static Json Write(const Record& record) {
    Writer writer;
    Fields(writer, const_cast<Record&>(record));
    return std::move(writer.json_);
  }

  template <typename T>
  void Value(const char* key, const T& value) {
    json_[key] = value;
  }
  template <typename T>
  void Value(const char* key, const std::optional<T>& value) {
    if (value) json_[key] = *value;
  }
  void Count(const char* key, uint64_t count) {
    if (count != 0) json_[key] = count;
  }
  // It is left out if it is empty, or false.
  template <typename T>
  void Extra(const char* key, const T& value) {
    if (value != T()) Value(key, value);
  }
  template <typename Record>
  void ExtraList(const char* key, const std::vector<Record>& records) {
    if (!records.empty()) Nested(key, records);
  }
  void Moment(const char* key, Milliseconds time) { Count(key, time); }
  // As text, since many readers of JSON keep only 53 bits of a number.
  void Hex(const char* key, uint64_t value) { json_[key] = absl::StrFormat("%016x", value); }
  void State(const char* key, LinkState state) { json_[key] = kStates[static_cast<size_t>(state)]; }
  template <typename Record>
  void Nested(const char* key, const Record& record) {
    json_[key] = Write(record);
  }
  template <typename Record>
  void Nested(const char* key, const std::optional<Record>& record) {
    if (record) Nested(key, *record);
  }
  template <typename Record>
  void Nested(const char* key, const std::vector<Record>& records) {
    Json& list = json_[key] = Json::array();
    for (const Record& record : records) list.push_back(Write(record));
  }

 private:
  Json json_ = Json::object();
};

// It throws what nlohmann::json does, or std::out_of_range. A count or a time that is absent is 0.
class Reader {
 public:
  template <typename Record>
  static void Read(const Json& json, Record& record) {
    Reader reader(json);
    Fields(reader, record);
  }

  template <typename T>
  void Value(const char* key, T& value) const {
    json_.at(key).get_to(value);
  }
  template <typename T>
  void Value(const char* key, std::optional<T>& value) const {
    if (json_.contains(key)) Value(key, value.emplace());
  }
  void Count(const char* key, uint64_t& count) const {
    const auto found = json_.find(key);
    if (found == json_.end()) return;
    Require(found->is_number_unsigned());
    found->get_to(count);
  }
  template <typename T>
  void Extra(const char* key, T& value) const {
    if (json_.contains(key)) Value(key, value);
  }
  template <typename Record>
  void ExtraList(const char* key, std::vector<Record>& records) const {
    if (json_.contains(key)) Nested(key, records);
  }
  void Moment(const char* key, Milliseconds& time) const {
    uint64_t count = 0;
    Count(key, count);
    Require(count < kLastTime);
    time = static_cast<Milliseconds>(count);
  }
  void Hex(const char* key, uint64_t& value) const {
    Require(absl::SimpleHexAtoi(json_.at(key).get<std::string>(), &value));
  }
  void State(const char* key, LinkState& state) const {
    const auto* found = std::find(kStates.begin(), kStates.end(), json_.at(key).get<std::string>());
    Require(found != kStates.end());
    state = static_cast<LinkState>(found - kStates.begin());
  }
  template <typename Record>
  void Nested(const char* key, Record& record) const {
    Read(json_.at(key), record);
  }
  template <typename Record>
  void Nested(const char* key, std::optional<Record>& record) const {
    if (json_.contains(key)) Nested(key, record.emplace(Record()));
  }
  template <typename Record>
  void Nested(const char* key, std::vector<Record>& records) const {
    Require(json_.at(key).is_array());
    for (const Json& item : json_.at(key)) Read(item, records.emplace_back());
  }

  static void Require(bool holds) {
    if (!holds) throw std::out_of_range("a value");
  }

 private:
  explicit Reader(const Json& json) : json_(json) { Require(json.is_object()); }

  const Json& json_;
};

// Found through their first argument, so the order here does not matter.

void Fields(auto& io, Counters& counters) {
  for (const auto& [name, member] : kCounterFields) io.Count(name, counters.*member);
}

void Fields(auto& io, Counters::Injected& injected) {
  for (const auto& [name, member] : kInjectedFields) io.Count(name, injected.*member);
}

void Fields(auto& io, LinkCounters& counters) {
  for (const auto& [name, member] : kLinkFields) io.Count(name, counters.*member);
}

void Fields(auto& io, Statistics::Rule& rule) {
  io.Value("rule", rule.text);
  io.Value("fired", rule.fired);
  io.Count("met", rule.met);
}

void Fields(auto& io, Statistics::Identity& identity) {
  io.Hex("incarnation", identity.incarnation);
  io.Value("host", identity.host);
  io.Value("rank", identity.rank);
}

void Fields(auto& io, Statistics::Sample& sample) {
  io.Moment("time", sample.time);
  io.Count("received", sample.received);
  io.Count("received_bytes", sample.received_bytes);
  io.Count("missing", sample.missing);
}

void Fields(auto& io, Statistics::Interface& interface) {
  io.Value("name", interface.name);
  io.Value("address", interface.address);
  io.Count("overflows", interface.overflows);
  io.Count("injected_in", interface.injected_in);
  io.Count("injected_out", interface.injected_out);
  io.Count("refusals", interface.refusals);
  io.Count("checksum_drops", interface.checksum_drops);
  io.Extra("subnet", interface.subnet);
  io.Value("device", interface.device);
  io.Nested("history", interface.history);
}

void Fields(auto& io, PathSamples& path) {
  io.Value("outlet", path.outlet);
  io.Count("sampled", path.sampled);
  io.Count("gaps", path.gaps);
  io.Extra("hops", path.hops);
  io.Count("traced_sampled", path.traced_sampled);
  io.Count("traced_gaps", path.traced_gaps);
}

void Fields(auto& io, Statistics::Link& link) {
  io.Nested("peer", link.peer);
  io.Value("interface", link.interface);
  io.Value("peer_interface", link.peer_interface);
  io.Value("peer_address", link.peer_address);
  io.State("state", link.state);
  io.Value("round_trip_us", link.round_trip_us);
  io.Value("datagram_size", link.datagram_size);
  io.Moment("first_heard", link.first_heard);
  io.Moment("stalled_since", link.stalled_since);
  io.Moment("first_trouble", link.first_trouble);
  io.Moment("last_trouble", link.last_trouble);
  io.Nested("counters", link.counters);
  io.Extra("routed", link.routed);
  io.ExtraList("samples", link.samples);
}

void Fields(auto& io, Statistics::Event& event) {
  io.Moment("time", event.time);
  io.Value("kind", event.kind);
  io.Value("interface", event.interface);
  io.Value("peer_host", event.peer_host);
  io.Value("datagram_size", event.datagram_size);
}

void Fields(auto& io, Statistics::Pending& pending) {
  io.Value("kind", pending.kind);
  io.Nested("peer", pending.peer);
  io.Value("context", pending.context);
  io.Hex("tag", pending.tag);
  io.Count("size", pending.size);
  io.Moment("since", pending.since);
  io.Moment("silent_ms", pending.silent_ms);
  io.Value("held_back_by", pending.held_back_by);
}

void Fields(auto& io, Statistics& statistics) {
  Fields(io, statistics.self);
  io.Value("job_key", statistics.job_key);
  io.Value("job_id", statistics.job_id);
  io.Extra("batch_id", statistics.batch_id);
  io.Value("run_id", statistics.run_id);
  io.Value("purpose", statistics.purpose);
  io.Value("has_secret", statistics.has_secret);
  io.Value("encrypts", statistics.encrypts);
  io.Value("ranks_known", statistics.ranks_known);
  io.Moment("opened", statistics.opened);
  io.Moment("written", statistics.written);
  io.Moment("last_progress", statistics.last_progress);
  io.Moment("save_interval_ms", statistics.save_interval_ms);
  io.Value("closed", statistics.closed);
  io.Value("unattended", statistics.unattended);
  io.Nested("counters", statistics.counters);
  io.Nested("injected", statistics.counters.injected);
  io.Nested("faults", statistics.faults);
  io.Nested("interfaces", statistics.interfaces);
  io.Nested("links", statistics.links);
  io.Nested("events", statistics.events);
  io.Nested("pending", statistics.pending);
}

// A tree of JSON takes many times the memory of its text. So each link is read and let go as soon
// as it is complete, and the rest is limited.
class Parser {
 public:
  // It throws std::length_error past the limit.
  Json Parse(const std::string& text) {
    return Json::parse(
        text, [this](int depth, Event event, const Json& value) { return On(depth, event, value); },
        /*allow_exceptions=*/false);
  }

  std::vector<Statistics::Link> links;
  bool damaged = false;

 private:
  using Event = Json::parse_event_t;
  static constexpr int kMaxDepth = 32;

  bool On(int depth, Event event, const Json& value) {
    if (++values_ > kMaxStatisticsValues || depth > kMaxDepth) throw std::length_error("values");
    if (event == Event::key && depth == 1) in_links_ = value == "links";
    if (!in_links_ || depth != 2) return true;
    if (event == Event::object_start) values_before_link_ = values_ - 1;
    if (event != Event::object_end) return true;
    // A newer version's links may be anything, and its number may come after them. Those that
    // follow one that cannot be read count towards the limit.
    if (damaged) return false;
    try {
      Reader::Read(value, links.emplace_back());
    } catch (const std::out_of_range&) {
      damaged = true;
    } catch (const Json::exception&) {
      damaged = true;
    }
    values_ = values_before_link_;
    return false;
  }

  size_t values_ = 0;
  size_t values_before_link_ = 0;
  bool in_links_ = false;
};

}  // namespace

std::string StatisticsText(const Statistics& statistics) {
  Json json = Writer::Write(statistics);
  json[kVersionKey] = kVersion;
  return json.dump(-1, ' ', false, Json::error_handler_t::replace) + "\n";
}

std::string StatisticsPath(const std::string& folder, uint64_t incarnation) {
  return absl::StrFormat("%s/%s%016x%s", folder, kStatisticsPrefix, incarnation,
                         kStatisticsExtension);
}

Status WriteStatistics(const Statistics& statistics, const std::string& folder) {
  return ReplaceFile(StatisticsPath(folder, statistics.self.incarnation),
                     StatisticsText(statistics));
}

Result<Statistics> ReadStatistics(const std::string& path) {
  const Result<std::string> text = ReadFile(path, kMaxStatisticsSize);
  if (!text.ok()) return text.status();
  const auto refusal = [&](const std::string& why) {
    return Invalid(absl::StrCat(Quoted(path), " ", why));
  };
  Parser parser;
  Json json;
  try {
    json = parser.Parse(*text);
  } catch (const std::length_error&) {
    return refusal(absl::StrCat("is past the limit of a statistics file: more than ",
                                kMaxStatisticsValues,
                                " values beside its sound links, or values nested too deeply"));
  }
  if (json.is_discarded()) return refusal("is cut off, or is not JSON");
  if (!json.contains(kVersionKey)) return refusal("is not a holdfast statistics file");
  try {
    if (const uint64_t version = json.at(kVersionKey); version > kVersion) {
      return refusal(absl::StrCat("has format version ", version,
                                  ", and needs a newer holdfast than this one, which reads ",
                                  kVersion));
    }
    Statistics statistics;
    Reader::Require(!parser.damaged);
    Reader::Read(json, statistics);
    statistics.links = std::move(parser.links);
    for (const Statistics::Link& link : statistics.links)
      Reader::Require(link.interface < statistics.interfaces.size());
    for (const Statistics::Event& event : statistics.events)
      Reader::Require(event.interface < statistics.interfaces.size());
    return statistics;
  } catch (const std::exception&) {
    return refusal("is damaged: a field is missing, or has an impossible value");
  }
}

}  // namespace holdfast
