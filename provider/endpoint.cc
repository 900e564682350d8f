#include "provider/endpoint.h"

#include <rdma/fi_cm.h>

#include <chrono>
#include <cstring>
#include <memory>
#include <utility>

#include "holdfast/settings.h"
#include "process/loaded_libraries.h"
#include "provider/bypass.h"
#include "provider/collective_calls.h"
#include "provider/errors.h"
#include "provider/group.h"
#include "provider/info.h"
#include "provider/memory_region.h"
#include "provider/names.h"
#include "provider/rma_calls.h"
#include "provider/transfer_calls.h"

namespace holdfast::provider {
namespace {

// The survivors have agreed to finalize by then, so only the dead can still be owed anything.
constexpr Duration kPatienceWithTheDead = std::chrono::seconds(2);

Result<EndpointOptions> OptionsFor(const fi_info& info) {
  Result<EndpointOptions> options = OptionsFromEnvironment();
  if (!options.ok()) return options;
  const Names names(info.addr_format);
  options->admit_anyone = names.are_sockets();
  if (info.src_addr == nullptr) return options;
  const Result<Address> source = names.Read(info.src_addr, info.src_addrlen);
  if (!source.ok()) return source.status();
  const std::string bind = source->locators.front().ToString();
  if (bind != kAnySource) options->bind = bind;
  return options;
}

bool IsMinMultiReceive(int level, int option) {
  return level == FI_OPT_ENDPOINT && option == FI_OPT_MIN_MULTI_RECV;
}

}  // namespace

Endpoint::Endpoint(Domain& domain, const fi_info& info, void* context)
    : Object(FI_CLASS_EP, context), domain_(domain) {
  static fi_ops_ep table{.size = sizeof table,
                         .cancel = kCall<&Endpoint::Cancel>,
                         .getopt = kCall<&Endpoint::GetOption>,
                         .setopt = kCall<&Endpoint::SetOption>,
                         .tx_ctx = kNotImplemented,
                         .rx_ctx = kNotImplemented,
                         .rx_size_left = kNotImplemented,
                         .tx_size_left = kNotImplemented};
  static fi_ops_cm connections{.size = sizeof connections,
                               .setname = kNotImplemented,
                               .getname = kCall<&Endpoint::GetName>,
                               .getpeer = kNotImplemented,
                               .connect = kNotImplemented,
                               .listen = kNotImplemented,
                               .accept = kNotImplemented,
                               .reject = kNotImplemented,
                               .shutdown = kNotImplemented,
                               .join = kCall<&Endpoint::Join>};
  ops = &table;
  cm = &connections;
  SetTransferCalls(*this);
  SetRmaCalls(*this);
  SetCollectiveCalls(*this);
  if (info.tx_attr != nullptr) sends_.default_flags = info.tx_attr->op_flags;
  if (info.rx_attr != nullptr) receives_.default_flags = info.rx_attr->op_flags;
}

int Endpoint::Open(fid_domain* domain, fi_info* info, fid_ep** out, void* context) {
  if (info == nullptr || info->ep_attr == nullptr || info->ep_attr->type != FI_EP_RDM)
    return -FI_EINVAL;
  const void* caller = __builtin_return_address(0);
  return Guarded([&] { return Create(ObjectOf<Domain>(domain), *info, caller, out, context); });
}

int Endpoint::Create(Domain& parent, const fi_info& info, const void* caller, fid_ep** out,
                     void* context) {
  Result<EndpointOptions> options = OptionsFor(info);
  if (!options.ok()) return Complain(options.status());

  std::unique_ptr<Endpoint> endpoint(new Endpoint(parent, info, context));
  endpoint->serves_open_mpi_4_1_ = IsOpenMpi41Mtl(caller);
  // MPI libraries retry a refused post for ever, and only the program itself could make room.
  options->limits.operations = Limits::kMaxCount;
  options->trust_icmp = options->trust_icmp.value_or(!options->rank);
  options->peer_events = true;
  if (JobSurvivesDeaths()) {
    endpoint->sends_.forgiving = true;
    options->peer_timeout = kForever;
  }
  if ((info.caps & (FI_MSG | FI_TAGGED)) == 0 && IsOpenMpiLoaded()) options->purpose = "windows";
  options->access_events = (info.caps & FI_RMA_EVENT) != 0;
  options->user_data = static_cast<Handler*>(endpoint.get());

  const Dispatcher::Lock lock = parent.dispatcher().Enter();
  if (const Status started = (info.caps & (FI_RMA_EVENT | FI_COLLECTIVE)) != 0
                                 ? parent.auto_progress().Start()
                                 : Status();
      !started.ok())
    return Complain(started);
  Result<holdfast::Endpoint> opened =
      parent.core().OpenEndpoint(*options, parent.dispatcher().queue());
  if (!opened.ok()) {
    const char* setting = options->transport == TransportKind::kLibfabric
                              ? "FI_HOLDFAST_TRANSPORT: "
                          : options->ports.low != 0 ? "FI_HOLDFAST_PORT_RANGE: "
                                                    : "";
    return Complain({opened.status().code(), setting + opened.status().message()});
  }
  holdfast::Endpoint& core = endpoint->core_.emplace(*std::move(opened));
  endpoint->peers_.Attach(core);
  endpoint->messages_.emplace(core, parent.dispatcher(), endpoint->peers_, endpoint->sends_,
                              endpoint->receives_, info.caps);
  if (endpoint->serves_open_mpi_4_1_) endpoint->messages_->ServeOpenMpi41();
  if (IsMpichLoaded()) endpoint->messages_->ServeMpich();
  endpoint->messages_->KeepOrderIn(options->order_dir);
  endpoint->rma_.emplace(core, endpoint->peers_, endpoint->sends_, endpoint->receives_);
  endpoint->collectives_.emplace(core, endpoint->peers_, endpoint->sends_);
  *out = endpoint.release();
  return 0;
}

int Endpoint::Bind(fid_t other, uint64_t flags) {
  const Dispatcher::Lock lock = domain_->dispatcher().Enter();
  // Sandia OpenSHMEM binds its counters late, which does no harm.
  if (enabled_ && other->fclass != FI_CLASS_CNTR) return -FI_EOPBADSTATE;
  switch (other->fclass) {
    case FI_CLASS_AV:
      return BindAddresses(ObjectOf<AddressVector>(other));
    case FI_CLASS_CQ:
      return BindQueue(ObjectOf<CompletionQueue>(other), flags);
    case FI_CLASS_CNTR:
      return BindCounter(ObjectOf<Counter>(other), flags);
    case FI_CLASS_EQ:
      events_ = Ref(ObjectOf<EventQueue>(other));
      return 0;
    default:
      return -FI_EINVAL;
  }
}

int Endpoint::BindAddresses(AddressVector& addresses) {
  if (&addresses.domain() != &*domain_) return -FI_EDOMAIN;
  if (addresses_) return -FI_EINVAL;
  addresses_ = Ref(addresses);
  addresses.Add(peers_);
  return 0;
}

int Endpoint::BindQueue(CompletionQueue& queue, uint64_t flags) {
  if (&queue.domain() != &*domain_) return -FI_EDOMAIN;
  if ((flags & ~(FI_SEND | FI_RECV | FI_SELECTIVE_COMPLETION)) != 0) return -FI_EBADFLAGS;
  for (const auto& [flag, direction] : {std::pair(FI_SEND, &sends_), {FI_RECV, &receives_}}) {
    if ((flags & flag) == 0) continue;
    if (direction->queue) return -FI_EINVAL;
    direction->queue = Ref(queue);
    direction->selective = (flags & FI_SELECTIVE_COMPLETION) != 0;
  }
  return 0;
}

int Endpoint::BindCounter(Counter& counter, uint64_t flags) {
  if (&counter.domain() != &*domain_) return -FI_EDOMAIN;
  if ((flags & ~(FI_SEND | FI_RECV | FI_READ | FI_WRITE | FI_REMOTE_READ | FI_REMOTE_WRITE)) != 0)
    return -FI_EBADFLAGS;
  Rma::Counters& rma = rma_->counters();
  for (const auto& [flag, bound] : {std::pair(FI_SEND, &sends_.counter),
                                    {FI_RECV, &receives_.counter},
                                    {FI_READ, &rma.reads},
                                    {FI_WRITE, &rma.writes},
                                    {FI_REMOTE_READ, &rma.remote_reads},
                                    {FI_REMOTE_WRITE, &rma.remote_writes}}) {
    if ((flags & flag) == 0) continue;
    if (*bound) return -FI_EINVAL;
    *bound = Ref(counter);
  }
  counts_ = true;
  return 0;
}

void Endpoint::Handle(const Completion& event) {
  if (event.kind == Completion::Kind::kPeerArrived || event.kind == Completion::Kind::kPeerLeft)
    return peers_.OnEvent(event);
  rma_->OnRemote(event);
  if (event.kind == Completion::Kind::kRemoteWrite) domain_->CountWrite(event.region);
}

int Endpoint::Control(int command, void* argument) {
  const Dispatcher::Lock lock = domain_->dispatcher().Enter();
  if (command == FI_ENABLE) {
    if (!addresses_) return -FI_ENOAV;
    if (!sends_.queue && !receives_.queue && !counts_) return -FI_ENOCQ;
    enabled_ = true;
    return 0;
  }
  if (command != FI_GETOPSFLAG && command != FI_SETOPSFLAG) return -FI_ENOSYS;
  uint64_t& flags = *static_cast<uint64_t*>(argument);
  const uint64_t which = flags & (FI_SEND | FI_RECV);
  if (which != FI_SEND && which != FI_RECV) return -FI_EINVAL;
  uint64_t& defaults = (which == FI_SEND ? sends_ : receives_).default_flags;
  if (command == FI_GETOPSFLAG) {
    flags = defaults;
  } else if ((flags & ~which & ~(which == FI_SEND ? kSendFlags : kReceiveFlags)) != 0) {
    return -FI_EBADFLAGS;
  } else {
    defaults = flags & ~which;
  }
  return 0;
}

// Every send is delivered first: MPICH closes without waiting for those whose requests were freed,
// and neither MPI library waits for injected ones. Their completions have nowhere to go.
int Endpoint::Finish() {
  Dispatcher& dispatcher = domain_->dispatcher();
  const bool forgiving = sends_.forgiving;
  {
    const Dispatcher::Lock lock = dispatcher.Enter();
    messages_->EndOrder();
    collectives_->Abort();
    sends_ = {};
    receives_ = {};
    rma_->counters() = {};
  }
  const Status closed =
      core_->Close(forgiving ? std::optional(kPatienceWithTheDead) : std::nullopt);

  const Dispatcher::Lock lock = dispatcher.Enter();
  dispatcher.DrainBeforeClose();  // What is still undispatched points into this object.
  if (addresses_) addresses_->Drop(peers_);
  if (forgiving) return 0;
  // The log has the details. A peer that closed first did not want what it had not received.
  for (const int error : {ErrorOf(closed), sends_.unreported_error}) {
    if (error != 0 && error != FI_ECONNRESET && error != FI_ECONNABORTED) return -error;
  }
  return 0;
}

int Endpoint::GetName(void* name, size_t* size) {
  if (!domain_->names().CanName(core_->address())) return -FI_EADDRNOTAVAIL;
  return domain_->names().Write(core_->address(), name, size) ? 0 : -FI_ETOOSMALL;
}

int Endpoint::Join(const void* target, uint64_t flags, fid_mc** out, void* context) {
  if ((flags & FI_COLLECTIVE) == 0) return -FI_ENOSYS;
  const auto& wanted = *static_cast<const fi_collective_addr*>(target);
  return static_cast<int>(Post([&]() -> ssize_t {
    if (!events_) return -FI_ENOEQ;
    if (wanted.set == nullptr) return -FI_EINVAL;
    const AddressSet& set = AddressSet::Of(wanted.set);
    if (&set.vector() != &*addresses_) return -FI_EINVAL;
    const std::optional<fi_addr_t> address = collectives_->AddGroup(set);
    if (!address) return -FI_EINVAL;
    *out = new Group(*this, domain_->dispatcher(), *collectives_, *address, context);
    collectives_->Join(**out, /*agreed=*/wanted.coll_addr == FI_ADDR_NOTAVAIL, *events_);
    return 0;
  }));
}

int Endpoint::GetOption(int level, int option, void* value, size_t* size) {
  if (!IsMinMultiReceive(level, option)) return -FI_ENOPROTOOPT;
  if (std::exchange(*size, sizeof(size_t)) < sizeof(size_t)) return -FI_ETOOSMALL;
  const Dispatcher::Lock lock = domain_->dispatcher().Enter();
  std::memcpy(value, &messages_->min_multi_receive(), sizeof(size_t));
  return 0;
}

int Endpoint::SetOption(int level, int option, const void* value, size_t size) {
  if (!IsMinMultiReceive(level, option)) return -FI_ENOPROTOOPT;
  if (size != sizeof(size_t)) return -FI_EINVAL;
  const Dispatcher::Lock lock = domain_->dispatcher().Enter();
  std::memcpy(&messages_->min_multi_receive(), value, size);
  return 0;
}

ssize_t Endpoint::Cancel(void* context) {
  const Dispatcher::Lock lock = domain_->dispatcher().Enter();
  // A receive whose peer has finished can be cancelled only once that has been dispatched.
  domain_->dispatcher().Drain();
  messages_->Cancel(context);
  return 0;
}

}  // namespace holdfast::provider
