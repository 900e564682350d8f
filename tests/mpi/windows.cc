// MPI's one-sided calls under each kind of synchronisation, with every result checked.
//
//   windows [--threads] [CASE...]    runs those named, or else all; with MPI_THREAD_MULTIPLE if
//   told

#include <mpi.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <numeric>
#include <set>
#include <string>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

namespace {

using Words = std::vector<int64_t>;

constexpr int kWords = 100'000;
// Open MPI cuts an accumulate into pieces of 512 words, and can treat one of up to 32 differently.
constexpr int kCounts[] = {1, 7, 32, 33, 512, 513, 544, 600, 1025, 9000, kWords};

int rank;
int ranks;
int next;
int previous;
bool threaded;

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
  explicit Window(MPI_Comm comm = MPI_COMM_WORLD) {
    MPI_Win_create(memory.data(), kWords * sizeof(int64_t), sizeof(int64_t), MPI_INFO_NULL, comm,
                   &win);
  }
  ~Window() { MPI_Win_free(&win); }
  bool Begins(const Words& words) const {
    return std::equal(words.begin(), words.end(), memory.begin());
  }

  Words memory = Words(kWords);
  MPI_Win win = MPI_WIN_NULL;
};

int RankIn(MPI_Comm comm) {
  int own = 0;
  MPI_Comm_rank(comm, &own);
  return own;
}

int SizeOf(MPI_Comm comm) {
  int size = 0;
  MPI_Comm_size(comm, &size);
  return size;
}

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
  if (rank == ranks - 1) Expect(increment() == kRounds * ranks + 1);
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

void Tickets() {
  const Window w;
  const int each = 2000 / ranks;
  const int64_t one = 1;
  Words drawn(each);
  MPI_Win_lock_all(0, w.win);
  for (int64_t& ticket : drawn) {
    MPI_Fetch_and_op(&one, &ticket, MPI_INT64_T, 0, 0, MPI_SUM, w.win);
    MPI_Win_flush(0, w.win);
  }
  MPI_Win_unlock_all(w.win);
  Words all(drawn.size() * ranks);
  MPI_Allgather(drawn.data(), each, MPI_INT64_T, all.data(), each, MPI_INT64_T, MPI_COMM_WORLD);
  std::sort(all.begin(), all.end());
  for (size_t i = 0; i < all.size(); ++i) Expect(all[i] == static_cast<int64_t>(i));
  if (rank == 0) std::printf("%zu tickets, each once\n", all.size());
}

// A network may have an atomic for some of these, and not for others.
template <typename Number>
void OperationsOn(MPI_Datatype type) {
  const struct {
    MPI_Op op;
    Number result;  // Of 12 and 10.
  } operations[] = {{MPI_SUM, 22}, {MPI_PROD, 120}, {MPI_MIN, 10},     {MPI_MAX, 12},
                    {MPI_BAND, 8}, {MPI_BOR, 14},   {MPI_BXOR, 6},     {MPI_LAND, 1},
                    {MPI_LOR, 1},  {MPI_LXOR, 0},   {MPI_REPLACE, 10}, {MPI_NO_OP, 12}};
  const Number first = 12;
  const Number second = 10;
  const Window w;
  MPI_Win_lock(MPI_LOCK_SHARED, next, 0, w.win);
  const auto exchange = [&](const Number& operand, MPI_Op op) {
    Number old = -1;
    MPI_Fetch_and_op(&operand, &old, type, next, 1, op, w.win);
    MPI_Win_flush(next, w.win);
    return old;
  };
  exchange(first, MPI_REPLACE);
  for (const auto& one : operations) {
    Expect(exchange(second, one.op) == first && exchange(first, MPI_REPLACE) == one.result);
    if (one.op == MPI_NO_OP) continue;
    MPI_Accumulate(&second, 1, type, next, 1, 1, type, one.op, w.win);
    Expect(exchange(first, MPI_REPLACE) == one.result);
  }
  for (const Number expected : {first, second}) {
    Number old = -1;
    MPI_Compare_and_swap(&second, &first, &old, type, next, 1, w.win);
    MPI_Win_flush(next, w.win);
    Expect(old == expected);
  }
  MPI_Win_unlock(next, w.win);
}

void Operations() {
  OperationsOn<int8_t>(MPI_INT8_T);
  OperationsOn<int32_t>(MPI_INT32_T);
  OperationsOn<int64_t>(MPI_INT64_T);
}

// Every other word of the target, so that each is a piece of its own.
void Strides() {
  constexpr int kCount = 40;
  MPI_Datatype every_other;
  MPI_Type_vector(kCount, 1, 2, MPI_INT64_T, &every_other);
  MPI_Type_commit(&every_other);
  const Window w;
  const Words mine = Pattern(kCount, rank);
  for (int round = 0; round < 3; ++round) {
    Words old(kCount, -1);
    MPI_Win_lock(MPI_LOCK_SHARED, next, 0, w.win);
    MPI_Get_accumulate(mine.data(), kCount, MPI_INT64_T, old.data(), kCount, MPI_INT64_T, next, 0,
                       1, every_other, MPI_SUM, w.win);
    MPI_Win_unlock(next, w.win);
    for (int i = 0; i < kCount; ++i) Expect(old[i] == round * mine[i]);
  }
  MPI_Type_free(&every_other);
}

// Rank 1 uses the window of rank 0 before it receives what rank 0 is blocked in sending.
void BlockedTarget() {
  if (ranks == 1) return;
  const Window w;
  const int64_t one = 1;
  int64_t visits = 0;
  for (const auto& [send, count] : {std::pair{&MPI_Ssend, 1}, std::pair{&MPI_Send, kWords}}) {
    Words message(count);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0) send(message.data(), count, MPI_INT64_T, 1, 0, MPI_COMM_WORLD);
    if (rank != 1) continue;
    usleep(200'000);
    int64_t old = -1;
    MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, w.win);
    MPI_Fetch_and_op(&one, &old, MPI_INT64_T, 0, 0, MPI_SUM, w.win);
    MPI_Win_unlock(0, w.win);
    Expect(old == visits++);
    MPI_Recv(message.data(), count, MPI_INT64_T, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  }
}

// Each rank writes a word at each rank, itself included, and swaps it for another. `words` is the
// caller's part of the window, and `starts` says where each rank's part begins.
void ReachEveryRank(MPI_Comm comm, MPI_Win win, const int64_t* words,
                    const std::vector<MPI_Aint>& starts) {
  const int own = RankIn(comm);
  const int size = SizeOf(comm);
  const auto word = [](int from, int to) { return int64_t{1000} * (from + 1) + to; };
  MPI_Win_lock_all(0, win);
  for (int to = 0; to < size; ++to) {
    const MPI_Aint place = starts[to] + own * MPI_Aint{sizeof(int64_t)};
    const int64_t last = word(own, to);
    const int64_t first = -last;
    int64_t old = 0;
    MPI_Put(&first, 1, MPI_INT64_T, to, place, 1, MPI_INT64_T, win);
    MPI_Win_flush(to, win);
    MPI_Compare_and_swap(&last, &first, &old, MPI_INT64_T, to, place, win);
    MPI_Win_flush(to, win);
    Expect(old == first);
  }
  MPI_Barrier(comm);
  MPI_Win_sync(win);
  for (int from = 0; from < size; ++from) Expect(words[from] == word(from, own));
  MPI_Win_unlock_all(win);
}

void CreatedIn(MPI_Comm comm) {
  Words words(SizeOf(comm));
  MPI_Win win;
  MPI_Win_create(words.data(), SizeOf(comm) * MPI_Aint{sizeof(int64_t)}, 1, MPI_INFO_NULL, comm,
                 &win);
  ReachEveryRank(comm, win, words.data(), std::vector<MPI_Aint>(words.size()));
  MPI_Win_free(&win);
}

void AllocatedIn(MPI_Comm comm, decltype(&MPI_Win_allocate) allocate = MPI_Win_allocate) {
  int64_t* words = nullptr;
  MPI_Win win;
  allocate(SizeOf(comm) * MPI_Aint{sizeof(int64_t)}, 1, MPI_INFO_NULL, comm,
           static_cast<void*>(&words), &win);
  ReachEveryRank(comm, win, words, std::vector<MPI_Aint>(SizeOf(comm)));
  MPI_Win_free(&win);
}

void DynamicIn(MPI_Comm comm) {
  Words words(SizeOf(comm));
  MPI_Win win;
  MPI_Win_create_dynamic(MPI_INFO_NULL, comm, &win);
  MPI_Win_attach(win, words.data(), SizeOf(comm) * MPI_Aint{sizeof(int64_t)});
  MPI_Aint start = 0;
  MPI_Get_address(words.data(), &start);
  std::vector<MPI_Aint> starts(words.size());
  MPI_Allgather(&start, 1, MPI_AINT, starts.data(), 1, MPI_AINT, comm);
  ReachEveryRank(comm, win, words.data(), starts);
  MPI_Win_detach(win, words.data());
  MPI_Win_free(&win);
}

void Flavours() {
  MPI_Comm host;
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
  for (MPI_Comm comm : {MPI_COMM_WORLD, host, MPI_COMM_SELF}) {
    CreatedIn(comm);
    AllocatedIn(comm);
    DynamicIn(comm);
  }
  AllocatedIn(host, MPI_Win_allocate_shared);
  MPI_Comm_free(&host);
}

// The halves of a communicator make windows at the same moment.
void Halves() {
  MPI_Comm half;
  MPI_Comm_split(MPI_COMM_WORLD, rank % 2, 0, &half);
  for (int round = 0; round < 30; ++round) {
    MPI_Barrier(MPI_COMM_WORLD);
    CreatedIn(half);
  }
  MPI_Comm_free(&half);
}

void Threads() {
  if (!threaded) return;
  constexpr int kThreads = 3;
  constexpr int kRounds = 20;
  const Window w;
  MPI_Win_lock_all(0, w.win);
  const auto count_up = [&](int place) {
    const int64_t one = 1;
    for (int round = 0; round < kRounds; ++round) {
      int64_t old = -1;
      MPI_Fetch_and_op(&one, &old, MPI_INT64_T, next, place, MPI_SUM, w.win);
      MPI_Win_flush(next, w.win);
      Expect(old == round);
    }
  };
  std::vector<std::jthread> threads(kThreads);
  for (int place = 0; place < kThreads; ++place) threads[place] = std::jthread(count_up, place);
  threads.clear();
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Win_sync(w.win);
  Expect(w.Begins(Words(kThreads, kRounds)));
  MPI_Win_unlock_all(w.win);
}

struct Case {
  std::string_view name;
  void (*run)();
};

constexpr Case kCases[] = {
    {"fences", Fences},        {"post-start", PostStartCompleteWait},
    {"locks", ExclusiveLocks}, {"requests", Requests},
    {"tickets", Tickets},      {"operations", Operations},
    {"strides", Strides},      {"blocked-target", BlockedTarget},
    {"flavours", Flavours},    {"halves", Halves},
    {"threads", Threads},
};

}  // namespace

int main(int argc, char** argv) {
  std::set<std::string_view> chosen(argv + 1, argv + argc);
  threaded = chosen.erase("--threads") > 0;
  const int wanted = threaded ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE;
  int threading = 0;
  MPI_Init_thread(&argc, &argv, wanted, &threading);
  rank = RankIn(MPI_COMM_WORLD);
  ranks = SizeOf(MPI_COMM_WORLD);
  Expect(threading >= wanted);
  next = (rank + 1) % ranks;
  previous = (rank + ranks - 1) % ranks;
  const bool all = chosen.empty();
  for (const Case& one : kCases) {
    if (!all && chosen.erase(one.name) == 0) continue;
    one.run();
    if (rank == 0) std::printf("%s: done\n", std::string(one.name).c_str());
    std::fflush(stdout);
  }
  Expect(chosen.empty());
  MPI_Finalize();
}
