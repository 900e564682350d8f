#include "cli/check_agent.h"

#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <iostream>
#include <iterator>
#include <utility>

#include "absl/strings/str_cat.h"
#include "check/prober.h"
#include "cli/output.h"
#include "diagnostics/device.h"
#include "holdfast/settings.h"
#include "runtime/platform.h"
#include "transports/interface_set.h"
#include "transports/ip.h"

namespace holdfast::cli {

namespace {

using Json = nlohmann::json;

class Agent {
 public:
  explicit Agent(Platform& platform) : platform_(platform), id_(absl::StrCat(platform.Seed())) {}

  Status Serve() {
    // What a login script has printed may lack its line break.
    if (Status said = Print("\n"); !said.ok()) return said;
    if (const Status opened = Open(); !opened.ok())
      return Say({{"error", opened.message()}, {"host", platform_.HostName()}});
    if (Status said = Say({{"ready", platform_.HostName()}, {"ports", names_.size()}}); !said.ok())
      return said;
    std::vector<check::Flow> flows;
    for (std::string line; std::getline(std::cin, line);) {
      const Json order = Json::parse(line);
      if (order.contains("go")) return Probe(flows, order.at("go"));
      if (order.at("agent") != id_) continue;
      const check::Flow& flow = flows.emplace_back(order.at("flow"));
      if (flow.port >= transports_.size() || flow.datagram > UINT16_MAX)
        return Invalid("no such flow can be tried");
    }
    return {};
  }

 private:
  Status Say(Json message) const {
    message["agent"] = id_;
    return Print(message.dump(-1, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace) +
                 "\n");
  }

  // It takes the first address of each interface that a job would expect to work.
  Status Open() {
    Result<EndpointOptions> options = OptionsFromEnvironment();
    if (!options.ok()) return options.status();
    options->transport = TransportKind::kUdp;
    options->shared_memory = false;
    const Result<std::shared_ptr<InterfaceSet>> opened = platform_.OpenInterfaces(*options);
    if (!opened.ok()) return opened.status();
    interfaces_ = *opened;
    for (size_t place = 0; place < interfaces_->size(); ++place) {
      const OwnInterface& own = interfaces_->described()[place];
      const auto is_likely = [&](const Binding& one) {
        return one.name == own.name && one.likely && one.running;
      };
      if (RealmOf(own.locator) == Realm::kLinkLocal || std::ranges::count(names_, own.name) > 0 ||
          std::ranges::none_of(interfaces_->first_plan().bindings, is_likely))
        continue;
      names_.push_back(own.name);
      transports_.push_back(interfaces_->transport(place));
      check::Port port{
          platform_.HostName(), own.name, own.locator.ToString(),
          SubnetText(own.locator, own.prefix_bits),
          own.usual_datagram < EthernetDatagram(own.locator.kind() == Locator::Kind::kIpv6)
              ? own.usual_datagram
              : own.max_datagram};
      std::ifstream("/sys/class/net/" + own.name + "/speed") >> port.megabits;
      port.megabits = std::max<int64_t>(port.megabits, 0);
      if (Status said = Say({{"port", port}}); !said.ok()) return said;
    }
    return {};
  }

  Status Probe(const std::vector<check::Flow>& flows, uint64_t token) {
    HostCounts counts(names_);
    check::Prober prober(transports_, flows, token, platform_.Now());
    bool said_sent = false;
    bool heard_stop = false;
    for (Time next; (next = prober.Poll(platform_.Now())) != kNever;) {
      if (prober.has_sent_all() && !std::exchange(said_sent, true)) {
        if (Status said = Say({{"sent", true}}); !said.ok()) return said;
      }
      // Only one more line can come. The end of the input means the same.
      if (pollfd input{STDIN_FILENO, POLLIN}; said_sent && !heard_stop && poll(&input, 1, 0) > 0) {
        heard_stop = true;
        prober.OnAllHaveSent(platform_.Now());
        continue;
      }
      std::vector<int> descriptors;
      if (said_sent && !heard_stop) descriptors.push_back(STDIN_FILENO);
      for (const auto& transport : transports_) {
        next = std::min(next, transport->Deadline(platform_.Now()));
        std::ranges::copy(transport->properties().descriptors, std::back_inserter(descriptors));
      }
      platform_.Sleep(descriptors, next);
    }
    std::vector<Statistics::Interface> drops;
    for (size_t port = 0; port < names_.size(); ++port)
      drops.push_back({{names_[port], transports_[port]->overflows()}});
    counts.AddTo(drops);
    std::vector<uint64_t> checksum_drops;
    for (const Statistics::Interface& one : drops) checksum_drops.push_back(one.checksum_drops);
    for (const check::Measurement& measurement : prober.Results(checksum_drops)) {
      if (Status said = Say({{"measurement", measurement}}); !said.ok()) return said;
    }
    return Say({{"done", true}});
  }

  Platform& platform_;
  std::string id_;
  std::shared_ptr<InterfaceSet> interfaces_;
  // Of the ports.
  std::vector<std::string> names_;
  std::vector<std::shared_ptr<Transport>> transports_;
};

}  // namespace

Status ServeCheck() {
  const Result<std::unique_ptr<Platform>> platform = OpenSystemPlatform();
  if (!platform.ok()) return platform.status();
  try {
    return Agent(**platform).Serve();
  } catch (const Json::exception&) {
    return Invalid("--agent is for `holdfast check` itself, and this input is not from that");
  }
}

}  // namespace holdfast::cli
