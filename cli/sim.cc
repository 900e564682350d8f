// `holdfast sim`.

#include <algorithm>
#include <deque>
#include <thread>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/counter_fields.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/environment.h"
#include "cli/output.h"
#include "cli/progress_bar.h"
#include "diagnostics/files.h"
#include "faults/parser.h"
#include "sim/campaign/generate.h"
#include "sim/campaign/shrink.h"
#include "sim/campaign/trial.h"

namespace holdfast::cli {

namespace {

using Clock = std::chrono::steady_clock;
using sim::Scenario;

// A failure that takes long to show would take very long to shrink.
constexpr Duration kShrinkTime = std::chrono::minutes(2);

struct Campaign {
  uint64_t runs = 0;
  sim::Totals totals;
  sim::Outcome last;  // The failure, if there is one.
};

void Say(const std::string& line) { absl::FPrintF(stderr, "holdfast sim: %s\n", line); }

Result<Scenario> Load(const std::string& path) {
  const Result<std::string> text = ReadFile(path, Scenario::kMaxFileSize);
  if (!text.ok()) return Invalid(text.status().message());
  Result<Scenario> scenario = Scenario::Parse(*text);
  if (scenario.ok()) return scenario;
  return Invalid(Quoted(path) + ": " + scenario.status().message());
}

// Results are taken in order, so the totals and the first failure do not depend on `jobs`.
Result<Campaign> RunAll(const std::function<Scenario(uint64_t)>& nth, uint64_t runs, uint64_t jobs,
                        const std::string& trace_folder) {
  Campaign campaign;
  ProgressBar bar(runs);
  std::deque<sim::Trial> running;
  for (uint64_t started = 0; campaign.runs < runs && !campaign.last.breach; running.pop_front()) {
    for (; started < runs && running.size() < jobs; ++started) {
      Result<sim::Trial> trial = sim::Trial::Start([&] {
        return sim::Play(nth(started),
                         [&](sim::World& world) { world.SetTraceFolder(trace_folder); });
      });
      if (!trial.ok()) return trial.status();
      running.push_back(*std::move(trial));
    }
    campaign.last = running.front().Wait();
    campaign.totals.Add(campaign.last.totals);
    bar.Show(++campaign.runs);
  }
  return campaign;
}

Status CheckSavesOverNoInput(const Arguments& arguments) {
  std::vector<std::string> inputs = arguments.operands;
  inputs.push_back(arguments.faults_file);
  for (const std::string& input : inputs) {
    if (IsSameFile(arguments.save, input))
      return Invalid("--save would overwrite the input " + Quoted(input));
  }
  return {};
}

// Returns the file's name, which is a new one unless the user has chosen it.
Result<std::string> Save(const std::string& text, const std::string& chosen, uint64_t seed) {
  if (chosen.empty()) return WriteNewFile(absl::StrCat("holdfast-", seed), "scenario", text);
  if (Status written = WriteUserFile(chosen, text); !written.ok()) return written;
  return chosen;
}

Status ShrinkAndSave(const Scenario& scenario, sim::Breach breach, const std::string& chosen) {
  Say(absl::StrFormat("shrinking its %d steps and %d faults", scenario.steps.size(),
                      scenario.faults.size()));
  const Time give_up = Clock::now() + kShrinkTime;
  const Scenario small = sim::Shrink(scenario, [&](const Scenario& candidate) {
    if (Clock::now() > give_up) return false;
    Result<sim::Trial> trial = sim::Trial::Start([&] { return sim::Play(candidate); });
    const std::optional<sim::Breach> found = trial.ok() ? trial->Wait().breach : std::nullopt;
    if (!found || found->promise != breach.promise) return false;
    breach = *found;
    return true;
  });
  const std::string text =
      absl::StrCat("# ", breach.promise, ": ", absl::CEscape(breach.detail.substr(0, 300)), "\n",
                   small.Format());
  const Result<std::string> path = Save(text, chosen, scenario.setup.seed);
  if (!path.ok()) return path.status();
  Say(absl::StrFormat("shrunk to %d steps and %d faults. To replay it:\n  holdfast sim %s",
                      small.steps.size(), small.faults.size(),
                      ShellWord(path->starts_with('-') ? "./" + *path : *path)));
  return {};
}

std::string Summary(const Campaign& campaign, uint64_t first_seed, bool json) {
  const sim::Totals& totals = campaign.totals;
  const Counters& counters = totals.counters;
  const double seconds = std::chrono::duration<double>(totals.simulated).count();
  const std::optional<sim::Breach>& breach = campaign.last.breach;
  if (!json) {
    return absl::StrFormat(
        "runs:      %d passed, %d failed, in %.0f s of simulated time\n"
        "delivered: %d messages, in %d datagrams\n"
        "injected:  %s\n"
        "repaired:  %d resent, %d rejected, %d duplicates\n"
        "digest:    %016x\n",
        campaign.runs - (breach ? 1 : 0), breach ? 1 : 0, seconds, totals.delivered, counters.sent,
        Describe(counters.injected), counters.resent, counters.rejected, counters.duplicates,
        totals.digest);
  }
  return absl::StrFormat(
      R"({"seed": %d, "runs": %d, "failed": %d, "simulated_seconds": %.3f, "delivered": %d, "datagrams": %d, )"
      R"("injected": %d, "resent": %d, "rejected": %d, "duplicates": %d, "digest": "%016x"%s})"
      "\n",
      first_seed, campaign.runs, breach ? 1 : 0, seconds, totals.delivered, counters.sent,
      Total(counters.injected), counters.resent, counters.rejected, counters.duplicates,
      totals.digest,
      breach ? absl::StrFormat(R"(, "failed_seed": %d, "promise": "%s")",
                               first_seed + campaign.runs - 1, breach->promise)
             : "");
}

}  // namespace

Status Sim(const Arguments& arguments) {
  if (Status safe = CheckSavesOverNoInput(arguments); !safe.ok()) return safe;
  std::optional<Scenario> given;
  if (!arguments.operands.empty()) {
    Result<Scenario> loaded = Load(arguments.operands.front());
    if (!loaded.ok()) return loaded.status();
    given = *std::move(loaded);
  }
  const uint64_t first_seed = arguments.seed.value_or(given ? given->setup.seed : 1);
  const FaultRules added = *ParseFaults(arguments.endpoint.faults);
  const auto nth = [&](uint64_t run) {
    Scenario scenario = given ? *given : sim::Generate(first_seed + run);
    scenario.setup.seed = first_seed + run;
    scenario.faults.insert(scenario.faults.end(), added.begin(), added.end());
    return scenario;
  };

  Scenario largest = given.value_or(Scenario{.faults = FaultRules(sim::kMaxGeneratedRules)});
  largest.faults.insert(largest.faults.end(), added.begin(), added.end());
  if (Status size = largest.CheckSize(); !size.ok()) return size;
  if (arguments.print) return Print(nth(0).Format());

  if (const std::string& folder = arguments.endpoint.trace_dir; !folder.empty()) {
    if (arguments.runs.value_or(1) > 1) return Invalid("--trace-dir is for one run");
    if (const Result<std::string> made = UseFolder(folder); !made.ok()) return made.status();
  }

  // With some to spare, a long run leaves no core idle behind it.
  const uint64_t jobs =
      arguments.jobs != 0 ? arguments.jobs : 4 * std::max(std::thread::hardware_concurrency(), 1U);
  const Result<Campaign> campaign =
      RunAll(nth, arguments.runs.value_or(1), jobs, arguments.endpoint.trace_dir);
  if (!campaign.ok()) return campaign.status();
  if (given && arguments.runs.value_or(1) == 1) {
    for (const std::string& line : campaign->last.log) {
      if (!line.ends_with("never fired")) Say(line);  // That is judged below, for all hosts.
    }
  }
  if (Status printed = Print(Summary(*campaign, first_seed, arguments.json)); !printed.ok())
    return printed;
  const std::optional<sim::Breach>& breach = campaign->last.breach;
  const FaultRules typed = given ? largest.faults : added;
  for (size_t place = 0; place < typed.size() && !breach; ++place) {
    if (!campaign->totals.fired[typed.size() - 1 - place])
      Say("the rule " + Quoted(typed[place].text) + " never fired");
  }
  if (!breach) return {};
  if (Scenario{.faults = typed}.has_lasting_faults() &&
      (breach->promise == "progress" || breach->promise == "false alarm")) {
    Say("a rule without for=TIME lasts for ever; if it leaves no path, the failure below is to be "
        "expected");
  }

  const Scenario failed = nth(campaign->runs - 1);
  const std::string verdict =
      absl::StrCat("seed ", failed.setup.seed, " FAILED: ", breach->promise, ": ", breach->detail);
  if (given && arguments.runs.value_or(1) == 1 && arguments.save.empty())
    return {StatusCode::kSystem, verdict};
  Say(verdict);
  const Status saved = ShrinkAndSave(failed, *breach, arguments.save);
  return saved.ok() ? Status(StatusCode::kSystem, "a promise was broken") : saved;
}

}  // namespace holdfast::cli
