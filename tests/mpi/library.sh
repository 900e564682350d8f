#!/usr/bin/env bash
# Sourced with the prefix of an MPI library, or '' for Debian's Open MPI. Keeps jobs on loopback.
# A job's output belongs in the file "said".

mpicxx=mpicxx.openmpi mpirun=mpirun.openmpi
[[ -z $1 ]] || export LD_RUN_PATH=$1/lib
[[ -z $1 ]] || mpicxx=$1/bin/mpicxx mpirun=$1/bin/mpirun
export FI_HOLDFAST_IFACE=lo OMPI_CXX=g++ MPICH_CXX=g++ OMPI_ALLOW_RUN_AS_ROOT=1 \
  OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_mpi_yield_when_idle=1 OMPI_MCA_plm_rsh_agent=false \
  OMPI_MCA_btl_tcp_if_include=lo
# shellcheck disable=SC2034  # It is for the script that sources this.
if [[ $("$mpirun" --version) == *HYDRA* ]]; then
  launch=("$mpirun" -hosts 127.0.0.1 -iface lo)
elif [[ $("$mpirun" --version) != *'Open MPI) 4'* ]]; then
  launch=("$mpirun" --oversubscribe) # It cannot be held to loopback: use `unshare -n`.
else
  launch=("$mpirun" --oversubscribe --mca oob_tcp_if_include lo)
fi

# The one in FI_PROVIDER_PATH, for all traffic.
use_provider() {
  export FI_PROVIDER_PATH FI_HOLDFAST_SUMMARY=yes OMPI_MCA_pml=cm OMPI_MCA_mtl=ofi \
    OMPI_MCA_mtl_ofi_provider_include=holdfast OMPI_MCA_btl=self MPIR_CVAR_CH4_NETMOD=ofi \
    MPIR_CVAR_NOLOCAL=1 FI_PROVIDER=holdfast
}

enter_scratch() {
  scratch=$(mktemp -d)
  trap 'rm -r "$scratch"' EXIT
  cd "$scratch" || exit 1
}

# The same, with TOOL and PROVIDER laid out in it as they are installed.
enter_prefix() {
  local tool provider
  tool=$(realpath "$1") provider=$(realpath "$2")
  enter_scratch
  install -D "$tool" bin/holdfast
  install -D "$provider" lib/libfabric/libholdfast-fi.so
}

compile() { "$mpicxx" -std=c++20 -O1 -Wall -Wextra -Werror -DOMPI_SKIP_MPICXX "$1" -o "$2" || exit 1; }

failures=0
fail() {
  echo "FAILED: ${FUNCNAME[-2]}: $1"
  cat said
  failures=$((failures + 1))
}
expect_said() { grep -Eq "$1" said || fail "nothing matches '$1'"; }
