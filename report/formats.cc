// A report as text, as JSON and as metrics.

#include <algorithm>
#include <array>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "nlohmann/json.hpp"
#include "report/report.h"
#include "report/words.h"

namespace holdfast::report {

namespace {

constexpr size_t kMaxLines = 12;  // Of one section, as text.

std::string Label(const char* name, const std::string& value) {
  return absl::StrCat(
      name, "=\"", absl::StrReplaceAll(Printable(value), {{"\\", "\\\\"}, {"\"", "\\\""}}), "\"");
}

std::string Labels(const Nic& nic, bool peer) {
  return absl::StrCat(Label(peer ? "peer_host" : "host", nic.host), ",",
                      Label(peer ? "peer_interface" : "interface", nic.interface), ",",
                      Label(peer ? "peer_address" : "address", nic.address));
}

struct PathMetric {
  const char* name;
  const char* help;
  LinkCounters Path::*end;
  uint64_t LinkCounters::*counter;
};

constexpr auto kPathMetrics = std::to_array<PathMetric>({
    {"sent_packets", "Packets sent to the peer", &Path::sender, &LinkCounters::sent},
    {"sent_bytes", "Bytes sent to the peer", &Path::sender, &LinkCounters::sent_bytes},
    {"resent_packets", "Packets that repeated earlier ones", &Path::sender, &LinkCounters::resent},
    {"arrived_packets", "Packets that reached the peer intact", &Path::receiver,
     &LinkCounters::received},
    {"missing_packets", "Packets that did not", &Path::receiver, &LinkCounters::missing},
    {"rejected_packets", "Packets that failed the peer's checksum", &Path::receiver,
     &LinkCounters::rejected},
    {"outages", "Silences in which a run of packets went missing", &Path::receiver,
     &LinkCounters::outages},
    {"downs", "Times that a rail was left", &Path::sender, &LinkCounters::left},
});

}  // namespace

std::string AsText(const Report& report) {
  std::string text = absl::StrCat(report.job.Title(), "\n\n", report.Verdict(), "\n");
  size_t place = 0;
  for (const Suspect& suspect : report.suspects) {
    absl::StrAppend(&text, "\n", ++place, ". ", report.Headline(suspect), "\n");
    for (const std::string& line : suspect.evidence) absl::StrAppend(&text, "   ", line, "\n");
  }
  for (const auto& [key, heading, lines] : report.sections) {
    if (!lines.empty()) absl::StrAppend(&text, "\n", heading, ":\n");
    for (size_t i = 0; i < std::min(lines.size(), kMaxLines); ++i)
      absl::StrAppend(&text, "   ", lines[i], "\n");
    if (lines.size() > kMaxLines)
      absl::StrAppend(&text, "   And ", lines.size() - kMaxLines, " more, which --json lists.\n");
  }
  return text;
}

std::string AsJson(const Report& report) {
  using Json = nlohmann::ordered_json;
  const auto identify = [&](size_t index) {
    const Nic& nic = report.network.nics[index];
    return Json{{"host", nic.host}, {"interface", nic.interface}, {"address", nic.address}};
  };
  const Job& job = report.job;
  Json json{{"suspects", Json::array()},
            {"verdict", report.Verdict()},
            {"job",
             {{"id", job.endpoints().front().job_id},
              {"endpoints", job.endpoints().size()},
              {"opened", job.opened()},
              {"written", job.written()},
              {"closed", job.closed()},
              {"stuck", report.stuck}}}};
  for (const Suspect& suspect : report.suspects) {
    Json& entry = json["suspects"].emplace_back(identify(suspect.nic));
    entry.update({{"direction", suspect.direction},
                  {"causes", suspect.causes},
                  {"first", suspect.first},
                  {"last", suspect.last},
                  {"evidence", suspect.evidence}});
    if (suspect.or_else) entry["or_else"] = identify(*suspect.or_else);
  }
  if (report.suspect_network) json["suspect_network"] = *report.suspect_network;
  for (const Report::Section& section : report.sections) json[section.key] = section.lines;
  return json.dump(-1, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace) + "\n";
}

std::string AsPrometheus(const Report& report) {
  const Network& network = report.network;
  std::string text;
  const auto declare = [&](const std::string& name, const char* type, const char* help) {
    absl::StrAppendFormat(&text, "# HELP %1$s %3$s.\n# TYPE %1$s %2$s\n", name, type, help);
  };
  const auto gauge = [&](const char* name, const char* help, int64_t value) {
    declare(name, "gauge", help);
    absl::StrAppend(&text, name, " ", value, "\n");
  };
  gauge("holdfast_job_stuck", "1 if the job is stuck", report.stuck ? 1 : 0);
  gauge("holdfast_job_closed", "1 if every endpoint has closed", report.job.closed() ? 1 : 0);
  gauge("holdfast_job_written_timestamp_seconds", "When its newest file was written",
        report.job.written() / 1000);
  std::vector<size_t> places(network.nics.size());
  for (size_t i = report.suspects.size(); i > 0; --i) places[report.suspects[i - 1].nic] = i;
  declare("holdfast_suspect", "gauge",
          "The interface's place among the suspects, from 1; 0 if it is none");
  for (size_t i = 0; i < places.size(); ++i)
    absl::StrAppend(&text, "holdfast_suspect{", Labels(network.nics[i], false), "} ", places[i],
                    "\n");
  declare("holdfast_socket_overflows_total", "counter",
          "Datagrams that found a socket buffer full");
  for (const Nic& nic : network.nics)
    absl::StrAppend(&text, "holdfast_socket_overflows_total{", Labels(nic, false), "} ",
                    nic.overflows, "\n");

  declare("holdfast_device_events_total", "counter",
          "The rise in one of the kernel's counts of the interface");
  for (const Nic& nic : network.nics) {
    for (const auto& [name, count] : nic.device)
      absl::StrAppend(&text, "holdfast_device_events_total{", Labels(nic, false), ",",
                      Label("event", name), "} ", count, "\n");
  }

  std::vector<std::string> labels;
  for (const Path& path : network.paths)
    labels.push_back(absl::StrCat("{", Labels(network.nics[path.from], false), ",",
                                  Labels(network.nics[path.to], true), "} "));
  for (const PathMetric& metric : kPathMetrics) {
    const std::string name = absl::StrCat("holdfast_link_", metric.name, "_total");
    declare(name, "counter", metric.help);
    for (size_t i = 0; i < labels.size(); ++i)
      absl::StrAppend(&text, name, labels[i], network.paths[i].*metric.end.*metric.counter, "\n");
  }
  return text;
}

}  // namespace holdfast::report
