// A report as one page, with no script and nothing to fetch.

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <numeric>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "report/axis.h"
#include "report/report.h"
#include "report/timeline.h"
#include "report/words.h"

namespace holdfast::report {

namespace {

constexpr size_t kMaxMapHosts = 40;
constexpr size_t kMaxEvents = 100;
constexpr size_t kMaxLines = 100;
constexpr std::array kColours{"#555555", "#d55e00", "#0072b2", "#009e73", "#cc79a7"};

constexpr const char* kHead = R"(<!DOCTYPE html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>holdfast report</title>
<style>
body { font: 15px/1.5 system-ui, sans-serif; color: #222; background: #fff; max-width: 60em; margin: 2em auto; padding: 0 1em; overflow-wrap: anywhere }
h1 { font-size: 1.4em; padding: .5em .7em; border-left: 6px solid #009e73; background: #eef8f4 }
h1.bad { border-color: #d55e00; background: #fdf0e8 }
h2 { font-size: 1.1em; margin: 1.6em 0 .4em }
.wide { overflow-x: auto }
table { border-collapse: collapse; font-size: 13px }
th, td { padding: .2em .6em; text-align: left; white-space: nowrap }
#map td { border: 1px solid #ddd; text-align: center }
#map thead th { writing-mode: vertical-rl; transform: rotate(180deg) }
svg { width: 100%; font-size: 12px }
</style>
)";

std::string Escaped(const std::string& text) {
  return absl::StrReplaceAll(
      text, {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"\"", "&quot;"}, {"'", "&#39;"}});
}

std::string List(const std::vector<std::string>& lines) {
  std::string html = "<ul>";
  for (size_t i = 0; i < std::min(lines.size(), kMaxLines); ++i)
    absl::StrAppend(&html, "<li>", Escaped(lines[i]), "</li>");
  if (lines.size() > kMaxLines)
    absl::StrAppend(&html, "<li>And ", lines.size() - kMaxLines, " more.</li>");
  return html + "</ul>\n";
}

struct Cell {
  double packets = 0;
  double missing = 0;
  double worst_rate = 0;  // Of any one path, since a bad rail carries little beside a good one.
};

std::string HeatMap(const Network& network) {
  std::map<std::pair<std::string, std::string>, Cell> cells;
  std::map<std::string, double> trouble;
  for (const Path& path : network.paths) {
    const auto missing = static_cast<double>(path.receiver.missing);
    const double rate = missing / std::max(path.packets(), 1.0);
    Cell& cell = cells[{network.nics[path.from].host, network.nics[path.to].host}];
    cell = {cell.packets + path.packets(), cell.missing + missing, std::max(cell.worst_rate, rate)};
    for (const size_t nic : {path.from, path.to}) trouble[network.nics[nic].host] += rate;
  }
  std::vector<std::string> hosts;
  for (const auto& [host, amount] : trouble) hosts.push_back(host);
  std::stable_sort(hosts.begin(), hosts.end(),
                   [&](const auto& a, const auto& b) { return trouble[a] > trouble[b]; });
  hosts.resize(std::min(hosts.size(), kMaxMapHosts));
  // So that node9 comes before node10.
  std::sort(hosts.begin(), hosts.end(), [](const auto& a, const auto& b) {
    return std::pair(a.size(), a) < std::pair(b.size(), b);
  });

  std::string html = absl::StrCat(
      "<h2>Packets that did not arrive intact</h2>\n<p>From the host of each row to that of each "
      "column, on their worst rail.",
      hosts.size() < trouble.size()
          ? absl::StrCat(" These are the ", hosts.size(), " worst of ", trouble.size(), " hosts.")
          : "",
      R"(</p><div class="wide"><table id="map"><thead><tr><th></th>)");
  for (const std::string& host : hosts)
    absl::StrAppend(&html, "<th>", Escaped(Printable(host)), "</th>");
  html += "</tr></thead>\n";
  for (const std::string& from : hosts) {
    absl::StrAppend(&html, "<tr><th>", Escaped(Printable(from)), "</th>");
    for (const std::string& to : hosts) {
      const Cell& cell = cells[{from, to}];
      // From 0.01% to 10%, by orders of magnitude.
      const double heat = std::clamp(std::log10(cell.worst_rate * 1e4 + 1) / 3, 0.0, 1.0);
      html +=
          cell.packets == 0
              ? "<td></td>"
              : absl::StrFormat(
                    R"html(<td style="background:rgba(230,110,20,%.2f)" title="%.0f of %.0f on all rails">%s</td>)html",
                    heat, cell.missing, cell.packets, Percent(cell.worst_rate, 1));
    }
    html += "</tr>\n";
  }
  return html + "</table></div>\n";
}

struct Series {
  std::string name;
  Timeline timeline;
};

struct Event {
  const Statistics* endpoint;
  const Statistics::Event* event;
};

std::string Chart(const char* heading, const char* unit, const Job& job,
                  const std::vector<Series>& all, std::vector<double> Timeline::*values,
                  const std::vector<Event>& events) {
  constexpr double kLeft = 90;
  constexpr double kWidth = 790;
  constexpr double kBottom = 170;
  constexpr double kHeight = 160;
  const auto span = static_cast<double>(std::max<Milliseconds>(job.written() - job.opened(), 1));
  double top = 0;
  for (const Series& series : all)
    top = std::max(
        top, *std::max_element((series.timeline.*values).begin(), (series.timeline.*values).end()));
  const Axis up = ValueAxis(top, unit);
  top = up.back().value;

  std::string html = absl::StrFormat(
      R"(<h2>%1$s</h2><svg viewBox="0 0 910 195" role="img" aria-label="%1$s">)", heading);
  for (const auto& [value, label] : up) {
    absl::StrAppendFormat(
        &html,
        R"(<path d="M%1$g %2$gh%3$g" stroke="#ddd"/><text x="%4$g" y="%2$g" dy="4" text-anchor="end">%5$s</text>)",
        kLeft, kBottom - kHeight * value / top, kWidth, kLeft - 6, label);
  }
  for (const auto& [value, label] : TimeAxis(span)) {
    absl::StrAppendFormat(
        &html,
        R"(<path d="M%1$g %2$gv5" stroke="#999"/><text x="%1$g" y="188" text-anchor="middle">%3$s</text>)",
        kLeft + kWidth * value / span, kBottom, label);
  }
  for (const auto& [endpoint, event] : events) {
    absl::StrAppendFormat(&html, R"(<path d="M%.1f %gv%g" stroke="%s" stroke-dasharray="2 4"/>)",
                          kLeft + kWidth * static_cast<double>(event->time - job.opened()) / span,
                          kBottom, -kHeight, event->kind == "down" ? "#c00" : "#999");
  }
  for (size_t index = 0; index < all.size(); ++index) {
    absl::StrAppend(&html, R"(<polyline fill="none" stroke-width="2" stroke=")", kColours[index],
                    R"(" points=")");
    double step = 0.5;
    for (const double value : all[index].timeline.*values)
      absl::StrAppendFormat(&html, "%.1f,%.1f ", kLeft + kWidth * step++ / Timeline::kSteps,
                            kBottom - kHeight * value / top);
    html += R"("/>)";
  }
  html += "</svg>\n<p>";
  for (size_t index = 0; index < all.size(); ++index)
    absl::StrAppend(&html, R"(<b style="color:)", kColours[index], R"(">&#9644;</b> into )",
                    Escaped(all[index].name), " &ensp;");
  return html +
         (events.empty() ? "" : "Dotted lines are rail events, red where a rail went down.") +
         "</p>\n";
}

std::string EventTable(const Job& job, const std::vector<Event>& events) {
  if (events.empty()) return "<h2>Rail events</h2><p>None.</p>\n";
  std::string html =
      R"(<h2>Rail events</h2><div class="wide"><table><tr><th>after</th><th>seen by</th><th>interface</th><th>towards</th><th>event</th></tr>)";
  for (const auto& [endpoint, event] : events) {
    html += "<tr>";
    for (const std::string& text :
         {Seconds(static_cast<double>(event->time - job.opened())), NameOf(endpoint->self),
          Printable(endpoint->interfaces[event->interface].name), Printable(event->peer_host),
          event->kind == "mtu" ? absl::StrCat("datagrams of ", event->datagram_size, " bytes")
                               : Printable(event->kind)}) {
      absl::StrAppend(&html, "<td>", Escaped(text), "</td>");
    }
    html += "</tr>\n";
  }
  return html + "</table></div>\n";
}

std::vector<Event> LatestEvents(const Job& job) {
  std::vector<Event> events;
  for (const Statistics& endpoint : job.endpoints()) {
    for (const Statistics::Event& event : endpoint.events) events.push_back({&endpoint, &event});
  }
  std::stable_sort(events.begin(), events.end(),
                   [](const Event& a, const Event& b) { return a.event->time < b.event->time; });
  events.erase(events.begin(),
               events.end() - static_cast<ptrdiff_t>(std::min(events.size(), kMaxEvents)));
  return events;
}

std::vector<Series> ChooseSeries(const Report& report) {
  std::vector<const Nic*> nics;
  for (const Nic& nic : report.network.nics) nics.push_back(&nic);
  std::vector<Series> series{{"all interfaces", Timeline(report.job, nics)}};
  for (const Suspect& suspect : report.suspects) {
    const auto nic = std::ranges::find(report.network.nics, suspect.part, PartOf);
    if (series.size() < kColours.size() && nic != report.network.nics.end())
      series.push_back({NameOf(suspect.part), Timeline(report.job, {&*nic})});
  }
  return series;
}

}  // namespace

std::string AsHtml(const Report& report) {
  std::string html = absl::StrCat(kHead, "<p>", Escaped(report.title), "</p>\n<h1",
                                  report.suspects.empty() && !report.stuck ? "" : R"( class="bad")",
                                  ">", Escaped(report.verdict), "</h1>\n<ol>");
  for (const Suspect& suspect : report.suspects)
    absl::StrAppend(&html, "<li>", Escaped(Headline(suspect)), List(suspect.evidence), "</li>");
  html += "</ol>\n";
  for (const Section& section : report.sections) {
    if (!section.lines.empty())
      absl::StrAppend(&html, "<h2>", section.heading, "</h2>", List(section.lines));
  }
  const std::vector<Series> series = ChooseSeries(report);
  const std::vector<Event> events = LatestEvents(report.job);
  return absl::StrCat(
      html, HeatMap(report.network),
      Chart("Throughput", " MB/s", report.job, series, &Timeline::megabytes_per_second, events),
      Chart("Packets found missing", "%", report.job, series, &Timeline::percent_missing, events),
      EventTable(report.job, events), "</html>\n");
}

}  // namespace holdfast::report
