#ifndef HOLDFAST_SIM_WORLD_H_
#define HOLDFAST_SIM_WORLD_H_

#include <deque>
#include <functional>
#include <list>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/random.h"
#include "base/timer_queue.h"
#include "holdfast/domain.h"
#include "sim/network.h"
#include "sim/shared_host.h"
#include "sim/strand.h"

namespace holdfast::sim {

// Real domains and endpoints on a simulated network and clock. Time passes only in the Run calls
// and in calls that block; meanwhile every other host makes progress, as its background thread
// would. A host is polled only when it asked to be, so a missed deadline shows. The seed and the
// calls made decide everything.
//
// It must outlive the objects opened in it.
class World {
 public:
  explicit World(uint64_t seed, const NetworkOptions& options = {})
      : seed_(seed), random_(seed), network_(options, seed) {}
  ~World() { EndPrograms(); }

  Time now() const { return now_; }
  Duration elapsed() const { return now_ - kBeginning; }
  Network& network() { return network_; }
  const SharedHost& shared_host() const { return shared_host_; }
  size_t hosts() const { return hosts_.size(); }
  // What every host has logged.
  const std::vector<std::string>& log() const { return log_; }

  // Hosts are numbered from 0, and host n is named "hostn". Its interfaces, "rail0" and so on, have
  // the IP addresses given, or else the one address 10.0.0.(n+1). An endpoint may bind another.
  Domain AddHost(std::vector<std::string> addresses = {});
  // The address of a host's interface, with each rail on a subnet of its own.
  static std::string AddressOf(size_t host, size_t rail);

  // Gives one of a host's interfaces another address, or none if that is empty. The next number
  // adds an interface.
  void Readdress(size_t host, size_t rail, const std::string& address);

  // Makes the hosts one job: each endpoint that opens from now on has its host's number for its
  // rank, and these fault rules beside its own. The times in rules run from the world's beginning.
  void SetJobFaults(std::string faults) { job_faults_ = std::move(faults); }
  // The same for the endpoints that are open too, with times that run from now.
  Status ReplaceJobFaults(std::string faults);
  // SIZE_MAX if no host has the address.
  size_t HostAt(const Locator& locator) const;

  // Each endpoint that opens from now on leaves its trace there.
  void SetTraceFolder(std::string folder) { trace_folder_ = std::move(folder); }
  bool Fired(const std::string& rule) const { return fired_.contains(rule); }
  const std::optional<std::string>& job_faults() const { return job_faults_; }

  // Nothing leaves a paused host, its datagrams wait for it, and its programs stop at their next
  // wait.
  void Pause(size_t host, Duration duration);
  Time paused_until(size_t host) const { return hosts_[host].paused_until; }
  // The host's endpoints vanish from the network, and calls on them fail. It may open others.
  void Kill(size_t host);

  // Either may be empty, and neither may block. `killed` must not call the host.
  struct Observer {
    std::function<void(size_t host)> polled;
    std::function<void(size_t host)> killed;
  };
  void SetObserver(Observer observer) { observer_ = std::move(observer); }

  // Runs `body` beside the caller, each in turn. Only one at a time may block in any one host.
  void Spawn(std::function<void()> body);
  size_t programs() const { return programs_.size(); }
  bool in_program() const { return running_ != nullptr; }
  // Where each program is waiting.
  std::string DescribeBlocked() const;
  // Kills the hosts that programs are using, until all have ended. Those that go on regardless are
  // unwound.
  void EndPrograms();

  void RunFor(Duration duration);
  // False if `limit` passes first.
  [[nodiscard]] bool RunUntil(const std::function<bool()>& done, Duration limit);

 private:
  static constexpr Time kBeginning{std::chrono::hours(1)};

  class HostInterfaces;
  class HostPlatform;
  struct Host : Timer {
    size_t number = 0;
    std::weak_ptr<DomainCore> domain;
    std::vector<std::string> addresses;
    uint64_t readdressings = 0;
    uint64_t deaths = 0;
    std::vector<std::weak_ptr<Transport>> ports;
    std::vector<std::weak_ptr<SharedHost::Port>> local_ports;
    Time paused_until;

    bool dying = false;    // Its endpoints have yet to learn that they were killed.
    bool blocked = false;  // A call is waiting in it, and makes its progress.
    bool woken = false;    // That call has reason to look again.
    bool called = false;   // Its deadline may have changed.
  };
  // What a call that blocks is waiting for.
  struct Wait {
    Time ends() const;

    Host* host = nullptr;  // The one that it is blocked in, or else that its program last called.
    Time until;
    bool computing = false;  // It is not blocked in the host.
  };
  struct Program {
    explicit Program(std::function<void()> body);

    Wait wait;
    uint64_t calls_on_killed = 0;  // Since it last waited.
    bool doomed = false;
    Strand strand;
  };

  // The two halves of a kill. Only the first may be done from within a call on the host.
  void CutOff(Host& host);
  static void AbortIfDying(Host& host);

  void BeforeCallOnKilled(Host& host);
  void UnwindIfDoomed();

  void Wake(Host& host);
  void NoteCall(Host& host);
  void Block(const Wait& wait);
  // Does all that is due at this moment.
  void Settle();
  void Serve(Host& host);
  // Moves to the next moment at which anything happens.
  void Advance(Time until);

  uint64_t seed_;
  Random random_;
  Random turns_{Mix(seed_, 2)};
  Time now_ = kBeginning;
  Time fault_epoch_ = kBeginning;
  Network network_;
  SharedHost shared_host_{network_, now_};
  std::deque<Host> hosts_;
  TimerQueue deadlines_;
  std::vector<Host*> called_;
  std::list<Program> programs_;
  Program* running_ = nullptr;
  Observer observer_;
  std::optional<std::string> job_faults_;
  std::set<std::string> fired_;
  std::set<std::string> claimed_;  // The rules that fire once, and have.
  std::string trace_folder_;
  std::vector<std::string> log_;
};

}  // namespace holdfast::sim

#endif  // HOLDFAST_SIM_WORLD_H_
