// Times what an MPI job relies on besides raw speed. It needs two ranks that share a clock.
//
//   mpi_timings depth       100,000 posted or unexpected messages beside 10,000, in three orders
//   mpi_timings computing   how long a message takes while its sender makes no call
//   mpi_timings finalize    MPI_Finalize, right after a last message
//
// Build: mpicxx -O2 -std=c++20 mpi_timings.cc -o mpi_timings

#include <mpi.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <numeric>
#include <random>
#include <string_view>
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

}  // namespace

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  const std::string_view mode = argc == 2 ? argv[1] : "";
  if (mode == "depth") {
    Depth();
  } else if (mode == "computing") {
    Computing();
  } else if (mode == "finalize") {
    int word = 0;
    MPI_Bcast(&word, 1, MPI_INT, 0, MPI_COMM_WORLD);
  } else {
    std::fputs("usage: mpi_timings depth|computing|finalize\n", stderr);
    MPI_Abort(MPI_COMM_WORLD, 2);
  }
  const double start = Now();
  MPI_Finalize();
  if (mode == "finalize") std::printf("rank %d: finalize_ms=%.0f\n", rank, (Now() - start) * 1e3);
}
