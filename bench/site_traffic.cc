// The MPI job that bench/sites runs. It checks every byte, and sleeps while it waits, so that many
// jobs can share a core.
//   site_traffic FOLDER IDLE_SECONDS [GUARDED_RANK...]
//
// Guarded ranks are behind a firewall or NAT. They speak first, and are silent after the idle spell
// until they are spoken to.
//
// At each moment when the site may change, a rank adds a byte to the file FOLDER/MOMENT, and waits
// for FOLDER/MOMENT.go to appear.
#include <mpi.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <deque>
#include <fstream>
#include <set>
#include <string>
#include <thread>
#include <utility>
#include <vector>

namespace {

using std::chrono::microseconds;
using std::chrono::milliseconds;
using std::this_thread::sleep_for;

constexpr int kSmall = 100;
constexpr int kLarge = 200'000;
constexpr int kRoundsBeforeMiddle = 5;
constexpr int kRoundsAfterMiddle = 30;  // They outlast the second for which a new link overlaps.
constexpr milliseconds kRoundPause(40);
constexpr microseconds kShortestNap(500);
constexpr microseconds kLongestNap(16'000);

using Bytes = std::vector<uint8_t>;

Bytes Payload(int from, int to, int tag, size_t size) {
  Bytes bytes(size);
  uint32_t state = (tag * 64 + from) * 64 + to;
  for (uint8_t& byte : bytes) {
    state = state * 1664525 + 1013904223;
    byte = state >> 24;
  }
  return bytes;
}

void Mark(const std::string& path) { std::ofstream(path, std::ios::app) << '.'; }

// Keeps MPI moving meanwhile, since other ranks may need this one to get as far.
void WaitAt(const std::string& moment) {
  Mark(moment);
  int initialized = 0;
  MPI_Initialized(&initialized);
  while (access((moment + ".go").c_str(), F_OK) != 0) {
    int found = 0;
    if (initialized) MPI_Iprobe(MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
    sleep_for(kLongestNap);
  }
}

// One rank's messages, in steps. Every rank must take every step, since each has a tag of its own.
class Traffic {
 public:
  explicit Traffic(std::string folder) : folder_(std::move(folder)) {
    MPI_Comm_rank(MPI_COMM_WORLD, &rank_);
    MPI_Comm_size(MPI_COMM_WORLD, &size_);
  }

  // Each rank on one side sends to each on the other, whose receives name no source.
  void OneWay(const std::set<int>& group, bool group_sends) {
    const bool inside = group.contains(rank_);
    for (int peer = 0; peer < size_; ++peer) {
      if (group.contains(peer) == inside) continue;
      if (inside == group_sends) {
        Send(peer, kSmall);
      } else {
        Receive(MPI_ANY_SOURCE, kSmall);
      }
    }
    FinishStep();
  }

  void AllToAll(int bytes) {
    for (int peer = 0; peer < size_; ++peer) {
      if (peer == rank_) continue;
      Receive(peer, bytes);
      Send(peer, bytes);
    }
    FinishStep();
  }

  void Ring(int rounds) {
    for (int round = 0; round < rounds; ++round) {
      for (int bytes : {kSmall, round % 3 == 0 ? kLarge : 1, kSmall + round}) {
        Receive((rank_ + size_ - 1) % size_, bytes);
        Send((rank_ + 1) % size_, bytes);
      }
      FinishStep();
      sleep_for(kRoundPause);
    }
  }

 private:
  struct Message {
    Bytes bytes;
    bool incoming;
  };

  void Send(int to, int size) {
    messages_.push_back({Payload(rank_, to, tag_, size), false});
    MPI_Isend(messages_.back().bytes.data(), size, MPI_BYTE, to, tag_, MPI_COMM_WORLD,
              &requests_.emplace_back());
  }

  void Receive(int from, int size) {
    messages_.push_back({Bytes(size), true});
    MPI_Irecv(messages_.back().bytes.data(), size, MPI_BYTE, from, tag_, MPI_COMM_WORLD,
              &requests_.emplace_back());
  }

  void FinishStep() {
    std::vector<MPI_Status> statuses(requests_.size());
    for (microseconds nap = kShortestNap;; nap = std::min(2 * nap, kLongestNap)) {
      int done = 0;
      MPI_Testall(static_cast<int>(requests_.size()), requests_.data(), &done, statuses.data());
      if (done) break;
      sleep_for(nap);
    }
    for (size_t i = 0; i < messages_.size(); ++i) {
      if (messages_[i].incoming) Verify(messages_[i].bytes, statuses[i]);
    }
    messages_.clear();
    requests_.clear();
    ++tag_;
  }

  void Verify(const Bytes& bytes, const MPI_Status& status) const {
    int count = 0;
    MPI_Get_count(&status, MPI_BYTE, &count);
    if (bytes == Payload(status.MPI_SOURCE, rank_, tag_, count)) return;
    std::fprintf(stderr, "rank %d: wrong data from rank %d in step %d\n", rank_, status.MPI_SOURCE,
                 tag_);
    Mark(folder_ + "wrong");
    MPI_Abort(MPI_COMM_WORLD, 1);
  }

  std::string folder_;
  int rank_ = 0;
  int size_ = 0;
  int tag_ = 1;
  std::deque<Message> messages_;
  std::vector<MPI_Request> requests_;
};

}  // namespace

int main(int argc, char** argv) {
  if (argc < 3) {
    std::fprintf(stderr, "usage: site_traffic FOLDER IDLE_SECONDS [GUARDED_RANK...]\n");
    return 2;
  }
  const std::string folder = std::string(argv[1]) + "/";
  const std::chrono::duration<double> idle(std::stod(argv[2]));
  std::set<int> guarded;
  for (int i = 3; i < argc; ++i) guarded.insert(std::stoi(argv[i]));

  WaitAt(folder + "start");
  MPI_Init(&argc, &argv);
  Traffic traffic(folder);

  WaitAt(folder + "first");
  traffic.OneWay(guarded, /*group_sends=*/true);
  traffic.AllToAll(kSmall);
  traffic.Ring(kRoundsBeforeMiddle);

  WaitAt(folder + "middle");
  traffic.Ring(kRoundsAfterMiddle);
  if (idle.count() > 0) {
    sleep_for(idle);
    traffic.OneWay(guarded.empty() ? std::set<int>{0} : guarded, /*group_sends=*/false);
  }

  WaitAt(folder + "end");
  traffic.AllToAll(kLarge);
  traffic.AllToAll(kSmall);
  Mark(folder + "done");
  MPI_Finalize();
}
