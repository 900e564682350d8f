// A libfabric datagram provider that demands what verbs and efa do and udp does not, and notes the
// first rule that its caller breaks. It carries datagrams within one thread of one process.
//
// Progress is manual: a send leaves during some later read of one of its endpoint's queues. Calls
// that verbs or efa lacks, such as fi_inject, are null and crash.

#include <rdma/fabric.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>
#include <rdma/providers/fi_prov.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <deque>
#include <map>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "tests/transports/strict/controls.h"

extern "C" {
holdfast::strict::Controls strict_controls;
}

namespace holdfast::strict {
namespace {

using Name = std::array<uint64_t, kAddressSize / sizeof(uint64_t)>;

constexpr int kMemoryModes = FI_MR_LOCAL | FI_MR_ALLOCATED | FI_MR_PROV_KEY | FI_MR_VIRT_ADDR;
constexpr size_t kReceiveQueueSize = 128;
constexpr fi_addr_t kFirstAddress = 0xadd00000;  // Addresses are not indexes.
constexpr std::byte kJunk{0xa5};

Controls& controls = strict_controls;

bool Require(bool holds, const char* rule) {
  if (!holds && controls.violation == nullptr) controls.violation = rule;
  return holds;
}

// Every libfabric object begins with its fid, and each of ours with its libfabric object.
template <typename Object>
Object& As(void* handle) {
  return *static_cast<Object*>(handle);
}

template <typename Object>
int Close(fid* handle) {
  delete &As<Object>(handle);
  --controls.open_objects;
  return 0;
}

template <typename Object>
Object* Open(size_t kind) {
  static fi_ops ops{.size = sizeof ops, .close = Close<Object>};
  auto* object = new Object{};
  object->fid = {.fclass = kind, .ops = &ops};
  ++controls.open_objects;
  return object;
}

struct Region : fid_mr {
  ~Region() { Require(users == 0, "memory stays registered while it is in use"); }

  uintptr_t begin = 0;
  uintptr_t end = 0;
  uint64_t access = 0;
  int users = 0;
};

struct AddressVector : fid_av {
  std::vector<Name> names;
};

struct Endpoint;

struct Queue : fid_cq {
  ~Queue() { Require(endpoint == nullptr, "a queue outlives its endpoint"); }

  size_t capacity = 0;
  Endpoint* endpoint = nullptr;
  std::deque<fi_cq_err_entry> entries;
};

struct Operation {
  std::span<std::byte> bytes;
  Region* region = nullptr;
  void* context = nullptr;
  Name to{};
  std::vector<std::byte> as_posted;
};

// An operation takes room in its direction until its completion has been read.
struct Direction {
  size_t outstanding() const { return posted.size() + queue->entries.size(); }

  void CompleteOldest(size_t size, int error) {
    Require(queue->entries.size() < queue->capacity, "a completion queue does not overflow");
    queue->entries.push_back({.op_context = posted.front().context, .len = size, .err = error});
    --posted.front().region->users;
    posted.pop_front();
  }

  Queue* queue = nullptr;
  std::deque<Operation> posted;
};

std::map<Name, Endpoint*> enabled;

struct Endpoint : fid_ep {
  ~Endpoint() {
    enabled.erase(name);
    for (Direction* direction : {&sends, &receives}) {
      for (const Operation& operation : direction->posted) --operation.region->users;
      if (direction->queue != nullptr) direction->queue->endpoint = nullptr;
    }
  }

  Name name{};
  AddressVector* addresses = nullptr;
  Direction sends;
  Direction receives;
};

// Moving datagrams

// One that finds no endpoint, or no buffer posted, is lost.
void Deliver(const Name& to, std::span<const std::byte> datagram) {
  const auto found = enabled.find(to);
  if (found == enabled.end() || found->second->receives.posted.empty()) return;
  Direction& receives = found->second->receives;
  const std::span<std::byte> buffer = receives.posted.front().bytes;
  if (!Require(kPrefix + datagram.size() <= buffer.size(), "a receive has room for the prefix") ||
      controls.random.Chance(controls.failing)) {
    ++controls.failed_receives;
    return receives.CompleteOldest(0, FI_EIO);
  }
  std::fill_n(buffer.begin(), kPrefix, kJunk);
  std::copy(datagram.begin(), datagram.end(), buffer.begin() + kPrefix);
  controls.largest_datagram = std::max(controls.largest_datagram, datagram.size());
  receives.CompleteOldest(kPrefix + datagram.size(), 0);
}

size_t SendPrefix() { return controls.prefix_on_sends ? kPrefix : 0; }

void Progress(Direction& sends) {
  for (uint64_t count = controls.random.Below(sends.posted.size() + 1); count > 0; --count) {
    const Operation& send = sends.posted.front();
    Require(std::ranges::equal(send.bytes, send.as_posted), "a send's buffer is left alone");
    const bool fails = controls.random.Chance(controls.failing);
    if (fails) ++controls.failed_sends;
    if (!fails) Deliver(send.to, send.bytes.subspan(SendPrefix()));
    sends.CompleteOldest(0, fails ? FI_EIO : 0);
  }
}

ssize_t Post(Direction& direction, size_t room, uint64_t access, Operation operation) {
  Region* region = operation.region;
  const auto begin = reinterpret_cast<uintptr_t>(operation.bytes.data());
  if (!Require(region != nullptr && (region->access & access) != 0 && begin >= region->begin &&
                   begin + operation.bytes.size() <= region->end,
               "a buffer lies in the registered memory that its descriptor names") ||
      region == nullptr) {
    return -FI_EINVAL;
  }
  const double busy = access == FI_SEND ? controls.busy_sends : controls.busy_receives;
  if (direction.outstanding() >= room || controls.random.Chance(busy)) {
    ++(access == FI_SEND ? controls.refused_sends : controls.refused_receives);
    return -FI_EAGAIN;
  }
  // Until the completion, these are the provider's to write on.
  std::memset(operation.context, static_cast<int>(kJunk), sizeof(fi_context2));
  std::ranges::fill(
      operation.bytes.first(access == FI_SEND ? SendPrefix() : operation.bytes.size()), kJunk);
  if (access == FI_SEND) operation.as_posted.assign(operation.bytes.begin(), operation.bytes.end());
  ++region->users;
  direction.posted.push_back(std::move(operation));
  return 0;
}

ssize_t Send(fid_ep* handle, const void* bytes, size_t size, void* descriptor, fi_addr_t to,
             void* context) {
  auto& endpoint = As<Endpoint>(handle);
  const std::vector<Name>& names = endpoint.addresses->names;
  if (!Require(to - kFirstAddress < names.size(), "a destination is in the address vector") ||
      !Require(size >= SendPrefix() && size - SendPrefix() <= kMtu, "a send fits the MTU")) {
    return -FI_EINVAL;
  }
  const ssize_t result = Post(endpoint.sends, controls.send_queue_size, FI_SEND,
                              {{static_cast<std::byte*>(const_cast<void*>(bytes)), size},
                               static_cast<Region*>(descriptor),
                               context,
                               names[to - kFirstAddress]});
  controls.most_sends_outstanding =
      std::max(controls.most_sends_outstanding, endpoint.sends.posted.size());
  return result;
}

ssize_t Receive(fid_ep* handle, void* bytes, size_t size, void* descriptor, fi_addr_t /*from*/,
                void* context) {
  return Post(As<Endpoint>(handle).receives, kReceiveQueueSize, FI_RECV,
              {{static_cast<std::byte*>(bytes), size}, static_cast<Region*>(descriptor), context});
}

ssize_t Read(fid_cq* handle, void* out, size_t most) {
  auto& queue = As<Queue>(handle);
  Progress(queue.endpoint->sends);
  if (queue.entries.empty()) return -FI_EAGAIN;
  size_t count = 0;
  for (; count < most && !queue.entries.empty() && queue.entries.front().err == 0; ++count) {
    const fi_cq_err_entry& entry = queue.entries.front();
    static_cast<fi_cq_msg_entry*>(out)[count] = {.op_context = entry.op_context, .len = entry.len};
    queue.entries.pop_front();
  }
  return count > 0 ? static_cast<ssize_t>(count) : -FI_EAVAIL;
}

ssize_t ReadError(fid_cq* handle, fi_cq_err_entry* out, uint64_t /*flags*/) {
  std::deque<fi_cq_err_entry>& entries = As<Queue>(handle).entries;
  if (entries.empty() || entries.front().err == 0) return -FI_EAGAIN;
  *out = entries.front();
  entries.pop_front();
  return 1;
}

// Setting up

int Bind(fid* handle, fid* other, uint64_t flags) {
  auto& endpoint = As<Endpoint>(handle);
  if (other->fclass == FI_CLASS_AV) {
    endpoint.addresses = &As<AddressVector>(other);
    return 0;
  }
  if (flags != FI_TRANSMIT && flags != FI_RECV) return -FI_EBADFLAGS;
  (flags == FI_RECV ? endpoint.receives : endpoint.sends).queue = &As<Queue>(other);
  As<Queue>(other).endpoint = &endpoint;
  return 0;
}

int Enable(fid* handle, int command, void* /*argument*/) {
  auto& endpoint = As<Endpoint>(handle);
  if (command != FI_ENABLE) return -FI_ENOSYS;
  if (endpoint.addresses == nullptr) return -FI_ENOAV;
  if (endpoint.sends.queue == nullptr || endpoint.receives.queue == nullptr) return -FI_ENOCQ;
  // Names differ only in their last bytes, so one that is cut short reaches nobody.
  endpoint.name.back() = controls.random.Next();
  enabled[endpoint.name] = &endpoint;
  return 0;
}

int GetName(fid* handle, void* out, size_t* size) {
  if (std::exchange(*size, kAddressSize) < kAddressSize) return -FI_ETOOSMALL;
  std::memcpy(out, As<Endpoint>(handle).name.data(), kAddressSize);
  return 0;
}

int OpenEndpoint(fid_domain* /*domain*/, fi_info* /*info*/, fid_ep** out, void* /*context*/) {
  static fi_ops_cm cm{.size = sizeof cm, .getname = GetName};
  static fi_ops_msg msg{.size = sizeof msg, .recv = Receive, .send = Send};
  *out = Open<Endpoint>(FI_CLASS_EP);
  (*out)->fid.ops->bind = Bind;
  (*out)->fid.ops->control = Enable;
  (*out)->cm = &cm;
  (*out)->msg = &msg;
  return 0;
}

int OpenQueue(fid_domain* /*domain*/, fi_cq_attr* attributes, fid_cq** out, void* /*context*/) {
  static fi_ops_cq ops{.size = sizeof ops, .read = Read, .readerr = ReadError};
  if (attributes->wait_obj != FI_WAIT_NONE || attributes->format != FI_CQ_FORMAT_MSG) {
    return -FI_ENOSYS;
  }
  auto* queue = Open<Queue>(FI_CLASS_CQ);
  queue->ops = &ops;
  queue->capacity = attributes->size;
  *out = queue;
  return 0;
}

int Insert(fid_av* handle, const void* name, size_t count, fi_addr_t* out, uint64_t /*flags*/,
           void* /*context*/) {
  if (count != 1) return -FI_ENOSYS;
  std::vector<Name>& names = As<AddressVector>(handle).names;
  *out = kFirstAddress + names.size();
  std::memcpy(names.emplace_back().data(), name, kAddressSize);
  return 1;
}

int OpenAddresses(fid_domain* /*domain*/, fi_av_attr* /*attributes*/, fid_av** out,
                  void* /*context*/) {
  static fi_ops_av ops{.size = sizeof ops, .insert = Insert};
  *out = Open<AddressVector>(FI_CLASS_AV);
  (*out)->ops = &ops;
  return 0;
}

int Register(fid* /*domain*/, const void* bytes, size_t size, uint64_t access, uint64_t /*offset*/,
             uint64_t /*key*/, uint64_t /*flags*/, fid_mr** out, void* /*context*/) {
  auto* region = Open<Region>(FI_CLASS_MR);
  region->mem_desc = region;
  region->begin = reinterpret_cast<uintptr_t>(bytes);
  region->end = region->begin + size;
  region->access = access;
  *out = region;
  return 0;
}

int OpenDomain(fid_fabric* /*fabric*/, fi_info* /*info*/, fid_domain** out, void* /*context*/) {
  static fi_ops_domain ops{
      .size = sizeof ops, .av_open = OpenAddresses, .cq_open = OpenQueue, .endpoint = OpenEndpoint};
  static fi_ops_mr mr{.size = sizeof mr, .reg = Register};
  *out = Open<fid_domain>(FI_CLASS_DOMAIN);
  (*out)->ops = &ops;
  (*out)->mr = &mr;
  return 0;
}

int OpenFabric(fi_fabric_attr* /*attributes*/, fid_fabric** out, void* /*context*/) {
  static fi_ops_fabric ops{.size = sizeof ops, .domain = OpenDomain};
  *out = Open<fid_fabric>(FI_CLASS_FABRIC);
  (*out)->ops = &ops;
  return 0;
}

bool Suits(const fi_info& hints) {
  constexpr uint64_t kModes = FI_MSG_PREFIX | FI_CONTEXT2;
  return hints.ep_attr->type == FI_EP_DGRAM && (hints.caps & ~(FI_MSG | FI_SEND | FI_RECV)) == 0 &&
         (hints.mode & kModes) == kModes && hints.addr_format == FI_FORMAT_UNSPEC &&
         (hints.domain_attr->mr_mode & kMemoryModes) == kMemoryModes &&
         hints.domain_attr->threading == FI_THREAD_DOMAIN;
}

void Describe(fi_info& info, int device) {
  info.caps = FI_MSG | FI_SEND | FI_RECV;
  info.mode = info.rx_attr->mode = FI_MSG_PREFIX | FI_CONTEXT2;
  info.tx_attr->mode = controls.prefix_on_sends ? info.mode : 0;
  info.addr_format = controls.prefix_on_sends ? FI_ADDR_EFA : FI_ADDR_IB_UD;
  info.tx_attr->size = controls.send_queue_size;
  info.rx_attr->size = kReceiveQueueSize;
  info.ep_attr->type = FI_EP_DGRAM;
  info.ep_attr->max_msg_size = kMtu;
  info.ep_attr->msg_prefix_size = kPrefix;
  info.domain_attr->threading = FI_THREAD_DOMAIN;
  info.domain_attr->data_progress = FI_PROGRESS_MANUAL;
  info.domain_attr->av_type = FI_AV_MAP;
  info.domain_attr->mr_mode = kMemoryModes;
  info.domain_attr->name = strdup(("strict" + std::to_string(device) + "-dgram").c_str());
  info.fabric_attr->name = strdup("strict");
}

int GetInfo(uint32_t /*version*/, const char* /*node*/, const char* /*service*/, uint64_t /*flags*/,
            const fi_info* hints, fi_info** out) {
  if (hints == nullptr || hints->ep_attr == nullptr || hints->domain_attr == nullptr ||
      !Suits(*hints)) {
    return -FI_ENODATA;
  }
  for (int device = 0; device < controls.devices; ++device, out = &(*out)->next)
    Describe(*(*out = fi_allocinfo()), device);
  return 0;
}

}  // namespace
}  // namespace holdfast::strict

extern "C" fi_provider* fi_prov_ini() {
  static fi_provider provider{.version = FI_VERSION(1, 0),
                              .fi_version = fi_version(),
                              .name = "strict",
                              .getinfo = holdfast::strict::GetInfo,
                              .fabric = holdfast::strict::OpenFabric};
  return &provider;
}
