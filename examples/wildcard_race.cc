// An MPI program with a bug that a healthy network hides. Run it on three ranks:
//
//   holdfast run -- mpirun -n 3 ./wildcard_race                                    # passes
//   holdfast run --faults 'hold=2s rank=1 peer=0' -- mpirun -n 3 ./wildcard_race   # fails
//
// Rank 1 reports to rank 0 before it tells rank 2 to, so its report seems bound to come first. MPI
// promises no such thing.

#include <mpi.h>

#include <cstdio>

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  int first = 1;
  int second = 0;

  if (rank == 0) {
    MPI_Recv(&first, 1, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Recv(&second, 1, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    std::puts(first == 1 ? "right: rank 1 came first"
                         : "WRONG: rank 2's report was taken for rank 1's");
  } else if (rank == 1) {
    MPI_Send(&rank, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
    MPI_Send(nullptr, 0, MPI_INT, 2, 0, MPI_COMM_WORLD);
  } else if (rank == 2) {
    MPI_Recv(nullptr, 0, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    for (const double done = MPI_Wtime() + 0.3; MPI_Wtime() < done;) {
    }  // Its share of the work.
    MPI_Send(&rank, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
  }

  MPI_Finalize();
  return first == 1 ? 0 : 1;
}
