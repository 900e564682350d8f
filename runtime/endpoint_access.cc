// Endpoint's one-sided calls, each in terms of EndpointCore.

#include "engine/access_request.h"
#include "holdfast/endpoint.h"
#include "runtime/endpoint_core.h"

namespace holdfast {

namespace {

using Kind = Completion::Kind;

// It refers to `request`, and is used within the call that made it.
auto Making(const Result<AccessRequest>& request) {
  return [&](Pump& pump, Notify notify, LazyTime& now) {
    return pump.PostAccess(request, notify, now());
  };
}

// A program may look at the next flush alone, and never at the request.
auto Starting(PeerId peer, const Result<AccessRequest>& request) {
  return [peer, &request](Pump& pump, Notify notify, LazyTime& now) {
    Result<OperationId> id = pump.PostAccess(request, notify, now());
    if (!id.ok()) pump.engine().NoteRefusedAccess(peer, id.status());
    return id;
  };
}

auto Flushing(PeerId peer) {
  return [peer](Pump& pump, Notify notify, LazyTime&) {
    return pump.engine().FlushAccesses(peer, notify);
  };
}

}  // namespace

Completion Endpoint::Put(const Remote& to, SendBuffers data, const PutOptions& options) {
  return core_->Block(Kind::kPut, Making(AccessRequest::Put(to, data, options)));
}

Request Endpoint::StartPut(const Remote& to, SendBuffers data, const PutOptions& options) {
  return {core_,
          core_->Start(Kind::kPut, Starting(to.peer, AccessRequest::Put(to, data, options)))};
}

Result<OperationId> Endpoint::PostPut(const Remote& to, SendBuffers data, const PutOptions& options,
                                      void* user_data) {
  return core_->Post(user_data, Making(AccessRequest::Put(to, data, options)));
}

Completion Endpoint::Get(const Remote& from, ReceiveBuffers buffers) {
  return core_->Block(Kind::kGet, Making(AccessRequest::Get(from, buffers)));
}

Request Endpoint::StartGet(const Remote& from, ReceiveBuffers buffers) {
  return {core_, core_->Start(Kind::kGet, Starting(from.peer, AccessRequest::Get(from, buffers)))};
}

Result<OperationId> Endpoint::PostGet(const Remote& from, ReceiveBuffers buffers, void* user_data) {
  return core_->Post(user_data, Making(AccessRequest::Get(from, buffers)));
}

Completion Endpoint::Apply(const Remote& at, const Atomic& atomic) {
  return core_->Block(Kind::kAtomic, Making(AccessRequest::Apply(at, atomic)));
}

Request Endpoint::StartApply(const Remote& at, const Atomic& atomic) {
  return {core_, core_->Start(Kind::kAtomic, Starting(at.peer, AccessRequest::Apply(at, atomic)))};
}

Result<OperationId> Endpoint::PostApply(const Remote& at, const Atomic& atomic, void* user_data) {
  return core_->Post(user_data, Making(AccessRequest::Apply(at, atomic)));
}

Status Endpoint::Fence(PeerId peer) {
  return core_->Use([&](Engine& engine) { return engine.Fence(peer); });
}

Status Endpoint::Flush(PeerId peer) { return core_->Block(Kind::kFlush, Flushing(peer)).status; }

Request Endpoint::StartFlush(PeerId peer) {
  return {core_, core_->Start(Kind::kFlush, Flushing(peer))};
}

}  // namespace holdfast
