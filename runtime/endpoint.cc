// Endpoint and Request, each call in terms of EndpointCore.

#include "holdfast/endpoint.h"

#include <chrono>

#include "runtime/endpoint_core.h"

namespace holdfast {
namespace {

using Kind = Completion::Kind;

// The operations. Each refers to its arguments, and is used within the call that made it.

auto SendTo(const PeerId& peer, const SendBuffers& message, const SendOptions& options) {
  return [&](Driver& driver, Notify notify, LazyTime& now) {
    return driver.PostSend(peer, message, options, notify, now);
  };
}

template <typename Which>
auto ReceiveInto(const ReceiveBuffers& buffers, const Which& which) {
  return [&](Driver& driver, Notify notify, LazyTime&) {
    return driver.engine().Receive(which, buffers, notify);
  };
}

auto ClaimBy(const Selector& selector) {
  return [&](Driver& driver, Notify notify, LazyTime&) {
    return driver.engine().Receive(selector, std::nullopt, notify);
  };
}

}  // namespace

Endpoint::~Endpoint() {
  if (!core_ || core_->inherited()) return;
  core_->ReleaseBuffers();
  static_cast<void>(core_->Close(std::nullopt));  // What it gives up, it logs.
}

Address Endpoint::address() const { return core_->address(); }

Counters Endpoint::counters() const { return core_->counters(); }

std::vector<int> Endpoint::descriptors() const {
  return core_->Inspect([](Driver& driver, Time) { return driver.LastingDescriptors(); });
}

std::vector<LinkStatistics> Endpoint::links() const {
  return core_->Inspect(
      [](Driver& driver, Time now) { return driver.engine().survey().Links(now); });
}

std::vector<InterfaceStatistics> Endpoint::interfaces() const {
  return core_->Inspect([](Driver& driver, Time) { return driver.reporter().interfaces(); });
}

Result<PeerId> Endpoint::AddPeer(const Address& address) {
  return core_->Use([&](Engine& engine) { return engine.AddPeer(address); });
}

Status Endpoint::RemovePeer(PeerId peer) {
  return core_->Use([&](Engine& engine) { return engine.RemovePeer(peer); });
}

Status Endpoint::Watch(PeerId peer) {
  return core_->Use([&](Engine& engine) { return engine.Watch(peer); });
}

Result<Address> Endpoint::PeerAddress(PeerId peer) const {
  return core_->Use([&](const Engine& engine) { return engine.PeerAddress(peer); });
}

Completion Endpoint::Send(PeerId peer, SendBuffers message, const SendOptions& options) {
  return core_->Block(Kind::kSend, SendTo(peer, message, options));
}

Completion Endpoint::Receive(ReceiveBuffers buffers, const Selector& selector) {
  return core_->Block(Kind::kReceive, ReceiveInto(buffers, selector));
}

Completion Endpoint::ReceiveClaimed(ReceiveBuffers buffers, MessageId claim) {
  return core_->Block(Kind::kReceive, ReceiveInto(buffers, claim));
}

Completion Endpoint::Claim(const Selector& selector) {
  return core_->Block(Kind::kClaim, ClaimBy(selector));
}

Status Endpoint::TrySend(PeerId peer, SendBuffers message, const SendOptions& options) {
  const SendOptions copied{options.context, options.tag, options.immediate,
                           CompletionLevel::kBuffered, /*copy=*/true};
  return core_->Fire(SendTo(peer, message, copied));
}

Request Endpoint::StartSend(PeerId peer, SendBuffers message, const SendOptions& options) {
  return {core_, core_->Start(Kind::kSend, SendTo(peer, message, options))};
}

Request Endpoint::StartReceive(ReceiveBuffers buffers, const Selector& selector) {
  return {core_, core_->Start(Kind::kReceive, ReceiveInto(buffers, selector))};
}

Request Endpoint::StartReceiveClaimed(ReceiveBuffers buffers, MessageId claim) {
  return {core_, core_->Start(Kind::kReceive, ReceiveInto(buffers, claim))};
}

Request Endpoint::StartClaim(const Selector& selector) {
  return {core_, core_->Start(Kind::kClaim, ClaimBy(selector))};
}

Result<OperationId> Endpoint::PostSend(PeerId peer, SendBuffers message, const SendOptions& options,
                                       void* user_data) {
  return core_->Post(user_data, SendTo(peer, message, options));
}

Result<OperationId> Endpoint::PostReceive(ReceiveBuffers buffers, const Selector& selector,
                                          void* user_data) {
  return core_->Post(user_data, ReceiveInto(buffers, selector));
}

Result<OperationId> Endpoint::PostReceiveClaimed(ReceiveBuffers buffers, MessageId claim,
                                                 void* user_data) {
  return core_->Post(user_data, ReceiveInto(buffers, claim));
}

Result<OperationId> Endpoint::PostClaim(const Selector& selector, void* user_data) {
  return core_->Post(user_data, ClaimBy(selector));
}

Result<OperationId> Endpoint::PostReceiveMany(std::span<std::byte> buffer, size_t min_free,
                                              const Selector& selector, void* user_data) {
  return core_->Post(user_data, [&](Driver& driver, Notify notify, LazyTime&) {
    return driver.engine().ReceiveMany(selector, buffer, min_free, notify);
  });
}

bool Endpoint::Cancel(OperationId operation) { return core_->Cancel(operation); }

Result<std::optional<MessageInfo>> Endpoint::Probe(const Selector& selector) {
  return core_->Probe(selector, /*claim=*/false);
}

Result<std::optional<MessageInfo>> Endpoint::TryClaim(const Selector& selector) {
  return core_->Probe(selector, /*claim=*/true);
}

void Endpoint::ReleaseContext(Context context) {
  // A closed endpoint has nothing left to release.
  static_cast<void>(core_->Use([&](Engine& engine) {
    engine.ReleaseContext(context);
    return Status();
  }));
}

void Endpoint::ReleaseBuffers() { core_->ReleaseBuffers(); }

Status Endpoint::Close(std::optional<Duration> timeout) { return core_->Close(timeout); }

Request::~Request() {
  if (state_ != nullptr) endpoint_->Release(state_);
}

Completion Request::Wait() { return *WaitFor(kForever); }

std::optional<Completion> Request::WaitFor(Duration timeout) {
  return endpoint_->Wait(state_, timeout);
}

bool Request::Cancel() { return state_ != nullptr && endpoint_->Cancel(state_->operation); }

}  // namespace holdfast
