// Times what an MPI job relies on besides raw speed. The ranks must share a clock.
//
//   mpi_timings depth       100,000 posted or unexpected messages beside 10,000, in three orders
//   mpi_timings computing   how long a message takes while its sender makes no call
//   mpi_timings finalize    MPI_Finalize, right after a last message
//   mpi_timings last-first  peak memory, when the last of 100,000 sends of 16 KiB is wanted first
//   mpi_timings flood       peak memory, when 20 million sends meet a receiver that starts late
//   mpi_timings incast      what rank 0 takes from all the others at once
//   mpi_timings collectives a barrier, a small allreduce and an all-to-all of 16 KiB
//
// Build: mpicxx -O2 -std=c++20 mpi_timings.cc -o mpi_timings

#include <mpi.h>
#include <sys/resource.h>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <numeric>
#include <random>
#include <string_view>
#include <thread>
#include <vector>

namespace {

int rank;

double Now() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

// Rank 0 sends tags in ascending order, and rank 1 posts its receives in `order`.
double MatchAll(int count, std::string_view order, bool unexpected) {
  std::vector<int> tags(count);
  std::iota(tags.begin(), tags.end(), 0);
  if (rank == 1 && order == "reverse") std::reverse(tags.begin(), tags.end());
  if (rank == 1 && order == "random") std::shuffle(tags.begin(), tags.end(), std::mt19937(1));
  std::vector<MPI_Request> requests(count);
  MPI_Barrier(MPI_COMM_WORLD);
  const double start = Now();
  const bool first = (rank == 0) == unexpected;
  if (!first) MPI_Barrier(MPI_COMM_WORLD);
  for (int i = 0; i < count; ++i) {
    if (rank == 0) MPI_Isend(&tags[i], 1, MPI_INT, 1, tags[i], MPI_COMM_WORLD, &requests[i]);
    if (rank == 1) MPI_Irecv(&tags[i], 1, MPI_INT, 0, tags[i], MPI_COMM_WORLD, &requests[i]);
  }
  if (first) MPI_Barrier(MPI_COMM_WORLD);
  MPI_Waitall(count, requests.data(), MPI_STATUSES_IGNORE);
  MPI_Barrier(MPI_COMM_WORLD);
  return Now() - start;
}

void Depth() {
  for (const bool unexpected : {false, true}) {
    for (const char* order : {"forward", "reverse", "random"}) {
      std::vector<double> ratios(5);
      for (double& ratio : ratios) {
        const double shallow = MatchAll(10'000, order, unexpected);
        ratio = MatchAll(100'000, order, unexpected) / shallow;
      }
      std::sort(ratios.begin(), ratios.end());
      if (rank == 0)
        std::printf("%s %s: median_ratio=%.1f\n", unexpected ? "unexpected" : "posted", order,
                    ratios[2]);
    }
  }
}

void Computing() {
  constexpr int kRounds = 20;
  constexpr double kComputeSeconds = 0.15;
  for (const int size : {8, 30'000, 1 << 20}) {
    std::vector<double> message(size / sizeof(double));
    double worst = 0;
    for (int round = 0; round < kRounds; ++round) {
      MPI_Barrier(MPI_COMM_WORLD);
      MPI_Request request;
      if (rank == 0) {
        message[0] = Now();
        MPI_Isend(message.data(), size, MPI_BYTE, 1, 0, MPI_COMM_WORLD, &request);
        while (Now() < message[0] + kComputeSeconds) {
        }
      } else {
        MPI_Irecv(message.data(), size, MPI_BYTE, 0, 0, MPI_COMM_WORLD, &request);
      }
      MPI_Wait(&request, MPI_STATUS_IGNORE);
      worst = std::max(worst, Now() - message[0]);
    }
    if (rank == 1) std::printf("%d bytes: worst_ms=%.1f\n", size, worst * 1e3);
  }
}

void ReportMemory(int wrong) {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  std::printf("rank %d: peak_mib=%ld wrong=%d\n", rank, usage.ru_maxrss / 1024, wrong);
}

void LastFirst() {
  constexpr int kCount = 100'000;
  constexpr int kWords = 4096;
  std::vector<int> words(kCount + kWords);  // Message n is the words from n on.
  std::iota(words.begin(), words.end(), 0);
  std::vector<MPI_Request> sends(rank == 0 ? kCount : 0);
  int wrong = 0;
  for (int nth = 0; nth < kCount; ++nth) {
    if (rank == 0) MPI_Isend(&words[nth], kWords, MPI_INT, 1, nth, MPI_COMM_WORLD, &sends[nth]);
    if (rank == 0) continue;
    const int tag = (nth + kCount - 1) % kCount;
    std::vector<int> got(kWords);
    MPI_Recv(got.data(), kWords, MPI_INT, 0, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    wrong += std::equal(got.begin(), got.end(), &words[tag]) ? 0 : 1;
  }
  MPI_Waitall(static_cast<int>(sends.size()), sends.data(), MPI_STATUSES_IGNORE);
  ReportMemory(wrong);
}

void Flood() {
  if (rank == 1) std::this_thread::sleep_for(std::chrono::seconds(3));
  int wrong = 0;
  for (int64_t nth = 0; nth < 20'000'000; ++nth) {
    int64_t word = rank == 0 ? nth : -1;
    if (rank == 0) MPI_Send(&word, 1, MPI_INT64_T, 1, 0, MPI_COMM_WORLD);
    if (rank == 1) MPI_Recv(&word, 1, MPI_INT64_T, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    wrong += word == nth ? 0 : 1;
  }
  ReportMemory(wrong);
}

void Incast() {
  constexpr int kSize = 1 << 20;
  constexpr int kEach = 24;
  int ranks = 0;
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  const int count = rank == 0 ? kEach * (ranks - 1) : kEach;
  std::vector<char> buffers(static_cast<size_t>(count) * kSize);
  std::vector<MPI_Request> requests(count);
  MPI_Barrier(MPI_COMM_WORLD);
  const double start = Now();
  for (int i = 0; i < count; ++i) {
    char* buffer = &buffers[static_cast<size_t>(i) * kSize];
    if (rank == 0)
      MPI_Irecv(buffer, kSize, MPI_BYTE, 1 + i / kEach, 0, MPI_COMM_WORLD, &requests[i]);
    if (rank != 0) MPI_Isend(buffer, kSize, MPI_BYTE, 0, 0, MPI_COMM_WORLD, &requests[i]);
  }
  MPI_Waitall(count, requests.data(), MPI_STATUSES_IGNORE);
  std::printf("rank %d: mbit_per_s=%.1f\n", rank, 8e-6 * count * kSize / (Now() - start));
}

void Collectives() {
  constexpr int kRounds = 1000;
  constexpr int kSize = 16 << 10;
  int ranks = 0;
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  const std::vector<char> sent(static_cast<size_t>(ranks) * kSize);
  std::vector<char> got(sent.size());
  const auto time = [](const char* name, auto collective) {
    for (int i = 0; i < kRounds / 10; ++i) collective();
    const double start = Now();
    for (int i = 0; i < kRounds; ++i) collective();
    if (rank == 0) std::printf("%s_us=%.1f\n", name, (Now() - start) * 1e6 / kRounds);
  };
  time("barrier", [] { MPI_Barrier(MPI_COMM_WORLD); });
  time("allreduce",
       [&] { MPI_Allreduce(sent.data(), got.data(), 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD); });
  time("alltoall", [&] {
    MPI_Alltoall(sent.data(), kSize, MPI_BYTE, got.data(), kSize, MPI_BYTE, MPI_COMM_WORLD);
  });
}

}  // namespace

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  const std::string_view mode = argc == 2 ? argv[1] : "";
  if (mode == "depth") {
    Depth();
  } else if (mode == "computing") {
    Computing();
  } else if (mode == "last-first") {
    LastFirst();
  } else if (mode == "flood") {
    Flood();
  } else if (mode == "incast") {
    Incast();
  } else if (mode == "collectives") {
    Collectives();
  } else if (mode == "finalize") {
    int word = 0;
    MPI_Bcast(&word, 1, MPI_INT, 0, MPI_COMM_WORLD);
  } else {
    std::fputs("usage: mpi_timings depth|computing|finalize|last-first|flood|incast|collectives\n",
               stderr);
    MPI_Abort(MPI_COMM_WORLD, 2);
  }
  const double start = Now();
  MPI_Finalize();
  if (mode == "finalize") std::printf("rank %d: finalize_ms=%.0f\n", rank, (Now() - start) * 1e3);
}
