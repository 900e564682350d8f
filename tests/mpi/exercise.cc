// What a correct MPI program may do, with every result checked. It needs an even number of ranks.
//
//   exercise            runs the usual cases
//   exercise CASE...    runs those named

#include <mpi.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <numeric>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

namespace {

using Bytes = std::vector<uint8_t>;

int rank;
int ranks;
int partner;  // Ranks work in pairs, of which the even one leads.
bool leads;

void Expect(bool holds, int line = __builtin_LINE()) {
  if (holds) return;
  std::fprintf(stderr, "exercise.cc:%d: failed on rank %d\n", line, rank);
  MPI_Abort(MPI_COMM_WORLD, 3);
}

Bytes Pattern(size_t size, uint64_t seed) {
  Bytes bytes(size);
  for (uint8_t& byte : bytes)
    byte = (seed = seed * 6364136223846793005U + 1442695040888963407U) >> 56;
  return bytes;
}

int Count(const MPI_Status& status) {
  int count = 0;
  MPI_Get_count(&status, MPI_BYTE, &count);
  return count;
}

MPI_Request StartSend(const Bytes& bytes, int tag, MPI_Comm comm = MPI_COMM_WORLD) {
  MPI_Request request;
  MPI_Isend(bytes.data(), static_cast<int>(bytes.size()), MPI_BYTE, partner, tag, comm, &request);
  return request;
}

MPI_Request StartReceive(Bytes& bytes, int source, int tag, MPI_Comm comm = MPI_COMM_WORLD) {
  MPI_Request request;
  MPI_Irecv(bytes.data(), static_cast<int>(bytes.size()), MPI_BYTE, source, tag, comm, &request);
  return request;
}

MPI_Status Wait(MPI_Request request) {
  MPI_Status status;
  MPI_Wait(&request, &status);
  return status;
}

// Returns once the partner has come this far too.
void Meet() {
  constexpr int kTag = 32000;
  MPI_Sendrecv(nullptr, 0, MPI_BYTE, partner, kTag, nullptr, 0, MPI_BYTE, partner, kTag,
               MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

// Around the largest message that is tiny, that is never cut, that fits one or two datagrams, that
// is short, and that fits one offload batch.
std::vector<int> BoundarySizes() {
  std::vector<int> sizes = {0, 1, 3'000'001};
  for (const int boundary : {64, 128, 1024, 2 * 1433, 16384, 44 * 1433, 65536, 131072}) {
    for (int step = -1; step <= 1; ++step) sizes.push_back(boundary + step);
  }
  for (int size = 1400; size <= 1473; ++size) sizes.push_back(size);
  return sizes;
}

void Sizes() {
  constexpr uint8_t kUntouched = 0xa5;
  for (const int size : BoundarySizes()) {
    for (const bool expected : {true, false}) {
      const Bytes sent = Pattern(size, rank + size);
      Bytes got(size + 1, kUntouched);
      MPI_Request receive = expected ? StartReceive(got, partner, 1) : MPI_REQUEST_NULL;
      if (expected) Meet();
      MPI_Request send = StartSend(sent, 1);
      if (!expected) {
        Meet();
        receive = StartReceive(got, partner, 1);
      }
      Expect(Count(Wait(receive)) == size && got.back() == kUntouched);
      got.pop_back();
      Expect(got == Pattern(size, partner + size));
      Wait(send);
    }
  }
}

void Wildcards() {
  constexpr int kEach = 100;
  const auto message = [](int from, int nth) {
    return Pattern(nth % 10 == 0 ? 70'000 : nth, from);
  };
  if (rank != 0) {
    for (int nth = 0; nth < kEach; ++nth) {
      const Bytes sent = message(rank, nth);
      MPI_Send(sent.data(), static_cast<int>(sent.size()), MPI_BYTE, 0, nth, MPI_COMM_WORLD);
    }
    return;
  }
  std::vector<int> next(ranks);
  for (int left = (ranks - 1) * kEach; left > 0; --left) {
    Bytes got(70'000);
    const MPI_Status status = Wait(StartReceive(got, MPI_ANY_SOURCE, MPI_ANY_TAG));
    got.resize(Count(status));
    Expect(status.MPI_TAG == next[status.MPI_SOURCE]++ &&
           got == message(status.MPI_SOURCE, status.MPI_TAG));
  }
}

void Synchronous() {
  for (const int size : {0, 8, 5000, 200'000}) {
    Bytes bytes = Pattern(size, leads ? 1 : 2);
    MPI_Request send = MPI_REQUEST_NULL;
    if (leads) MPI_Issend(bytes.data(), size, MPI_BYTE, partner, 1, MPI_COMM_WORLD, &send);
    if (!leads) MPI_Probe(partner, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    Meet();
    int done = 0;
    if (leads) MPI_Test(&send, &done, MPI_STATUS_IGNORE);
    Expect(done == 0);
    Meet();
    Wait(leads ? send : StartReceive(bytes, partner, 1));
    Expect(bytes == Pattern(size, 1));
  }
}

void Probes() {
  int found = 0;
  MPI_Iprobe(MPI_ANY_SOURCE, 1, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
  Expect(found == 0);
  for (const int size : {0, 8, 5000, 200'000}) {
    Meet();
    const Bytes first = Pattern(size, 1);
    const Bytes second = Pattern(size + 1, 2);
    MPI_Request sends[] = {StartSend(first, 2), StartSend(second, 2)};
    MPI_Status status;
    MPI_Probe(partner, MPI_ANY_TAG, MPI_COMM_WORLD, &status);
    Expect(status.MPI_SOURCE == partner && status.MPI_TAG == 2 && Count(status) == size);
    MPI_Message claimed;
    MPI_Mprobe(MPI_ANY_SOURCE, 2, MPI_COMM_WORLD, &claimed, &status);
    Expect(status.MPI_SOURCE == partner && Count(status) == size);
    Bytes got(size + 1);
    Wait(StartReceive(got, partner, 2));
    Expect(got == second);
    got.resize(size);
    MPI_Mrecv(got.data(), size, MPI_BYTE, &claimed, MPI_STATUS_IGNORE);
    Expect(got == first);
    MPI_Waitall(2, sends, MPI_STATUSES_IGNORE);
  }
}

bool Cancelled(MPI_Request request) {
  MPI_Cancel(&request);
  const MPI_Status status = Wait(request);
  int cancelled = 0;
  MPI_Test_cancelled(&status, &cancelled);
  return cancelled != 0;
}

void Cancel() {
  const Bytes sent = Pattern(100'000, 1);
  Bytes got(sent.size());
  Expect(Cancelled(StartReceive(got, partner, 1)) &&
         Cancelled(StartReceive(got, MPI_ANY_SOURCE, 1)));
  Meet();
  MPI_Request receive = StartReceive(got, partner, 1);
  Wait(StartSend(sent, 1));
  Meet();
  Expect(!Cancelled(receive) && got == sent);
}

void Truncation() {
  MPI_Comm comm;
  MPI_Comm_dup(MPI_COMM_WORLD, &comm);
  MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
  for (const int size : {2, 5000, 200'000}) {
    const Bytes sent = Pattern(size, 1);
    MPI_Request send = StartSend(sent, 1, comm);
    Bytes got(size);
    int kind = 0;
    MPI_Error_class(MPI_Recv(got.data(), size / 2, MPI_BYTE, partner, 1, comm, MPI_STATUS_IGNORE),
                    &kind);
    Expect(kind == MPI_ERR_TRUNCATE &&
           std::count(got.begin() + size / 2, got.end(), 0) == size / 2);
    Wait(send);
  }
  MPI_Comm_free(&comm);
}

void Datatypes() {
  constexpr int kCount = 50'000;
  MPI_Datatype every_other;
  MPI_Type_vector(kCount, 1, 2, MPI_INT, &every_other);
  MPI_Type_commit(&every_other);
  std::vector<int> sent(2 * kCount);
  std::iota(sent.begin(), sent.end(), 0);
  std::vector<int> got(2 * kCount, -1);
  MPI_Sendrecv(sent.data(), 1, every_other, partner, 1, got.data(), 1, every_other, partner, 1,
               MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  for (int i = 0; i < 2 * kCount; ++i) Expect(got[i] == (i % 2 == 0 ? i : -1));
  MPI_Type_free(&every_other);
}

void Communicators() {
  std::vector<MPI_Comm> comms(200);
  std::vector<Bytes> sent;
  std::vector<MPI_Request> sends;
  for (MPI_Comm& comm : comms) {
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    sent.push_back(Pattern(100, sent.size()));
    sends.push_back(StartSend(sent.back(), 1, comm));
  }
  for (size_t i = comms.size(); i-- > 0;) {
    Bytes got(100);
    Wait(StartReceive(got, MPI_ANY_SOURCE, MPI_ANY_TAG, comms[i]));
    Expect(got == sent[i]);
  }
  for (MPI_Request send : sends) Wait(send);
  for (MPI_Comm& comm : comms) MPI_Comm_free(&comm);
}

void Collectives() {
  for (const int count : {1, 1000, 100'000}) {
    std::vector<int> mine(static_cast<size_t>(count) * ranks, rank + 1);
    std::vector<int> all(mine.size());
    MPI_Allreduce(mine.data(), all.data(), count, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    Expect(std::count(all.begin(), all.end(), ranks * (ranks + 1) / 2) == count);
    MPI_Request request;
    MPI_Ialltoall(mine.data(), count, MPI_INT, all.data(), count, MPI_INT, MPI_COMM_WORLD,
                  &request);
    Wait(request);
    for (size_t i = 0; i < all.size(); ++i) Expect(all[i] == static_cast<int>(i) / count + 1);
    MPI_Bcast(mine.data(), count, MPI_INT, ranks - 1, MPI_COMM_WORLD);
    Expect(std::count(mine.begin(), mine.begin() + count, ranks) == count);
  }
}

// Each rank names two edges to the next and one to itself, so their descriptions differ in size.
void Graphs() {
  const std::vector<int> destinations{(rank + 1) % ranks, rank, (rank + 1) % ranks};
  const int degree = 3;
  for (int round = 0; round < 50; ++round) {
    MPI_Comm graph;
    MPI_Dist_graph_create(MPI_COMM_WORLD, 1, &rank, &degree, destinations.data(),
                          destinations.data(), MPI_INFO_NULL, 0, &graph);
    int in = 0;
    int out = 0;
    int weighted = 0;
    MPI_Dist_graph_neighbors_count(graph, &in, &out, &weighted);
    Expect(in == degree && out == degree);
    MPI_Comm_free(&graph);
  }
}

void Threads() {
  std::vector<std::jthread> threads(4);
  for (int tag = 0; tag < 4; ++tag) {
    threads[tag] = std::jthread([tag] {
      for (int nth = 0; nth < 40; ++nth) {
        const Bytes sent = Pattern(100'000 >> nth % 16, tag + nth);
        Bytes got(sent.size());
        MPI_Request send = StartSend(sent, tag);
        Wait(StartReceive(got, partner, tag));
        Wait(send);
        Expect(got == sent);
      }
    });
  }
}

void Fork() {
  const Bytes sent = Pattern(5'000'000, 1);
  Bytes got(sent.size());
  MPI_Request receive = StartReceive(got, partner, 1);
  MPI_Request send = StartSend(sent, 1);
  const pid_t child = fork();
  if (child == 0) std::exit(0);  // With the destructors of every library.
  int outcome = -1;
  // NOLINTNEXTLINE(bugprone-command-processor): programs do this, and so must the test.
  Expect(waitpid(child, &outcome, 0) == child && outcome == 0 && std::system("true") == 0);
  Wait(receive);
  Wait(send);
  Expect(got == sent);
}

// The datatype is one row of three: contiguous, and not at the start of the buffer.
void LowerBound() {
  constexpr int kRow = 1000;
  const Bytes sent = Pattern(3 * kRow, 1);
  const int size = 3 * kRow;
  const int start = kRow;
  MPI_Datatype row;
  MPI_Type_create_subarray(1, &size, &kRow, &start, MPI_ORDER_C, MPI_BYTE, &row);
  MPI_Type_commit(&row);
  MPI_Request send;
  MPI_Send_init(sent.data(), 1, row, partner, 1, MPI_COMM_WORLD, &send);
  for (int round = 0; round < 2; ++round) {
    Bytes got(kRow);
    MPI_Start(&send);
    Wait(StartReceive(got, partner, 1));
    MPI_Wait(&send, MPI_STATUS_IGNORE);
    Expect(std::equal(got.begin(), got.end(), sent.begin() + start));
  }
  MPI_Request_free(&send);
  MPI_Type_free(&row);
}

// Each synchronous send is acknowledged once, and no sooner than it is received.
void ClaimedSynchronous() {
  for (int round = 0; round < 3; ++round) {
    int word = -1;
    int done = 0;
    MPI_Request send;
    MPI_Issend(&round, 1, MPI_INT, partner, 1, MPI_COMM_WORLD, &send);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Test(&send, &done, MPI_STATUS_IGNORE);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Message message;
    MPI_Mprobe(partner, 1, MPI_COMM_WORLD, &message, MPI_STATUS_IGNORE);
    MPI_Mrecv(&word, 1, MPI_INT, &message, MPI_STATUS_IGNORE);
    Wait(send);
    Expect(done == 0 && word == round);
  }
}

// Rank 1 is sent to by a rank that finishes at once.
void LastWord() {
  int word = rank == 0 ? 42 : 0;
  if (rank == 0) MPI_Send(&word, 1, MPI_INT, 1, 1, MPI_COMM_WORLD);
  if (rank == 1) MPI_Recv(&word, 1, MPI_INT, MPI_ANY_SOURCE, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  Expect(rank > 1 || word == 42);
}

MPI_Request StartOwnSend(const Bytes& bytes) {
  MPI_Request request;
  MPI_Isend(bytes.data(), static_cast<int>(bytes.size()), MPI_BYTE, 0, 1, MPI_COMM_SELF, &request);
  return request;
}

// A send to oneself is complete once it has been received.
void OwnSend() {
  for (const int size : {0, 4, 5000, 200'000}) {
    const Bytes sent = Pattern(size, 1);
    for (int round = 0; round < 50; ++round) {
      Bytes got(size);
      MPI_Request send = StartOwnSend(sent);
      Wait(StartReceive(got, 0, 1, MPI_COMM_SELF));
      int done = 0;
      MPI_Test(&send, &done, MPI_STATUS_IGNORE);
      Expect(done != 0 && got == sent);
    }
  }
}

// The message is either cancelled or delivered.
void CancelOwnSend() {
  for (int round = 0; round < 200; ++round) {
    const Bytes sent = Pattern(4, round);
    if (Cancelled(StartOwnSend(sent))) continue;
    Bytes got(sent.size());
    Wait(StartReceive(got, 0, 1, MPI_COMM_SELF));
    Expect(got == sent);
  }
  int left = 0;
  MPI_Iprobe(0, 1, MPI_COMM_SELF, &left, MPI_STATUS_IGNORE);
  Expect(left == 0);
}

// The sender is in MPI_Finalize long before the receive is posted, so this must be the last case.
void FreedSend() {
  static const Bytes kSent = Pattern(1 << 20, 1);
  if (leads) {
    MPI_Request send = StartSend(kSent, 1);
    MPI_Request_free(&send);
    return;
  }
  sleep(4);
  Bytes got(kSent.size());
  Wait(StartReceive(got, partner, 1));
  Expect(got == kSent);
}

// Each rank needs more than 4 GiB of memory.
void Huge() {
  std::vector<uint64_t> words((size_t{1} << 29) + 1000);
  const auto word = [](size_t index) { return index * 0x9e3779b97f4a7c15; };
  const int count = static_cast<int>(words.size());
  if (leads) {
    for (size_t i = 0; i < words.size(); ++i) words[i] = word(i);
    MPI_Send(words.data(), count, MPI_UINT64_T, partner, 1, MPI_COMM_WORLD);
  } else {
    MPI_Recv(words.data(), count, MPI_UINT64_T, partner, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    for (size_t i = 0; i < words.size(); ++i) Expect(words[i] == word(i));
  }
}

struct Case {
  std::string_view name;
  void (*run)();
  bool usual = true;
};

constexpr Case kCases[] = {
    {"sizes", Sizes},
    {"wildcards", Wildcards},
    {"synchronous", Synchronous},
    {"probes", Probes},
    {"cancel", Cancel},
    {"truncation", Truncation},
    {"datatypes", Datatypes},
    {"lower-bound", LowerBound},
    {"claimed-synchronous", ClaimedSynchronous},
    {"communicators", Communicators},
    {"collectives", Collectives},
    {"graphs", Graphs},
    {"threads", Threads},
    {"fork", Fork},
    {"huge", Huge, false},
    {"own-send", OwnSend, false},
    {"cancel-own-send", CancelOwnSend, false},
    {"last-word", LastWord},
    {"freed-send", FreedSend, false},
};

}  // namespace

int main(int argc, char** argv) {
  int threading = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &threading);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  Expect(threading == MPI_THREAD_MULTIPLE && ranks % 2 == 0);
  partner = rank ^ 1;
  leads = rank < partner;
  int ran = 0;
  for (const Case& one : kCases) {
    if (argc == 1 ? !one.usual : std::find(argv + 1, argv + argc, one.name) == argv + argc)
      continue;
    if (ran++ > 0) MPI_Barrier(MPI_COMM_WORLD);
    one.run();
    if (rank == 0) std::printf("%s: done\n", std::string(one.name).c_str());
    std::fflush(stdout);
  }
  Expect(argc == 1 || ran == argc - 1);
  MPI_Finalize();
}
