// Endpoint's one-sided calls, each in terms of EndpointCore.

#include "holdfast/endpoint.h"
#include "onesided/rma_request.h"
#include "runtime/endpoint_core.h"

namespace holdfast {

namespace {

using Kind = Completion::Kind;

// It refers to `request`, and is used within the call that made it.
auto Making(const Result<RmaRequest>& request) {
  return [&](Driver& driver, Notify notify, LazyTime& now) {
    return driver.PostRma(request, notify, now());
  };
}

auto Flushing(EndpointCore& core, PeerId peer) {
  return [&core, peer](Driver& driver, Notify notify, LazyTime&) {
    core.NoteUnseenRefusals();
    return driver.engine().FlushRma(peer, notify);
  };
}

}  // namespace

Completion Endpoint::Put(const Remote& to, SendBuffers data, const PutOptions& options) {
  return core_->Block(Kind::kPut, Making(RmaRequest::Put(to, data, options)));
}

Request Endpoint::StartPut(const Remote& to, SendBuffers data, const PutOptions& options) {
  return {core_, core_->Start(Kind::kPut, Making(RmaRequest::Put(to, data, options)), to.peer)};
}

Result<OperationId> Endpoint::PostPut(const Remote& to, SendBuffers data, const PutOptions& options,
                                      void* user_data) {
  return core_->Post(user_data, Making(RmaRequest::Put(to, data, options)));
}

Completion Endpoint::Get(const Remote& from, ReceiveBuffers buffers) {
  return core_->Block(Kind::kGet, Making(RmaRequest::Get(from, buffers)));
}

Request Endpoint::StartGet(const Remote& from, ReceiveBuffers buffers) {
  return {core_, core_->Start(Kind::kGet, Making(RmaRequest::Get(from, buffers)), from.peer)};
}

Result<OperationId> Endpoint::PostGet(const Remote& from, ReceiveBuffers buffers, void* user_data) {
  return core_->Post(user_data, Making(RmaRequest::Get(from, buffers)));
}

Completion Endpoint::Apply(const Remote& at, const Atomic& atomic) {
  return core_->Block(Kind::kAtomic, Making(RmaRequest::Apply(at, atomic)));
}

Request Endpoint::StartApply(const Remote& at, const Atomic& atomic) {
  return {core_, core_->Start(Kind::kAtomic, Making(RmaRequest::Apply(at, atomic)), at.peer)};
}

Result<OperationId> Endpoint::PostApply(const Remote& at, const Atomic& atomic, void* user_data) {
  return core_->Post(user_data, Making(RmaRequest::Apply(at, atomic)));
}

Status Endpoint::Fence(PeerId peer) {
  return core_->Use([&](Engine& engine) { return engine.Fence(peer); });
}

Status Endpoint::FenceAll(PeerId peer) {
  return core_->Use([&](Engine& engine) { return engine.FenceAll(peer); });
}

Status Endpoint::Flush(PeerId peer) {
  return core_->Block(Kind::kFlush, Flushing(*core_, peer)).status;
}

Request Endpoint::StartFlush(PeerId peer) {
  return {core_, core_->Start(Kind::kFlush, Flushing(*core_, peer), peer)};
}

}  // namespace holdfast
