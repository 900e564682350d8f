// A report in Prometheus's text format.
//
// A counter must never fall, or rate() takes it for a restart. So each is the sum of what endpoints
// have counted themselves, with none of the report's estimates.

#include <array>
#include <map>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "report/report.h"
#include "report/words.h"

namespace holdfast::report {

namespace {

std::string Label(const char* name, const std::string& value) {
  return absl::StrCat(
      name, "=\"", absl::StrReplaceAll(Printable(value), {{"\\", "\\\\"}, {"\"", "\\\""}}), "\"");
}

std::string Labels(const Nic& nic, bool peer = false) {
  return absl::StrCat(Label(peer ? "peer_host" : "host", nic.host), ",",
                      Label(peer ? "peer_interface" : "interface", nic.interface), ",",
                      Label(peer ? "peer_address" : "address", nic.address));
}

class Exposition {
 public:
  // Prometheus keeps the label `job` for itself.
  explicit Exposition(const Job& job)
      : job_(Label("job_id", !job.id().empty() ? job.id()
                                               : job.endpoints().front().run_id.value_or(
                                                     absl::StrCat(job.opened())))) {}

  // The samples that follow are of this metric.
  void Declare(const std::string& name, const char* type, const char* help) {
    name_ = "holdfast_" + name;
    absl::StrAppendFormat(&text_, "# HELP %1$s %3$s.\n# TYPE %1$s %2$s\n", name_, type, help);
  }
  void Add(const std::string& labels, uint64_t value) {
    absl::StrAppend(&text_, name_, "{", labels, labels.empty() ? "" : ",", job_, "} ", value, "\n");
  }
  const std::string& text() const { return text_; }

 private:
  std::string job_;
  std::string name_;
  std::string text_;
};

void AddVerdict(const Report& report, Exposition& out) {
  out.Declare("job_stuck", "gauge", "1 if the job is stuck");
  out.Add("", report.stuck ? 1 : 0);
  out.Declare("job_closed", "gauge", "1 if every endpoint has closed");
  out.Add("", report.job.closed() ? 1 : 0);
  out.Declare("job_written_timestamp_seconds", "gauge", "When its newest file was written");
  out.Add("", report.job.written() / 1000);

  std::map<Part, size_t> places;
  for (const Suspect& suspect : report.suspects) places.emplace(suspect.part, places.size() + 1);
  out.Declare("suspect_switch", "gauge", "The switch's place among the suspects, from 1");
  for (const auto& [part, place] : places) {
    if (part.kind != Part::Kind::kInterface) out.Add(Label("switch", NameOf(part)), place);
  }
  out.Declare("suspect", "gauge",
              "The interface's place among the suspects, from 1; 0 if it is none");
  for (const Nic& nic : report.network.nics) out.Add(Labels(nic), places[PartOf(nic)]);
}

void AddInterfaces(const Network& network, Exposition& out) {
  out.Declare("socket_overflows_total", "counter", "Datagrams that found a socket buffer full");
  for (const Nic& nic : network.nics) out.Add(Labels(nic), nic.overflows);
  out.Declare("checksum_drops_total", "counter", "Datagrams that failed UDP's checksum");
  for (const Nic& nic : network.nics) out.Add(Labels(nic), nic.checksum_drops);
  out.Declare("device_events_total", "counter",
              "The rise in one of the kernel's counts of the interface");
  for (const Nic& nic : network.nics) {
    for (const auto& [name, count] : nic.device)
      out.Add(absl::StrCat(Labels(nic), ",", Label("event", name)), count);
  }
}

struct PathMetric {
  const char* name;
  const char* help;
  uint64_t (*read)(const Path& path);
};

constexpr auto kPathMetrics = std::to_array<PathMetric>({
    {"sent_packets", "Packets sent to the peer", [](const Path& path) { return path.sender.sent; }},
    {"sent_bytes", "Bytes sent to the peer",
     [](const Path& path) { return path.sender.sent_bytes; }},
    {"resent_packets", "Packets that repeated earlier ones",
     [](const Path& path) { return path.sender.resent; }},
    {"arrived_packets", "Packets that reached the peer intact",
     [](const Path& path) { return path.receiver.received - path.guessed_received; }},
    {"missing_packets", "Packets that had not reached it a second after later ones",
     [](const Path& path) {
       return path.receiver.missing + path.receiver.overdue - path.receiver.awaited -
              path.guessed_missing;
     }},
    {"rejected_packets", "Packets that failed the peer's checksum",
     [](const Path& path) { return path.receiver.rejected; }},
    {"outages", "Silences in which a run of packets went missing",
     [](const Path& path) { return path.receiver.outages; }},
    {"downs", "Times that a rail was left", [](const Path& path) { return path.sender.left; }},
});

void AddPaths(const Network& network, Exposition& out) {
  std::vector<std::string> labels;
  for (const Path& path : network.paths)
    labels.push_back(absl::StrCat(Labels(network.nics[path.from]), ",",
                                  Labels(network.nics[path.to], /*peer=*/true)));
  for (const PathMetric& metric : kPathMetrics) {
    out.Declare(absl::StrCat("link_", metric.name, "_total"), "counter", metric.help);
    for (size_t i = 0; i < labels.size(); ++i) out.Add(labels[i], metric.read(network.paths[i]));
  }
}

}  // namespace

std::string AsPrometheus(const Report& report) {
  Exposition out(report.job);
  AddVerdict(report, out);
  AddInterfaces(report.network, out);
  AddPaths(report.network, out);
  return out.text();
}

}  // namespace holdfast::report
