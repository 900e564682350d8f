#include "provider/event_queue.h"

#include <algorithm>
#include <chrono>
#include <memory>

#include "provider/libfabric.h"

namespace holdfast::provider {
namespace {

constexpr size_t kMinCapacity = 1024;

}  // namespace

EventQueue::EventQueue(Fabric& fabric, size_t size, void* context)
    : Object(FI_CLASS_EQ, context), fabric_(fabric), capacity_(std::max(size, kMinCapacity)) {
  static fi_ops_eq table{.size = sizeof table,
                         .read = kCall<&EventQueue::Read>,
                         .readerr = [](auto...) -> ssize_t { return -FI_EAGAIN; },
                         .write = kCall<&EventQueue::Write>,
                         .sread = kCall<&EventQueue::Wait>,
                         .strerror = [](fid_eq*, int error, auto...) { return ErrorText(error); }};
  ops = &table;
}

int EventQueue::Open(fid_fabric* fabric, fi_eq_attr* attributes, fid_eq** out, void* context) {
  if (attributes == nullptr) return -FI_EINVAL;
  std::unique_ptr<EventQueue> queue(
      new EventQueue(ObjectOf<Fabric>(fabric), attributes->size, context));
  const int result = queue->wait_object_.Open(attributes->wait_obj);
  if (result == 0) *out = queue.release();
  return result;
}

int EventQueue::TryWait() {
  const std::lock_guard lock(mutex_);
  return events_.empty() ? 0 : -FI_EAGAIN;
}

ssize_t EventQueue::Read(uint32_t* kind, void* buffer, size_t size, uint64_t flags) {
  return Wait(kind, buffer, size, 0, flags);
}

ssize_t EventQueue::Wait(uint32_t* kind, void* buffer, size_t size, int timeout_ms,
                         uint64_t flags) {
  std::unique_lock lock(mutex_);
  const auto any = [this] { return !events_.empty(); };
  if (timeout_ms < 0) {
    written_.wait(lock, any);
  } else if (!written_.wait_for(lock, std::chrono::milliseconds(timeout_ms), any)) {
    return -FI_EAGAIN;
  }
  const Event& event = events_.front();
  if (event.bytes.size() > size) return -FI_ETOOSMALL;
  *kind = event.kind;
  std::copy(event.bytes.begin(), event.bytes.end(), static_cast<std::byte*>(buffer));
  const auto copied = static_cast<ssize_t>(event.bytes.size());
  if ((flags & FI_PEEK) == 0) events_.pop_front();
  if (events_.empty()) wait_object_.Lower();
  return copied;
}

ssize_t EventQueue::Write(uint32_t kind, const void* buffer, size_t size, uint64_t /*flags*/) {
  const std::lock_guard lock(mutex_);
  if (events_.size() >= capacity_) return -FI_EAGAIN;
  const auto* bytes = static_cast<const std::byte*>(buffer);
  events_.push_back({kind, {bytes, bytes + size}});
  wait_object_.Raise();
  written_.notify_all();
  return static_cast<ssize_t>(size);
}

}  // namespace holdfast::provider
