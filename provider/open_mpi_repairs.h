// Steers Open MPI 4.1 round faults of its own that no setting avoids, by redirecting a few of its
// modules' calls. Each repair applies only to the releases that have the fault.
//
// Up to 4.1.5, a persistent send ignores the lower bound of a contiguous datatype, and so sends the
// wrong bytes. MPI_Alltoallw uses such sends. They are described to it as plain bytes instead.
//
// Up to 4.1.4, osc/rdma has three faults:
// - It deadlocks at the first access to a dynamic window between hosts, because
//   ompi_osc_rdma_find_dynamic_region() holds the lock that it then asks to share. Such a window is
//   left to osc/pt2pt.
// - It mistakes one rank for another if a window spans three or more hosts, and its
//   ranks are not a multiple of its hosts. It is told that each rank has a host of its own.
// - Within a host, it crashes on MPI_Compare_and_swap of 8 bytes to oneself, for which it gives
//   btl/ofi no memory handle. The processor then does the swap.
//
// In every 4.1, btl/ofi also sleeps for a second in MPI_Finalize, for the sake of libfabric's
// sockets provider. That sleep is skipped.

#ifndef HOLDFAST_PROVIDER_OPEN_MPI_REPAIRS_H_
#define HOLDFAST_PROVIDER_OPEN_MPI_REPAIRS_H_

namespace holdfast::provider {

// Call it at every fi_getinfo(). MPI_Init makes one before it sets up btl/ofi, and another after it
// has loaded osc/rdma. Does nothing in a process that has not loaded those modules, of those
// versions.
void RepairOpenMpi();

}  // namespace holdfast::provider

#endif  // HOLDFAST_PROVIDER_OPEN_MPI_REPAIRS_H_
