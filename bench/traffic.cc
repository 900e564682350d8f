// Keeps a network busy for bench/diagnosis: `traffic all-to-all|incast SECONDS`.

#include <mpi.h>

#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

int main(int argc, char** argv) {
  constexpr int kBytes = 48 << 10;
  MPI_Init(&argc, &argv);
  if (argc != 3) MPI_Abort(MPI_COMM_WORLD, 2);
  const bool incast = std::string(argv[1]) == "incast";
  int rank = 0;
  int ranks = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  std::vector<char> out(static_cast<size_t>(kBytes) * ranks);
  std::vector<char> in(out.size());
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == 0) std::puts("begun");
  std::fflush(stdout);
  const double end = MPI_Wtime() + std::strtod(argv[2], nullptr);
  for (int more = 1; more != 0; MPI_Bcast(&more, 1, MPI_INT, 0, MPI_COMM_WORLD)) {
    std::vector<MPI_Request> requests;
    for (int peer = 0; peer < ranks; ++peer) {
      const size_t place = static_cast<size_t>(kBytes) * peer;
      if (peer != rank && (!incast || rank == 0))
        MPI_Irecv(&in[place], kBytes, MPI_BYTE, peer, 0, MPI_COMM_WORLD, &requests.emplace_back());
      if (peer != rank && (!incast || peer == 0))
        MPI_Isend(&out[place], kBytes, MPI_BYTE, peer, 0, MPI_COMM_WORLD, &requests.emplace_back());
    }
    MPI_Waitall(static_cast<int>(requests.size()), requests.data(), MPI_STATUSES_IGNORE);
    more = MPI_Wtime() < end ? 1 : 0;
  }
  MPI_Finalize();
}
