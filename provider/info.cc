#include "provider/info.h"

#include <rdma/fi_errno.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <memory>

#include "holdfast/message.h"
#include "holdfast/remote.h"
#include "holdfast/settings.h"
#include "process/loaded_libraries.h"
#include "provider/bypass.h"
#include "provider/errors.h"
#include "provider/libfabric.h"
#include "provider/names.h"
#include "provider/open_mpi_repairs.h"

namespace holdfast::provider {
namespace {

// A kind of operation that is asked for without a direction gets all of its own.
struct Family {
  uint64_t kinds;
  uint64_t directions;
};
constexpr Family kMessages{FI_MSG | FI_TAGGED, FI_SEND | FI_RECV};
constexpr Family kRma{FI_RMA | FI_ATOMIC, FI_READ | FI_WRITE | FI_REMOTE_READ | FI_REMOTE_WRITE};
constexpr uint64_t kKinds = kMessages.kinds | kRma.kinds;
constexpr uint64_t kReach = FI_LOCAL_COMM | FI_REMOTE_COMM;
constexpr uint64_t kSendCapabilities =
    kKinds | FI_SEND | FI_READ | FI_WRITE | FI_FENCE | FI_COLLECTIVE;
constexpr uint64_t kSince2 = kTaggedDirectedReceive | kTaggedMultiReceive | kExactDirectedReceive;
constexpr uint64_t kReceiveCapabilities = kKinds | FI_RECV | FI_REMOTE_READ | FI_REMOTE_WRITE |
                                          FI_RMA_EVENT | FI_DIRECTED_RECV | FI_MULTI_RECV |
                                          FI_SOURCE | FI_COLLECTIVE | kSince2;
constexpr uint64_t kCapabilities = kSendCapabilities | kReceiveCapabilities | kReach;
constexpr uint64_t kOrders = FI_ORDER_SAS | FI_ORDER_ATOMIC_RAR | FI_ORDER_ATOMIC_RAW |
                             FI_ORDER_ATOMIC_WAR | FI_ORDER_ATOMIC_WAW;

// Any tag bit may be matched or ignored. Open MPI loses a communicator bit for each leading zero.
constexpr uint64_t kAnyTagFormat = 0xaaaaaaaaaaaaaaaa;
constexpr size_t kMaxObjects = 1 << 16;
constexpr size_t kMaxErrorText = 256;

// Settles each field from its hint, in which 0 always means "any", and remembers whether all could
// be.
class Negotiation {
 public:
  bool agreed() const { return agreed_; }
  void Require(bool condition) { agreed_ = agreed_ && condition; }

  // The program asks for at least `hint`, and gets all there is.
  size_t Amount(size_t hint, size_t ours) {
    Require(hint <= ours);
    return ours;
  }
  // It gets the bits that it asks for.
  uint64_t Bits(uint64_t hint, uint64_t ours) {
    Require((hint & ~ours) == 0);
    return hint;
  }
  // It gets the value that it names, if that is no later than `last`.
  template <typename Enum>
  Enum Choice(Enum hint, Enum usual, Enum last) {
    Require(hint <= last);
    return hint == Enum{} ? usual : hint;
  }

 private:
  bool agreed_ = true;
};

template <typename Attributes>
Attributes HintOrAny(const Attributes* hint) {
  return hint != nullptr ? *hint : Attributes{};
}

uint64_t WithImplied(uint64_t capabilities) {
  if ((capabilities & kKinds) == 0)
    capabilities |= (capabilities & kRma.directions) != 0 ? kKinds : kMessages.kinds;
  for (const auto& [kinds, directions] : {kMessages, kRma}) {
    if ((capabilities & kinds) != 0 && (capabilities & directions) == 0) capabilities |= directions;
  }
  return capabilities;
}

uint64_t Capabilities(uint64_t hint, uint32_t version, Negotiation& deal) {
  deal.Require((hint & kSince2) == 0 || FI_MAJOR(version) >= 2);
  // MPICH asks for whatever it is first shown, and events cost something at every access.
  if (hint == 0) return kCapabilities & ~(FI_RMA_EVENT | FI_COLLECTIVE | kSince2);
  return WithImplied(deal.Bits(hint, kCapabilities | FI_REMOTE_CQ_DATA) | kReach);
}

// The hint for one direction narrows the endpoint's capabilities, and may not add to them.
uint64_t Narrowed(uint64_t hint, uint64_t capabilities, uint64_t of_direction, Negotiation& deal) {
  if (deal.Bits(hint, capabilities | kReach) == 0) return capabilities & of_direction;
  return WithImplied((hint & kKinds) == 0 ? hint | kKinds : hint) & capabilities & of_direction;
}

void Settle(const fi_tx_attr& hint, uint64_t capabilities, fi_tx_attr& out, Negotiation& deal) {
  out.caps = Narrowed(hint.caps, capabilities, kSendCapabilities, deal);
  out.op_flags = deal.Bits(hint.op_flags, kSendFlags);
  out.msg_order = deal.Bits(hint.msg_order, kOrders) | kOrders;
  out.comp_order = deal.Bits(hint.comp_order, FI_ORDER_NONE);
  // MPICH retries an inject for ever, even in MPI_Isend, so one must never wait for a receive.
  out.inject_size = deal.Amount(hint.inject_size, kMaxTinyMessage);
  out.size = deal.Amount(hint.size, kMaxOperations);
  out.iov_limit = deal.Amount(hint.iov_limit, kIovLimit);
  out.rma_iov_limit = deal.Amount(hint.rma_iov_limit, 1);
}

void Settle(const fi_rx_attr& hint, uint64_t capabilities, fi_rx_attr& out, Negotiation& deal) {
  out.caps = Narrowed(hint.caps, capabilities, kReceiveCapabilities, deal);
  out.op_flags = deal.Bits(hint.op_flags, kReceiveFlags);
  out.msg_order = deal.Bits(hint.msg_order, kOrders) | kOrders;
  out.comp_order = deal.Bits(hint.comp_order, FI_ORDER_NONE);
  out.size = deal.Amount(hint.size, kMaxOperations);
  out.iov_limit = deal.Amount(hint.iov_limit, kIovLimit);
}

void Settle(const fi_ep_attr& hint, fi_ep_attr& out, Negotiation& deal) {
  // With no other type on offer, the utility providers do not layer themselves on top.
  deal.Require(hint.type == FI_EP_UNSPEC || hint.type == FI_EP_RDM);
  out.type = FI_EP_RDM;
  out.protocol = FI_PROV_SPECIFIC | 0x4846;  // "HF"
  deal.Require(hint.protocol == FI_PROTO_UNSPEC || hint.protocol == out.protocol);
  out.protocol_version = static_cast<uint32_t>(deal.Amount(hint.protocol_version, 1));
  out.max_msg_size = deal.Amount(hint.max_msg_size, kMaxMessage);
  for (const auto size : {&fi_ep_attr::max_order_raw_size, &fi_ep_attr::max_order_war_size,
                          &fi_ep_attr::max_order_waw_size}) {
    out.*size = deal.Amount(hint.*size, kMaxAtomicBytes);
  }
  out.mem_tag_format = hint.mem_tag_format != 0 ? hint.mem_tag_format : kAnyTagFormat;
  out.tx_ctx_cnt = deal.Amount(hint.tx_ctx_cnt, 1);
  out.rx_ctx_cnt = deal.Amount(hint.rx_ctx_cnt, 1);
}

// The other bits say what the program could put up with, and none is needed.
int RegistrationMode(int hint, bool before_1_5) {
  if (hint == FI_MR_BASIC || hint == (FI_MR_BASIC | FI_MR_LOCAL)) return FI_MR_BASIC;
  return before_1_5 || hint == FI_MR_SCALABLE ? FI_MR_SCALABLE : 0;
}

// libfabric 2's FI_PROGRESS_CONTROL_UNIFIED, which follows FI_PROGRESS_MANUAL, only promises more.
constexpr auto kLastProgress = static_cast<fi_progress>(FI_PROGRESS_MANUAL + 1);

void Settle(const fi_domain_attr& hint, bool before_1_5, fi_domain_attr& out, Negotiation& deal) {
  deal.Require(IsOurs(hint.name));
  out.name = strdup(kName);
  out.threading = deal.Choice(hint.threading, FI_THREAD_SAFE, FI_THREAD_ENDPOINT);
  out.control_progress = deal.Choice(hint.control_progress, FI_PROGRESS_AUTO, kLastProgress);
  out.data_progress = deal.Choice(hint.data_progress, FI_PROGRESS_AUTO, kLastProgress);
  out.resource_mgmt = deal.Choice(hint.resource_mgmt, FI_RM_ENABLED, FI_RM_ENABLED);
  out.av_type = deal.Choice(hint.av_type, FI_AV_UNSPEC, FI_AV_TABLE);
  out.mr_mode = RegistrationMode(hint.mr_mode, before_1_5);
  out.mr_key_size = deal.Amount(hint.mr_key_size, sizeof(uint64_t));
  out.cq_data_size = deal.Amount(hint.cq_data_size, sizeof(uint64_t));
  for (const auto count :
       {&fi_domain_attr::cq_cnt, &fi_domain_attr::ep_cnt, &fi_domain_attr::tx_ctx_cnt,
        &fi_domain_attr::rx_ctx_cnt, &fi_domain_attr::cntr_cnt, &fi_domain_attr::mr_cnt}) {
    out.*count = deal.Amount(hint.*count, kMaxObjects);
  }
  out.max_ep_tx_ctx = deal.Amount(hint.max_ep_tx_ctx, 1);
  out.max_ep_rx_ctx = deal.Amount(hint.max_ep_rx_ctx, 1);
  deal.Require(hint.max_ep_stx_ctx == 0 && hint.max_ep_srx_ctx == 0 && hint.auth_key_size == 0);
  out.mr_iov_limit = deal.Amount(hint.mr_iov_limit, kRegionIovLimit);
  out.caps = deal.Bits(hint.caps, kReach) | kReach;
  out.max_err_data = kMaxErrorText;
}

// FI_SOCKADDR leaves the family to whichever address is given.
uint32_t FormatOf(const char* node, const fi_info& hint, Negotiation& deal) {
  deal.Require(hint.addr_format <= FI_SOCKADDR_IN6);
  if (hint.addr_format != FI_SOCKADDR) return hint.addr_format;
  const Names ipv6(FI_SOCKADDR_IN6);
  const Result<Address> given = node != nullptr ? ResolveService(node, "0")
                                : hint.src_addr != nullptr
                                    ? ipv6.Read(hint.src_addr, hint.src_addrlen)
                                    : ipv6.Read(hint.dest_addr, hint.dest_addrlen);
  return given.ok() && ipv6.CanName(*given) ? FI_SOCKADDR_IN6 : FI_SOCKADDR_IN;
}

void SettleNames(const char* node, const char* service, uint64_t flags, const fi_info& hint,
                 fi_info& out, Negotiation& deal) {
  out.addr_format = FormatOf(node, hint, deal);
  const Names names(out.addr_format);
  const auto set = [&](const Result<Address>& address, void*& name, size_t& size) {
    deal.Require(address.ok() && names.CanName(*address));
    if (!deal.agreed()) return;
    size = names.size();
    name = std::malloc(size);  // fi_freeinfo() releases it with free().
    names.Write(*address, name, &size);
  };
  const auto resolve = [&](const char* usual_node) {
    return ResolveService(node != nullptr ? node : usual_node, service != nullptr ? service : "0");
  };
  const bool named = node != nullptr || service != nullptr;
  const bool source = (flags & FI_SOURCE) != 0;
  set(named && source            ? resolve(names.any_host())
      : hint.src_addr != nullptr ? names.Read(hint.src_addr, hint.src_addrlen)
                                 : ResolveService(names.any_host(), "0"),
      out.src_addr, out.src_addrlen);
  if (named && !source) {
    set(resolve(names.this_host()), out.dest_addr, out.dest_addrlen);
  } else if (hint.dest_addr != nullptr) {
    set(names.Read(hint.dest_addr, hint.dest_addrlen), out.dest_addr, out.dest_addrlen);
  }
}

}  // namespace

int GetInfo(uint32_t version, const char* node, const char* service, uint64_t flags,
            const fi_info* hints, fi_info** out) {
  RefuseBypass(hints);
  RepairOpenMpi();
  OwnedInfo info = NewInfo();
  const fi_info hint = HintOrAny(hints);
  const bool before_1_5 = version != 0 && version < FI_VERSION(1, 5);  // MPICH first asks with 0.
  Negotiation deal;
  info->caps = Capabilities(hint.caps, version, deal);
  Settle(HintOrAny(hint.tx_attr), info->caps, *info->tx_attr, deal);
  Settle(HintOrAny(hint.rx_attr), info->caps, *info->rx_attr, deal);
  Settle(HintOrAny(hint.ep_attr), *info->ep_attr, deal);
  Settle(HintOrAny(hint.domain_attr), before_1_5, *info->domain_attr, deal);
  deal.Require(IsOurs(HintOrAny(hint.fabric_attr).name));
  info->fabric_attr->name = strdup(kName);
  if (deal.agreed()) SettleNames(node, service, flags, hint, *info, deal);
  if (!deal.agreed()) return -FI_ENODATA;

  // MPICH chooses from what is offered without hints, and would choose another provider.
  if (const Result<EndpointOptions> options = OptionsFromEnvironment();
      !options.ok() && (hints != nullptr || !IsMpichLoaded()))
    return Complain(options.status());
  *out = info.release();
  return 0;
}

}  // namespace holdfast::provider
