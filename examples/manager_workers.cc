// A manager hands tasks to worker processes. One is killed in the middle of a task, and another
// takes that task over, so the sum still comes out right.

#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdint>
#include <cstdlib>
#include <deque>
#include <iostream>
#include <map>

#include "holdfast/domain.h"

namespace {

using holdfast::Completion;
using holdfast::Endpoint;
using holdfast::PeerId;

constexpr uint64_t kTasks = 100;
constexpr int kWorkers = 3;
constexpr uint64_t kFatalTask = 42;

void Check(const holdfast::Status& status) {
  if (status.ok()) return;
  std::cerr << "manager_workers: " << status.message() << "\n";
  std::exit(1);
}

template <typename T>
T Must(holdfast::Result<T> result) {
  Check(result.status());
  return *std::move(result);
}

// A task is a number to square. Each answer asks for the next; the first, 0, only introduces it.
void Work(const holdfast::Address& manager_address) {
  Endpoint endpoint = Must(Must(holdfast::Domain::Open()).OpenEndpoint({.bind = "127.0.0.1:0"}));
  const PeerId manager = Must(endpoint.AddPeer(manager_address));
  // It ends when the manager closes.
  for (uint64_t answer = 0; endpoint.Send(manager, {&answer, sizeof answer}).status.ok();) {
    uint64_t task = 0;
    const Completion received = endpoint.Receive(
        {&task, sizeof task}, {.source = manager, .ignore = holdfast::kIgnoreWholeTag});
    if (!received.status.ok()) return;
    const bool first_try = received.message.tag == 0;
    if (task == kFatalTask && first_try) std::raise(SIGKILL);
    answer = task * task;
  }
}

class Manager {
 public:
  Manager(Endpoint& endpoint, holdfast::CompletionQueue& queue)
      : endpoint_(endpoint), queue_(queue) {
    for (uint64_t number = 1; number <= kTasks; ++number) waiting_.push_back({number});
  }

  uint64_t Run() {
    while (done_ < kTasks) {
      Completion event;
      if (queue_.Read({&event, 1}, holdfast::kForever) == 0) continue;
      const PeerId worker = event.message.peer;
      if (event.kind == Completion::Kind::kPeerArrived) Await(worker);
      if (event.kind == Completion::Kind::kReceive)
        event.status.ok() ? OnAnswer(worker) : OnLost(worker, event.status);
      HandOut();
    }
    return sum_;
  }

  int lost() const { return lost_; }

 private:
  struct Task {
    uint64_t number = 0;  // 0 for none.
    uint64_t tries = 0;
  };
  struct Worker {
    Task task;
    uint64_t answer = 0;
  };

  // A receive that names its peer fails if the peer dies. One from anybody would wait for ever.
  void Await(PeerId id) {
    uint64_t& answer = workers_[id].answer;
    Must(endpoint_.PostReceive({&answer, sizeof answer}, {.source = id}, nullptr));
  }

  void OnAnswer(PeerId id) {
    Worker& worker = workers_[id];
    sum_ += worker.answer;
    if (worker.task.number != 0) ++done_;
    worker.task = {};
    idle_.push_back(id);
  }

  void OnLost(PeerId id, const holdfast::Status& why) {
    const Task task = workers_.extract(id).mapped().task;
    std::cout << "task " << task.number << " goes to another worker: " << why.message() << "\n";
    if (task.number != 0) waiting_.push_front({task.number, task.tries + 1});
    ++lost_;
  }

  void HandOut() {
    for (; !idle_.empty() && !waiting_.empty(); idle_.pop_front(), waiting_.pop_front()) {
      const PeerId id = idle_.front();
      const Task& task = workers_[id].task = waiting_.front();
      // If this fails, the receive does too.
      static_cast<void>(
          endpoint_.Send(id, {&task.number, sizeof task.number}, {.tag = task.tries}));
      Await(id);
    }
  }

  Endpoint& endpoint_;
  holdfast::CompletionQueue& queue_;
  std::deque<Task> waiting_;
  std::deque<PeerId> idle_;
  std::map<PeerId, Worker> workers_;
  uint64_t done_ = 0;
  uint64_t sum_ = 0;
  int lost_ = 0;
};

}  // namespace

int main() {
  // Workers are forked before the manager has a thread, and learn its address through a pipe.
  std::array<int, 2> addresses{};
  if (pipe(addresses.data()) != 0) return 1;
  for (int i = 0; i < kWorkers; ++i) {
    if (fork() != 0) continue;
    close(addresses[1]);
    std::array<std::byte, holdfast::Address::kSize> bytes{};
    if (read(addresses[0], bytes.data(), bytes.size()) > 0)
      Work(Must(holdfast::Address::FromBytes(bytes)));
    return 0;
  }

  holdfast::Domain domain = Must(holdfast::Domain::Open());
  holdfast::CompletionQueue queue = domain.OpenQueue();
  Endpoint endpoint = Must(domain.OpenEndpoint(
      {.bind = "127.0.0.1:0", .peer_events = true, .faults = "loss=10%"}, queue));
  const auto bytes = endpoint.address().ToBytes();
  for (int i = 0; i < kWorkers; ++i) {
    if (write(addresses[1], bytes.data(), bytes.size()) < 0) return 1;
  }

  Manager manager(endpoint, queue);
  const uint64_t sum = manager.Run();
  std::cout << "the squares up to " << kTasks << " add up to " << sum << "\n";
  static_cast<void>(endpoint.Close());  // It may tell of the dead worker's last task.
  while (wait(nullptr) > 0) continue;
  return sum == kTasks * (kTasks + 1) * (2 * kTasks + 1) / 6 && manager.lost() == 1 ? 0 : 1;
}
