// MPI programs for four ranks, chosen by the first argument. All but `sound` have a bug that their
// usual timing hides, or are there to meet a fault.

#include <mpi.h>

#include <array>
#include <chrono>
#include <cstdio>
#include <fstream>
#include <map>
#include <numeric>
#include <string>
#include <thread>

namespace {

constexpr int kWorkers = 3;

void Work(int milliseconds) {
  std::this_thread::sleep_for(std::chrono::milliseconds(milliseconds));
}
void Send(int value, int to, int tag) { MPI_Send(&value, 1, MPI_INT, to, tag, MPI_COMM_WORLD); }
int Receive(int from, int tag) {
  int value = 0;
  MPI_Recv(&value, 1, MPI_INT, from, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  return value;
}

// Gives rank 0 the workers' ranks, in the order that their reports came.
std::array<int, kWorkers> Reports(int rank, int tag) {
  std::array<int, kWorkers> order{};
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == 0) {
    for (int& worker : order) worker = Receive(MPI_ANY_SOURCE, tag);
  } else {
    Work(25 * rank);
    MPI_Ssend(&rank, 1, MPI_INT, 0, tag, MPI_COMM_WORLD);
  }
  return order;
}

bool Sound(int rank) {
  bool right = true;
  for (int round = 0; round < 2; ++round) {
    const auto order = Reports(rank, 0);
    right = right && (rank != 0 || std::accumulate(order.begin(), order.end(), 0) == 6);
  }
  return right;
}

// It is wrong only if two rounds have unusual winners.
bool TwoAtOnce(int rank) {
  std::array<int, 3> winners{};
  for (int round = 0; round < 3; ++round) winners[round] = Reports(rank, round)[0];
  return winners[0] != 3 || winners[2] != 2;
}

// Rank 0 means its wildcard for rank 1's message, and hangs if it takes rank 2's.
bool Steal(int rank) {
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == 0) {
    Receive(MPI_ANY_SOURCE, MPI_ANY_TAG);
    Receive(2, 2);
  } else if (rank < 3) {
    Work(60 * (rank - 1));
    Send(rank, 0, rank);
  }
  return true;
}

// A manager that probes takes the last worker's farewell to mean that all results are in.
bool Farewell(int rank) {
  enum { kResult, kFarewell };
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank != 0) {
    for (int piece = 0; piece < 4; ++piece) Send(1, 0, kResult);
    if (rank == kWorkers) Work(80);
    Send(0, 0, kFarewell);
    return true;
  }
  int results = 0;
  int reported = 0;
  for (int farewells = 0; farewells < kWorkers;) {
    MPI_Status status;
    MPI_Probe(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &status);
    results += Receive(status.MPI_SOURCE, status.MPI_TAG);
    if (status.MPI_TAG != kFarewell) continue;
    ++farewells;
    if (status.MPI_SOURCE == kWorkers) reported = results;
  }
  return reported == 4 * kWorkers;
}

// It has no wildcard.
bool WaitAny(int rank) {
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == 1 || rank == 2) {
    Work(60 * (rank - 1));
    Send(rank, 0, 0);
  }
  if (rank != 0) return true;
  std::array<int, 2> values{};
  std::array<MPI_Request, 2> requests{};
  for (int i = 0; i < 2; ++i)
    MPI_Irecv(&values[i], 1, MPI_INT, i + 1, 0, MPI_COMM_WORLD, &requests[i]);
  int first = 0;
  MPI_Waitany(2, requests.data(), &first, MPI_STATUS_IGNORE);
  MPI_Waitall(2, requests.data(), MPI_STATUSES_IGNORE);
  return first == 0;
}

// Prints the order in which many results came, which differs from run to run.
bool Scramble(int rank) {
  std::string order;
  for (int piece = 0; piece < (rank == 0 ? 50 * kWorkers : 50); ++piece) {
    if (rank == 0) order += std::to_string(Receive(MPI_ANY_SOURCE, 0));
    if (rank != 0) Send(rank, 0, 0);
    if (rank != 0) Work(piece % (rank + 1) == 0 ? 1 : 0);
  }
  if (rank == 0) std::printf("order %s\n", order.c_str());
  return true;
}

// Each step's messages have its number for their tag, and rank 0 saves the total after each.
bool Checkpoints(int rank) {
  std::array<int, 2> state{};  // The next step, and the total.
  if (rank == 0) std::ifstream("checkpoint") >> state[0] >> state[1];
  MPI_Bcast(state.data(), 2, MPI_INT, 0, MPI_COMM_WORLD);
  if (rank == 0) std::printf("from step %d\n", state[0]);
  std::fflush(stdout);
  for (auto& [step, total] = state; step < 10; ++step) {
    if (rank != 0) Send(rank * step, 0, step);
    for (int from = 1; rank == 0 && from <= kWorkers; ++from) total += Receive(from, step);
    if (rank == 0) std::ofstream("checkpoint") << step + 1 << ' ' << total << '\n';
    MPI_Barrier(MPI_COMM_WORLD);
  }
  if (rank == 0) std::printf("total %d\n", state[1]);
  return true;
}

// The last number of each block is the sum of the others.
bool Checksum(int rank) {
  std::array<unsigned, 1000> block{};
  int damaged = 0;
  for (int round = 0; round < 20 && rank < 2; ++round) {
    if (rank == 1) {
      std::iota(block.begin(), block.end(), round);
      block.back() = std::accumulate(block.begin(), block.end() - 1, 0U);
      MPI_Send(block.data(), block.size(), MPI_UNSIGNED, 0, 0, MPI_COMM_WORLD);
    } else {
      MPI_Recv(block.data(), block.size(), MPI_UNSIGNED, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
      if (block.back() != std::accumulate(block.begin(), block.end() - 1, 0U)) ++damaged;
    }
  }
  if (rank == 0) std::printf("%d damaged\n", damaged);
  return true;
}

}  // namespace

int main(int argc, char** argv) {
  const std::map<std::string, bool (*)(int)> programs{
      {"sound", Sound},       {"two-at-once", TwoAtOnce},  {"steal", Steal},
      {"farewell", Farewell}, {"wait-any", WaitAny},       {"scramble", Scramble},
      {"checksum", Checksum}, {"checkpoints", Checkpoints}};
  if (argc != 2 || !programs.contains(argv[1])) return 2;
  MPI_Init(&argc, &argv);
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  const bool right = programs.at(argv[1])(rank);
  if (rank == 0) std::puts(right ? "right" : "WRONG");
  std::fflush(stdout);
  MPI_Finalize();
  return right ? 0 : 1;
}
