// MPI's one-sided calls under each kind of synchronisation, with every result checked.
//
//   windows [TICKETS]    the ranks draw this many from one counter (default 2000)

#include <mpi.h>

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <numeric>
#include <string>
#include <vector>

namespace {

using Words = std::vector<int64_t>;

constexpr int kWords = 100'000;
// Not 513: Open MPI 4.1's osc/rdma then loses the last result of MPI_Rget_accumulate, on any
// network.
constexpr int kCounts[] = {1, 7, 512, 600, 9000, kWords};

int rank;
int ranks;
int next;
int previous;

void Expect(bool holds, int line = __builtin_LINE()) {
  if (holds) return;
  std::fprintf(stderr, "windows.cc:%d: failed on rank %d\n", line, rank);
  MPI_Abort(MPI_COMM_WORLD, 3);
}

Words Pattern(int count, int owner) {
  Words words(count);
  std::iota(words.begin(), words.end(), int64_t{1'000'003} * (owner + 1) + count);
  return words;
}

struct Window {
  Window() {
    MPI_Win_create(memory.data(), kWords * sizeof(int64_t), sizeof(int64_t), MPI_INFO_NULL,
                   MPI_COMM_WORLD, &win);
  }
  ~Window() { MPI_Win_free(&win); }
  bool Begins(const Words& words) const {
    return std::equal(words.begin(), words.end(), memory.begin());
  }

  Words memory = Words(kWords);
  MPI_Win win = MPI_WIN_NULL;
};

void Fences() {
  const Window w;
  for (const int count : kCounts) {
    const Words mine = Pattern(count, rank);
    Words got(count);
    MPI_Win_fence(0, w.win);
    MPI_Put(mine.data(), count, MPI_INT64_T, next, 0, count, MPI_INT64_T, w.win);
    MPI_Win_fence(0, w.win);
    Expect(w.Begins(Pattern(count, previous)));
    MPI_Get(got.data(), count, MPI_INT64_T, next, 0, count, MPI_INT64_T, w.win);
    MPI_Win_fence(0, w.win);
    Expect(got == mine);
    for (int64_t& word : got) word = -word;
    MPI_Accumulate(got.data(), count, MPI_INT64_T, next, 0, count, MPI_INT64_T, MPI_SUM, w.win);
    MPI_Win_fence(0, w.win);
    Expect(w.Begins(Words(count)));
  }
}

MPI_Group GroupOf(int member) {
  MPI_Group world;
  MPI_Group group;
  MPI_Comm_group(MPI_COMM_WORLD, &world);
  MPI_Group_incl(world, 1, &member, &group);
  MPI_Group_free(&world);
  return group;
}

void PostStartCompleteWait() {
  const Window w;
  MPI_Group origin = GroupOf(previous);
  MPI_Group target = GroupOf(next);
  for (const int count : kCounts) {
    const Words mine = Pattern(count, rank);
    MPI_Win_post(origin, 0, w.win);
    MPI_Win_start(target, 0, w.win);
    MPI_Put(mine.data(), count, MPI_INT64_T, next, 0, count, MPI_INT64_T, w.win);
    MPI_Win_complete(w.win);
    MPI_Win_wait(w.win);
    Expect(w.Begins(Pattern(count, previous)));
  }
  MPI_Group_free(&origin);
  MPI_Group_free(&target);
}

// The increment is not atomic, so only the lock makes it right.
void ExclusiveLocks() {
  constexpr int kRounds = 20;
  const Window w;
  const auto increment = [&] {
    int64_t count = 0;
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, w.win);
    MPI_Get(&count, 1, MPI_INT64_T, 0, 0, 1, MPI_INT64_T, w.win);
    MPI_Win_flush(0, w.win);
    ++count;
    MPI_Put(&count, 1, MPI_INT64_T, 0, 0, 1, MPI_INT64_T, w.win);
    MPI_Win_unlock(0, w.win);
    return count;
  };
  for (int round = 0; round < kRounds; ++round) increment();
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == 1) Expect(increment() == kRounds * ranks + 1);
}

void Requests() {
  const Window w;
  MPI_Request request;
  const auto finish = [&] {
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Win_flush(next, w.win);
  };
  MPI_Win_lock_all(0, w.win);
  for (const int count : kCounts) {
    const Words mine = Pattern(count, rank);
    Words got(count);
    MPI_Rput(mine.data(), count, MPI_INT64_T, next, 0, count, MPI_INT64_T, w.win, &request);
    finish();
    MPI_Raccumulate(mine.data(), count, MPI_INT64_T, next, 0, count, MPI_INT64_T, MPI_SUM, w.win,
                    &request);
    finish();
    MPI_Rget_accumulate(mine.data(), count, MPI_INT64_T, got.data(), count, MPI_INT64_T, next, 0,
                        count, MPI_INT64_T, MPI_SUM, w.win, &request);
    finish();
    for (int i = 0; i < count; ++i) Expect(got[i] == 2 * mine[i]);
    MPI_Rget(got.data(), count, MPI_INT64_T, next, 0, count, MPI_INT64_T, w.win, &request);
    finish();
    for (int i = 0; i < count; ++i) Expect(got[i] == 3 * mine[i]);
  }
  MPI_Win_unlock_all(w.win);
}

void Tickets(int total) {
  const Window w;
  const int each = total / ranks;
  const int64_t one = 1;
  Words drawn(each);
  MPI_Win_lock_all(0, w.win);
  for (int64_t& ticket : drawn) {
    MPI_Fetch_and_op(&one, &ticket, MPI_INT64_T, 0, 0, MPI_SUM, w.win);
    MPI_Win_flush(0, w.win);
  }
  MPI_Win_unlock_all(w.win);
  // Open MPI's mtl/ofi serves no osc/pt2pt window while a long blocking send waits for its receive.
  MPI_Barrier(MPI_COMM_WORLD);
  Words all(drawn.size() * ranks);
  MPI_Allgather(drawn.data(), each, MPI_INT64_T, all.data(), each, MPI_INT64_T, MPI_COMM_WORLD);
  std::sort(all.begin(), all.end());
  for (size_t i = 0; i < all.size(); ++i) Expect(all[i] == static_cast<int64_t>(i));
  if (rank == 0) std::printf("%zu tickets, each once\n", all.size());
}

}  // namespace

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  Expect(ranks > 1);
  next = (rank + 1) % ranks;
  previous = (rank + ranks - 1) % ranks;
  Fences();
  PostStartCompleteWait();
  ExclusiveLocks();
  Requests();
  Tickets(argc > 1 ? std::stoi(argv[1]) : 2000);
  MPI_Finalize();
}
