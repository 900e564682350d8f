#include "transports/local_host.h"

#include <sys/ipc.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <fstream>
#include <string>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_format.h"
#include "base/random.h"
#include "base/subnet.h"
#include "process/descriptor.h"
#include "wire/checksum.h"

namespace holdfast {
namespace {

// Another user can send to a doorbell too, and must not keep its owner reading.
constexpr int kMaxWakesCleared = 64;

std::optional<uint64_t> HostId() {
  std::string boot;
  struct stat network {};
  struct stat ipc {};
  if (!(std::ifstream("/proc/sys/kernel/random/boot_id") >> boot) ||
      stat("/proc/thread-self/ns/net", &network) != 0 ||
      stat("/proc/thread-self/ns/ipc", &ipc) != 0)
    return std::nullopt;
  return Mix(Mix(wire::Hash(std::as_bytes(std::span(boot))), geteuid()),
             Mix(network.st_ino, ipc.st_ino));
}

// An endpoint's doorbell is a socket in Linux's abstract namespace, which keeps nothing of a
// process that has gone. So it also shows whether the endpoint exists.
struct DoorbellAddress : sockaddr_un {
  DoorbellAddress(uint64_t host, uint64_t name) : sockaddr_un{AF_UNIX} {
    absl::SNPrintF(&sun_path[1], sizeof sun_path - 1, "holdfast-2-%016x%016x", host, name);
  }
  const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(this); }
  socklen_t size() const {
    return static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 + std::strlen(&sun_path[1]));
  }
};

Descriptor NewSocket() {
  return Descriptor(socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
}

// A segment cannot shrink, so no access to it can fault.
LocalHost::Attachment AttachSegment(int id) {
  void* memory = shmat(id, nullptr, 0);
  if (reinterpret_cast<intptr_t>(memory) == -1) return {};
  std::shared_ptr<SharedQueue> queue(static_cast<SharedQueue*>(memory), shmdt);
  shmid_ds status{};
  if (shmctl(id, IPC_STAT, &status) != 0 || status.shm_segsz != sizeof(SharedQueue) ||
      status.shm_perm.cuid != geteuid())
    return {};
  madvise(memory, sizeof(SharedQueue), MADV_DONTFORK);
  madvise(memory, sizeof(SharedQueue), MADV_DONTDUMP);
  return {std::move(queue), status.shm_cpid};
}

// The low half of a name is the id of its segment. The rest is random, since ids are reused.
class SystemHost final : public LocalHost {
 public:
  SystemHost(uint64_t host, uint64_t name, std::shared_ptr<SharedQueue> queue)
      : host_(host), name_(name), queue_(std::move(queue)) {}

  bool Listen() const {
    const DoorbellAddress own(host_, name_);
    return caller_.valid() && doorbell_.valid() &&
           bind(doorbell_.get(), own.get(), own.size()) == 0;
  }

  uint64_t host() const override { return host_; }
  uint64_t name() const override { return name_; }
  SharedQueue& queue() override { return *queue_; }
  std::vector<int> descriptors() const override { return {doorbell_.get()}; }

  void ClearWakes() override {
    for (int i = 0; i < kMaxWakesCleared && recv(doorbell_.get(), nullptr, 0, 0) >= 0;) ++i;
  }

  Attachment Attach(uint64_t name) override { return AttachSegment(static_cast<int32_t>(name)); }

  // Connecting sends nothing, so it neither wakes the peer nor queues up at one that is stopped.
  bool Exists(uint64_t name) override {
    const DoorbellAddress peer(host_, name);
    return connect(caller_.get(), peer.get(), peer.size()) == 0 || errno != ECONNREFUSED;
  }

  // A wake-up counts against its socket's buffer until it is read, which a peer that is stopped
  // never does. So a socket that refuses one is replaced. If a new one refuses too, the peer's
  // doorbell is full, and so rings already.
  bool Wake(uint64_t name) override {
    const DoorbellAddress peer(host_, name);
    const auto ring = [&] {
      return sendto(caller_.get(), nullptr, 0, MSG_NOSIGNAL, peer.get(), peer.size()) == 0 ||
             errno == ECONNREFUSED;
    };
    if (ring()) return true;
    Descriptor fresh = NewSocket();
    if (!fresh.valid()) return false;
    caller_ = std::move(fresh);
    return ring() || errno == EAGAIN;
  }

  int Read(int process, std::span<const iovec> to, std::span<const iovec> from) override {
    size_t size = 0;
    for (const iovec& part : to) size += part.iov_len;
    const ssize_t read =
        process_vm_readv(process, to.data(), to.size(), from.data(), from.size(), 0);
    return read < 0 ? errno : static_cast<size_t>(read) < size ? EFAULT : 0;
  }

 private:
  uint64_t host_;
  uint64_t name_;
  std::shared_ptr<SharedQueue> queue_;
  Descriptor doorbell_ = NewSocket();
  Descriptor caller_ = NewSocket();  // A doorbell that connected would hear only that one peer.
};

}  // namespace

std::unique_ptr<LocalHost> OpenLocalHost(uint64_t seed) {
  const std::optional<uint64_t> host = HostId();
  const int id = host ? shmget(IPC_PRIVATE, sizeof(SharedQueue), S_IRUSR | S_IWUSR) : -1;
  if (id < 0) return nullptr;
  std::shared_ptr<SharedQueue> queue;
  {
    // The segment then goes with its last user. Until then, Linux still lets others attach.
    const absl::Cleanup remove = [id] { shmctl(id, IPC_RMID, nullptr); };
    queue = AttachSegment(id).queue;
  }
  if (!queue) return nullptr;
  auto opened = std::make_unique<SystemHost>(
      *host, ((seed | 1) << 32 & kLocalNameBits) | static_cast<uint32_t>(id), std::move(queue));
  return opened->Listen() ? std::move(opened) : nullptr;
}

}  // namespace holdfast
