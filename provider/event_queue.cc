#include "provider/event_queue.h"

#include <algorithm>
#include <chrono>
#include <cstring>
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
                         .readerr = kCall<&EventQueue::ReadError>,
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
  if (event.error != 0) return -FI_EAVAIL;
  // A program that gives no buffer wants only the kind.
  const auto copied = static_cast<ssize_t>(buffer != nullptr ? event.bytes.size() : 0);
  if (static_cast<size_t>(copied) > size) return -FI_ETOOSMALL;
  *kind = event.kind;
  std::copy_n(event.bytes.begin(), copied, static_cast<std::byte*>(buffer));
  Consume(flags);
  return copied;
}

ssize_t EventQueue::ReadError(fi_eq_err_entry* entry, uint64_t flags) {
  const std::lock_guard lock(mutex_);
  if (events_.empty() || events_.front().error == 0) return -FI_EAGAIN;
  fi_eq_entry about{};
  std::memcpy(&about, events_.front().bytes.data(), sizeof about);
  const int error = events_.front().error;
  *entry = {about.fid, about.context, about.data, error, error, entry->err_data, 0};
  Consume(flags);
  return sizeof *entry;
}

void EventQueue::Consume(uint64_t flags) {
  if ((flags & FI_PEEK) == 0) events_.pop_front();
  if (events_.empty()) wait_object_.Lower();
}

void EventQueue::ReportJoin(::fid& group, int error) {
  const fi_eq_entry entry{&group, group.context};
  const std::lock_guard lock(mutex_);
  Push(FI_JOIN_COMPLETE, &entry, sizeof entry, error);
}

ssize_t EventQueue::Write(uint32_t kind, const void* buffer, size_t size, uint64_t /*flags*/) {
  const std::lock_guard lock(mutex_);
  if (events_.size() >= capacity_) return -FI_EAGAIN;
  Push(kind, buffer, size);
  return static_cast<ssize_t>(size);
}

void EventQueue::Push(uint32_t kind, const void* buffer, size_t size, int error) {
  const auto* bytes = static_cast<const std::byte*>(buffer);
  events_.push_back({kind, {bytes, bytes + size}, error});
  wait_object_.Raise();
  written_.notify_all();
}

}  // namespace holdfast::provider
