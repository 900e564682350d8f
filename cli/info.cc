// `holdfast info`.

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <set>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "base/address_text.h"
#include "base/subnet.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/environment.h"
#include "cli/finding.h"
#include "cli/output.h"
#include "holdfast/version.h"
#include "runtime/platform.h"
#include "runtime/setting_values.h"
#include "transports/offloads.h"
#include "transports/udp_socket.h"

namespace holdfast::cli {

namespace {

const char* YesOrNo(std::optional<bool> yes) {
  if (!yes) return "unknown";
  return *yes ? "yes" : "no";
}

std::string NameAndAddress(const std::string& name, const Locator& locator) {
  return absl::StrCat(absl::CHexEscape(name), ": ", WithoutPort(locator.ToString()));
}

void AddOffloads(const Transport::Properties& interface, Finding& finding) {
  const std::string name = absl::CHexEscape(interface.name);
  const Offloads offloads = OffloadsOf(interface.name);
  const std::optional<bool> sends = offloads.kernel_sends ? offloads.device_checksums : false;
  const std::optional<bool> receives = offloads.kernel_receives ? offloads.device_merges : false;
  absl::StrAppend(&finding.facts.back(), "; send offload ", YesOrNo(sends), ", receive offload ",
                  YesOrNo(receives));
  if (!offloads.kernel_sends || !offloads.kernel_receives) {
    finding.advice.push_back("This kernel cannot batch UDP on " + name +
                             ", which costs bandwidth. Linux 5.0 and later can.");
  } else if (sends == false || receives == false) {
    finding.advice.push_back(
        absl::StrCat("An offload is off, which costs bandwidth. As root: ethtool -K ",
                     ShellWord(name), " tx on gro on"));
  }
}

// Says why the interface has its place, and whether peers know of it before the first contact.
void AddChoice(const OwnInterface& interface, const BindingPlan& plan, const Address& published,
               Finding& finding) {
  const auto binding = std::ranges::find_if(plan.bindings, [&](const Binding& one) {
    return one.name == interface.name &&
           SameHostAddress(interface.locator, one.address.ToLocator());
  });
  finding.facts.push_back(absl::StrCat(
      "  ", binding != plan.bindings.end() ? binding->reason : "it is a device of the provider's",
      std::ranges::count(published.locators, interface.locator) > 0
          ? "; published"
          : "; peers learn it at first contact"));
  if (!interface.advice.empty() &&
      std::ranges::none_of(finding.advice, [](const std::string& line) {
        return line.find("rp_filter") != std::string::npos;
      }))
    finding.advice.push_back(interface.advice);
}

// It opens the transports that an endpoint would, and sends nothing.
Finding ExamineTransports(const EndpointOptions& options) {
  const bool udp = options.transport == TransportKind::kUdp;
  Finding finding{{udp ? "transport: udp"
                       : "transport: libfabric:" + absl::CHexEscape(options.libfabric_provider)}};
  const Result<std::unique_ptr<Platform>> platform = OpenSystemPlatform();
  const Result<std::shared_ptr<InterfaceSet>> opened =
      platform.ok() ? (*platform)->OpenInterfaces(options) : platform.status();
  if (!opened.ok())
    return {finding.facts, {"No endpoint can open: " + opened.status().message() + "."}, true};
  const InterfaceSet& interfaces = **opened;
  Address whole{.rank = options.rank.value_or(0)};
  for (const OwnInterface& interface : interfaces.described())
    whole.locators.push_back(interface.locator);
  const Address published = *Address::FromBytes(whole.ToBytes());

  bool reaches_others = false;
  bool shares_memory = false;
  std::set<std::string> examined;
  for (const OwnInterface& interface : interfaces.described()) {
    if (IsLocal(interface.locator)) {
      shares_memory = !interface.descriptors.empty();
      continue;
    }
    finding.facts.push_back(absl::StrCat(NameAndAddress(interface.name, interface.locator),
                                         ", datagrams of up to ", interface.max_datagram,
                                         " bytes"));
    if (udp && examined.insert(interface.name).second) AddOffloads(interface, finding);
    AddChoice(interface, interfaces.first_plan(), published, finding);
    reaches_others = reaches_others || RealmOf(interface.locator) != Realm::kLoopback;
  }
  for (const auto& [one, reason] : interfaces.first_plan().omitted) {
    finding.facts.push_back(absl::StrCat(
        "not used: ", NameAndAddress(one.name, one.address.ToLocator()), ": ", reason));
  }
  finding.facts.push_back(absl::StrCat("shared memory within this host: ", YesOrNo(shares_memory)));
  if (!reaches_others)
    finding.advice.emplace_back(
        "Only loopback would be used, so no other host can be reached. See FI_HOLDFAST_IFACE.");
  return finding;
}

Finding ExamineSocketBuffers() {
  Finding finding;
  for (const std::string limit : {"rmem_max", "wmem_max"}) {
    uint64_t bytes = 0;
    const bool known = static_cast<bool>(std::ifstream("/proc/sys/net/core/" + limit) >> bytes);
    finding.facts.push_back(absl::StrCat("net.core.", limit, ": ",
                                         known ? absl::StrCat(bytes) : "not visible here",
                                         "; holdfast asks for ", UdpSocket::kBufferSize));
    if (known && bytes < UdpSocket::kBufferSize && limit == "rmem_max")
      finding.advice.push_back(
          absl::StrCat("Receive buffers are small, so many senders to one rank lose packets. As "
                       "root: sysctl -w net.core.rmem_max=",
                       UdpSocket::kBufferSize));
  }
  return finding;
}

Finding ExamineSettings(const EndpointOptions& options) {
  Finding finding;
  for (const Setting& setting : Settings()) {
    const std::string value = Inherited(VariableOf(setting).c_str());
    finding.facts.push_back(
        absl::StrCat(VariableOf(setting), ": ",
                     value.empty() ? absl::StrCat(setting.fallback, " (default)") : Quoted(value)));
  }
  for (const std::string& folder : {options.stats_dir, options.trace_dir}) {
    if (std::error_code ignored; !folder.empty() && !std::filesystem::is_directory(folder, ignored))
      finding.advice.push_back(Quoted(folder) +
                               " is no folder. Only `holdfast run` would make it.");
  }
  if (!options.faults.empty())
    finding.advice.emplace_back(
        "Faults will be injected. Unset FI_HOLDFAST_FAULTS for a real job.");
  if (!options.trace_dir.empty())
    finding.advice.emplace_back(
        "Tracing slows a job down. Unset FI_HOLDFAST_TRACE_DIR for a real job.");
  return finding;
}

}  // namespace

Status Info(const Arguments& /*arguments*/) {
  const Result<EndpointOptions> options = OptionsFromEnvironment();
  if (!options.ok()) return options.status();
  std::string text = "holdfast " HOLDFAST_VERSION "\n";
  std::string advice;
  const auto add = [&](const char* heading, const Finding& finding) {
    absl::StrAppend(&text, "\n", heading, ":\n");
    for (const std::string& line : finding.facts) absl::StrAppend(&text, "  ", line, "\n");
    for (const std::string& line : finding.advice) absl::StrAppend(&advice, "  ", line, "\n");
  };
  // First, since libfabric reads its variables once, and a transport may use it.
  const Finding mpi = ExamineMpi();
  const Finding network = ExamineTransports(*options);
  add("Network", network);
  add("Socket buffers", ExamineSocketBuffers());
  add("Settings", ExamineSettings(*options));
  add("MPI", mpi);
  absl::StrAppend(&text, "\n", advice.empty() ? "Nothing needs changing.\n" : "To change:\n",
                  advice);
  if (Status printed = Print(text); !printed.ok()) return printed;
  return network.fatal ? Status(StatusCode::kSystem, "no endpoint can open") : Status();
}

}  // namespace holdfast::cli
