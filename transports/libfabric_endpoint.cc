#include "transports/libfabric_endpoint.h"

#include <rdma/fi_cm.h>
#include <rdma/fi_errno.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/text.h"
#include "transports/ip.h"
#include "transports/libfabric_library.h"
#include "transports/udp_socket.h"

namespace holdfast {
namespace {

using Info = LibfabricLibrary::Info;

constexpr size_t kSendSlots = 128;
constexpr size_t kReceiveSlots = 512;
constexpr size_t kMaxDatagram = 16384;

// libfabric's private OFI_GETINFO_HIDDEN, the same in 1.17 and 2.x. Without it,
// FI_PROVIDER=holdfast would hide the very provider that holdfast runs on. It also turns off the
// filter by name.
constexpr uint64_t kIncludeHidden = uint64_t{1} << 60;

bool UsesIp(const fi_info& info) {
  return info.addr_format == FI_SOCKADDR || info.addr_format == FI_SOCKADDR_IN ||
         info.addr_format == FI_SOCKADDR_IN6;
}

bool SamePort(const fi_info& a, const fi_info& b) {
  const auto source = [](const fi_info& info) {
    return std::span(static_cast<const std::byte*>(info.src_addr), info.src_addrlen);
  };
  return std::strcmp(a.domain_attr->name, b.domain_attr->name) == 0 &&
         std::ranges::equal(source(a), source(b));
}

// holdfast's own provider offers no datagram endpoints, so this can never find it. There is one for
// each port of each device.
std::vector<Info> Find(const LibfabricLibrary& library, const std::string& provider,
                       const SocketAddress* source) {
  const Info hints = library.Copy(nullptr);
  hints->ep_attr->type = FI_EP_DGRAM;
  hints->caps = FI_MSG;
  hints->mode = FI_CONTEXT | FI_CONTEXT2 | FI_MSG_PREFIX;
  hints->domain_attr->threading = FI_THREAD_DOMAIN;
  hints->domain_attr->mr_mode = FI_MR_LOCAL | FI_MR_ALLOCATED | FI_MR_PROV_KEY | FI_MR_VIRT_ADDR;
  hints->fabric_attr->prov_name = strdup(provider.c_str());
  if (source != nullptr) {
    hints->addr_format = source->is_v6() ? FI_SOCKADDR_IN6 : FI_SOCKADDR_IN;
    hints->src_addrlen = source->size();
    hints->src_addr = std::memcpy(std::malloc(source->size()), source, source->size());
  }
  fi_info* all = nullptr;
  library.getinfo(FI_VERSION(1, 9), nullptr, nullptr, kIncludeHidden, hints.get(), &all);
  const Info owner(all, library.freeinfo);
  std::vector<Info> found;
  for (; all != nullptr; all = all->next) {
    if (absl::EqualsIgnoreCase(all->fabric_attr->prov_name, provider) &&
        std::ranges::none_of(found, [&](const Info& other) { return SamePort(*other, *all); }))
      found.push_back(library.Copy(all));
  }
  return found;
}

Status NoSuchProvider(const std::string& provider) {
  return {StatusCode::kSystem, absl::StrCat("libfabric has no provider ", Quoted(provider),
                                            " with datagram endpoints on this host")};
}

// A domain is named for its device, as mlx5_0-dgram is. The device also answers to the names and
// the address of its network interfaces, such as ib0.
InterfaceAddress DeviceOf(const fi_info& info, int index,
                          const std::vector<InterfaceAddress>& all) {
  const std::string domain = info.domain_attr->name;
  InterfaceAddress device{
      .name = domain.substr(0, domain.rfind('-')), .index = index, .aliases = {domain}};
  for (const InterfaceAddress& one : all) {
    std::error_code ignored;
    if (!std::filesystem::exists(
            absl::StrCat("/sys/class/infiniband/", device.name, "/device/net/", one.name), ignored))
      continue;
    device.aliases.push_back(one.name);
    if (!device.has_address()) device.address = one.address;
  }
  return device;
}

// Runs libfabric calls in turn until one fails, and remembers which.
class Steps {
 public:
  Steps(const LibfabricLibrary& library, std::string purpose)
      : library_(library), purpose_(std::move(purpose)) {}

  const LibfabricLibrary& library() const { return library_; }
  const Status& status() const { return status_; }

  template <typename Call>
  void Run(const char* name, Call call) {
    if (!status_.ok()) return;
    if (const int result = call(); result != 0) {
      status_ = {StatusCode::kSystem,
                 absl::StrCat(purpose_, ": ", name, ": ", library_.strerror(-result))};
    }
  }

  template <typename Object, typename Call>
  void Open(const char* name, LibfabricEndpoint::Owned<Object>& owner, Call call) {
    Run(name, [&] {
      Object* object = nullptr;
      const int result = call(&object);
      if (result == 0) owner.reset(object);
      return result;
    });
  }

 private:
  const LibfabricLibrary& library_;
  std::string purpose_;
  Status status_;
};

// Returns the size of the memory.
size_t LayOutSlots(const fi_info& info, LibfabricEndpoint& e) {
  // verbs names the mode for the endpoint and for receives, yet sends from the first byte.
  const auto prefix = [&](uint64_t mode) {
    return (mode & FI_MSG_PREFIX) != 0 ? info.ep_attr->msg_prefix_size : 0;
  };
  e.send_prefix = prefix(info.tx_attr->mode);
  e.receive_prefix = prefix(info.rx_attr->mode);
  e.max_datagram = std::min(info.ep_attr->max_msg_size, kMaxDatagram);
  if (e.uses_ip) {
    e.max_datagram =
        std::min(e.max_datagram, EthernetDatagram(info.addr_format == FI_SOCKADDR_IN6));
  }
  e.send_slots = std::min(kSendSlots, info.tx_attr->size);
  e.slots.resize(e.send_slots + std::min(kReceiveSlots, info.rx_attr->size));

  constexpr size_t kCacheLine = 64;
  const size_t stride =
      (info.ep_attr->msg_prefix_size + e.max_datagram) / kCacheLine * kCacheLine + kCacheLine;
  e.memory = std::make_unique<std::byte[]>(e.slots.size() * stride);
  for (size_t i = 0; i < e.slots.size(); ++i) e.slots[i].bytes = &e.memory[i * stride];
  return e.slots.size() * stride;
}

int ReadOwnName(LibfabricEndpoint& e) {
  alignas(SocketAddress) std::array<std::byte, Locator::kMaxSize> name{};
  size_t size = name.size();
  if (const int result = fi_getname(&e.endpoint->fid, name.data(), &size); result != 0)
    return result;
  const std::optional<Locator> locator =
      e.uses_ip ? Advertised(SocketAddress::From(*reinterpret_cast<const sockaddr*>(name.data())))
                : Locator::From(Locator::Kind::kOpaque, std::span(name).first(size));
  e.locator = locator.value_or(Locator());
  return locator ? 0 : -FI_EINVAL;
}

void OpenObjects(fi_info& info, LibfabricEndpoint& e, Steps& steps) {
  const size_t memory_size = LayOutSlots(info, e);
  steps.Open("fi_fabric", e.fabric,
             [&](auto out) { return steps.library().fabric(info.fabric_attr, out, nullptr); });
  steps.Open("fi_domain", e.domain,
             [&](auto out) { return fi_domain(e.fabric.get(), &info, out, nullptr); });
  if ((info.domain_attr->mr_mode & FI_MR_LOCAL) != 0) {
    steps.Open("fi_mr_reg", e.region, [&](auto out) {
      return fi_mr_reg(e.domain.get(), e.memory.get(), memory_size, FI_SEND | FI_RECV, 0, 0, 0, out,
                       nullptr);
    });
  }
  steps.Open("fi_av_open", e.addresses, [&](auto out) {
    fi_av_attr attributes{.type = info.domain_attr->av_type};
    return fi_av_open(e.domain.get(), &attributes, out, nullptr);
  });
  // Each queue has room for every slot, since not all providers check before they write.
  const auto open_queue = [&](fi_wait_obj wait, fid_cq** out) {
    fi_cq_attr attributes{.size = e.slots.size(), .format = FI_CQ_FORMAT_MSG, .wait_obj = wait};
    return fi_cq_open(e.domain.get(), &attributes, out, nullptr);
  };
  steps.Open("fi_cq_open", e.send_queue, [&](auto out) { return open_queue(FI_WAIT_NONE, out); });
  steps.Open("fi_cq_open", e.receive_queue, [&](auto out) {
    // efa has nothing to wait on, and is polled instead.
    if (open_queue(FI_WAIT_FD, out) != 0) return open_queue(FI_WAIT_NONE, out);
    if (fi_control(&(*out)->fid, FI_GETWAIT, &e.wait_descriptor) != 0) e.wait_descriptor = -1;
    return 0;
  });
  steps.Open("fi_endpoint", e.endpoint,
             [&](auto out) { return fi_endpoint(e.domain.get(), &info, out, nullptr); });
  steps.Run("fi_ep_bind", [&] { return fi_ep_bind(e.endpoint.get(), &e.addresses->fid, 0); });
  steps.Run("fi_ep_bind",
            [&] { return fi_ep_bind(e.endpoint.get(), &e.send_queue->fid, FI_TRANSMIT); });
  steps.Run("fi_ep_bind",
            [&] { return fi_ep_bind(e.endpoint.get(), &e.receive_queue->fid, FI_RECV); });
  steps.Run("fi_enable", [&] { return fi_enable(e.endpoint.get()); });
  steps.Run("fi_getname", [&] { return ReadOwnName(e); });
}

}  // namespace

Result<std::vector<InterfaceAddress>> LibfabricEndpoint::Devices(const std::string& provider) {
  const Result<LibfabricLibrary> library = LibfabricLibrary::Load();
  if (!library.ok()) return library.status();
  const std::vector<Info> infos = Find(*library, provider, nullptr);
  if (infos.empty()) return NoSuchProvider(provider);
  std::vector<InterfaceAddress> devices;
  if (UsesIp(*infos.front())) return devices;
  const Result<std::vector<InterfaceAddress>> all = InterfaceAddresses();
  for (const Info& info : infos) {
    devices.push_back(DeviceOf(*info, static_cast<int>(devices.size()),
                               all.ok() ? *all : std::vector<InterfaceAddress>()));
  }
  return devices;
}

Result<std::unique_ptr<LibfabricEndpoint>> LibfabricEndpoint::Open(const std::string& provider,
                                                                   const Binding& binding) {
  const Result<LibfabricLibrary> library = LibfabricLibrary::Load();
  if (!library.ok()) return library.status();
  std::vector<Info> infos = Find(*library, provider, nullptr);
  if (infos.empty()) return NoSuchProvider(provider);
  auto opened = std::make_unique<LibfabricEndpoint>();
  std::string purpose = "cannot open libfabric's provider " + provider;
  opened->uses_ip = UsesIp(*infos.front());
  opened->binding = binding;
  const size_t device = opened->uses_ip ? 0 : static_cast<size_t>(binding.index);
  if (opened->uses_ip) {
    // libfabric takes no range, so a port that is free is found for it.
    const Result<SocketAddress> source = binding.ports.low != 0 || binding.preferred_port != 0
                                             ? Bind(UdpSocket::Create(binding).get(), binding)
                                             : binding.address;
    if (!source.ok()) return source.status();
    purpose = absl::StrCat("cannot listen on ", source->ToString(), " through libfabric");
    infos = Find(*library, provider, &*source);
    if (infos.empty())
      return Status(StatusCode::kSystem, purpose + ": no interface has that address");
    // fi_getinfo drops the port of a wildcard address.
    std::memcpy(infos[0]->src_addr, &*source,
                std::min<size_t>(source->size(), infos[0]->src_addrlen));
  }
  if (device >= infos.size()) return Status(StatusCode::kSystem, purpose + ": its device has gone");
  Steps steps(*library, purpose);
  OpenObjects(*infos[device], *opened, steps);
  if (!steps.status().ok()) return steps.status();
  return opened;
}

}  // namespace holdfast
