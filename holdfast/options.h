#ifndef HOLDFAST_OPTIONS_H_
#define HOLDFAST_OPTIONS_H_

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "holdfast/limits.h"
#include "holdfast/time.h"
#include "holdfast/transport.h"

namespace holdfast {

struct DomainOptions {
  // Keeps acks, resends and transfers going while the program makes no call. The thread blocks all
  // signals. Without it, nothing happens between calls: see Domain::Poll().
  bool background_thread = true;
  // Hears of trouble, such as a lost peer, a line at a time. It is run only within the program's
  // own calls, with no lock held. If it is not set or throws, and during exit(), lines go to
  // standard error.
  std::function<void(const std::string& line)> log{};
};

enum class TransportKind : uint8_t {
  kUdp,
  kLibfabric,  // A datagram endpoint (FI_EP_DGRAM) of another libfabric provider.
};

// From `low` to `high`, inclusive. Two zeros leave the choice to the system.
struct PortRange {
  uint16_t low = 0;
  uint16_t high = 0;
};

struct EndpointOptions {
  TransportKind transport = TransportKind::kUdp;
  // Where to listen: "HOST:PORT" or "[IPV6]:PORT". Port 0 picks a free one, and "0.0.0.0" or "[::]"
  // listens on every interface. Empty means a free port on each of `interfaces`.
  std::string bind{};
  std::string libfabric_provider = "udp";
  // The interfaces to use, if `bind` names none: a list such as "ib*,10.1.0.0/16,^ib3".
  // docs/settings.md has the rules. Empty means all, ranked as docs/networks.md says.
  std::string interfaces{};
  PortRange ports{};  // Where free ports are taken from.
  // Reach endpoints of the same user on this host through shared memory, where that can be had.
  bool shared_memory = true;
  // If set, it is used instead, and the six above are ignored.
  std::shared_ptr<Transport> custom_transport{};

  // Endpoints with different keys refuse each other. It keeps jobs apart, and is no secret.
  std::string job_key{};
  // How long a peer that is awaited may stay silent before it is lost. It may be kForever.
  Duration peer_timeout = std::chrono::minutes(15);
  // Report kPeerArrived and kPeerLeft to the endpoint's completion queue.
  bool peer_events = false;
  // Report every one-sided operation of a peer to it, and not only puts with immediate data.
  bool access_events = false;
  void* user_data = nullptr;  // Of all such events.
  // Log a line at the close, with what was sent and what was repaired.
  bool summary = false;
  // If set, a folder in which the endpoint keeps a file of its statistics. A thread writes it.
  std::string stats_dir{};
  // If set, a folder in which it leaves a trace of its last datagrams.
  std::string trace_dir{};
  // What the launcher calls the job. It tells the files of different jobs apart.
  std::string job_id{};
  // The process's number in its job. It is shown in messages, and fault rules can name it.
  std::optional<uint32_t> rank{};
  Limits limits{};

  // Faults to inject, such as "loss=5% corrupt=1%"; docs/faults.md has the language. One seed and
  // rank always make the same series of decisions.
  std::string faults{};
  uint64_t fault_seed = 1;

  // Who may connect, and who can read the traffic; docs/security.md has the levels. With none of
  // these set, the endpoint admits only those who were given its address(), unless `bind` names a
  // port other than 0.

  // If set, only endpoints with the same secret can connect, in either direction. At least 16
  // bytes. ApplySetting("secret_file", ...) reads one from a file.
  std::string secret{};
  // Encrypt every connection. One is encrypted if either of its ends asks for it.
  bool encrypt = false;
  // Also admit those who know only the host and port, as a port that `bind` names does.
  bool admit_anyone = false;

  // Whether a peer on another host is lost as soon as that host says that its port is closed. A
  // firewall that rejects says the same. Without this, only the peer timeout finds a killed peer,
  // and a receive from one that has never answered waits for good. If it is not set it holds,
  // except in the provider under a launcher, which reports deaths itself.
  std::optional<bool> trust_icmp{};

  // Like job_id, for launchers that give none or reuse theirs. `holdfast run` sets it.
  std::string run_id{};
  // Where `holdfast run` listens for the statistics of hosts that do not share stats_dir.
  std::string stats_server{};
  // Folders that last for one `holdfast run`, and that all its processes share: for the marks of
  // the rules that fire `once`, and for the order that the provider records or follows.
  std::string run_dir{};
  std::string order_dir{};
  // How many ranks the job has, if that is known. `rank=random` in a fault rule needs it.
  std::optional<uint32_t> ranks{};
  // What the endpoint is for, if its statistics should say.
  std::string purpose{};
  // What the batch system calls the job. A report covers all the steps that have the same one.
  std::string batch_id{};
  // How often the statistics file is saved. If it is not set, larger jobs save less often.
  std::optional<Duration> stats_interval{};
};

}  // namespace holdfast

#endif  // HOLDFAST_OPTIONS_H_
