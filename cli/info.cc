// `holdfast info`.

#include <filesystem>
#include <fstream>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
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

void AddInterface(const Transport::Properties& interface, bool udp, Finding& finding) {
  const std::string name = absl::CHexEscape(interface.name);
  const std::string locator = interface.locator.ToString();
  finding.facts.push_back(absl::StrCat(name, ": ", locator.substr(0, locator.rfind(':')),
                                       ", datagrams of up to ", interface.max_datagram, " bytes"));
  if (!udp) return;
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

// It opens the transports that an endpoint would, and sends nothing.
Finding ExamineTransports(const EndpointOptions& options) {
  const bool udp = options.transport == TransportKind::kUdp;
  Finding finding{{udp ? "transport: udp"
                       : "transport: libfabric:" + absl::CHexEscape(options.libfabric_provider)}};
  const Result<std::unique_ptr<Platform>> platform = OpenSystemPlatform();
  const Result<Transports> transports =
      platform.ok() ? (*platform)->OpenTransports(options) : platform.status();
  if (!transports.ok())
    return {finding.facts, {"No endpoint can open: " + transports.status().message() + "."}, true};
  bool reaches_others = false;
  bool shares_memory = false;
  for (const std::shared_ptr<Transport>& transport : *transports) {
    const Transport::Properties interface = transport->properties();
    if (IsLocal(interface.locator)) {
      shares_memory = !interface.descriptors.empty();
    } else {
      AddInterface(interface, udp, finding);
      reaches_others = reaches_others || interface.name != "lo";
    }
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
