#include "provider/completion_queue.h"

#include <cstring>
#include <memory>
#include <utility>

#include "provider/errors.h"
#include "provider/info.h"
#include "provider/libfabric.h"

namespace holdfast::provider {
namespace {

// 0 for a format that is not known.
size_t EntrySize(fi_cq_format format) {
  switch (format) {
    case FI_CQ_FORMAT_UNSPEC:
    case FI_CQ_FORMAT_CONTEXT:
      return sizeof(fi_cq_entry);
    case FI_CQ_FORMAT_MSG:
      return sizeof(fi_cq_msg_entry);
    case FI_CQ_FORMAT_DATA:
      return sizeof(fi_cq_data_entry);
    case FI_CQ_FORMAT_TAGGED:
      return sizeof(fi_cq_tagged_entry);
  }
  return 0;
}

const char* Describe(fid_cq* /*queue*/, int error, const void* cause, char* buffer, size_t size) {
  const auto* given = static_cast<const char*>(cause);
  const char* text = given != nullptr && *given != '\0' ? given : ErrorText(error);
  return CopyText(text, buffer, size) > 0 ? buffer : text;
}

// fi_cq_err_entry as of libfabric 1.20.
struct ErrorEntryWithSource {
  std::byte known[offsetof(fi_cq_err_entry, err_data_size) + sizeof(size_t)];
  fi_addr_t source;
};

}  // namespace

CompletionQueue::CompletionQueue(Domain& domain, size_t entry_size, void* context)
    : Object(FI_CLASS_CQ, context), domain_(domain), entry_size_(entry_size) {
  static fi_ops_cq table{.size = sizeof table,
                         .read = kCall<&CompletionQueue::Read>,
                         .readfrom = kCall<&CompletionQueue::ReadFrom>,
                         .readerr = kCall<&CompletionQueue::ReadError>,
                         .sread = kCall<&CompletionQueue::Wait>,
                         .sreadfrom = kCall<&CompletionQueue::WaitFrom>,
                         .signal = kCall<&CompletionQueue::Signal>,
                         .strerror = Describe};
  ops = &table;
}

int CompletionQueue::Open(fid_domain* domain, fi_cq_attr* attributes, fid_cq** out, void* context) {
  if (attributes == nullptr || EntrySize(attributes->format) == 0) return -FI_EINVAL;
  if ((attributes->flags & ~FI_AFFINITY) != 0) return -FI_EBADFLAGS;
  if (attributes->format == FI_CQ_FORMAT_UNSPEC) attributes->format = FI_CQ_FORMAT_CONTEXT;
  std::unique_ptr<CompletionQueue> queue(
      new CompletionQueue(ObjectOf<Domain>(domain), EntrySize(attributes->format), context));
  const int result = queue->domain_->OpenWaitObject(attributes->wait_obj, queue->wait_object_);
  if (result == 0) *out = queue.release();
  return result;
}

int CompletionQueue::Finish() {
  const Dispatcher::Lock lock = domain_->dispatcher().Enter();
  while (!empty()) Pop();
  return 0;
}

void CompletionQueue::Push(Entry&& entry) {
  if (empty()) {
    wait_object_.Raise();
    domain_->dispatcher().Notify();
  }
  if ((entry.flags & FI_REMOTE_WRITE) != 0) domain_->dispatcher().CountRemoteEntries(1);
  entries_.PushBack(std::move(entry));
}

void CompletionQueue::Pop() {
  if ((entries_.front().flags & FI_REMOTE_WRITE) != 0) domain_->dispatcher().CountRemoteEntries(-1);
  entries_.DropFront();
  if (empty()) wait_object_.Lower();
}

ssize_t CompletionQueue::Take(void* buffer, size_t count, fi_addr_t* sources) {
  if (empty()) return -FI_EAGAIN;
  if (const int error = entries_.front().error; error != 0) {
    if (!entries_.front().fails_read) return -FI_EAVAIL;
    Pop();
    return -error;
  }
  size_t taken = 0;
  for (; taken < count && !empty() && entries_.front().error == 0; ++taken, Pop()) {
    const Entry& entry = entries_.front();
    void* to = static_cast<std::byte*>(buffer) + taken * entry_size_;
    const fi_cq_tagged_entry* from = &entry;
    // A copy of a known size is not a call.
    entry_size_ == sizeof *from ? std::memcpy(to, from, sizeof *from)
                                : std::memcpy(to, from, entry_size_);
    if (sources != nullptr) sources[taken] = entry.source;
  }
  return static_cast<ssize_t>(taken);
}

ssize_t CompletionQueue::ReadFrom(void* buffer, size_t count, fi_addr_t* sources) {
  const Dispatcher::Lock lock = domain_->dispatcher().Enter();
  // Programs read until there is nothing, and only then reply. Another poll would just delay that.
  const bool drained = std::exchange(just_drained_, false);
  if (count > 0 && (drained || !empty()) && !domain_->dispatcher().owes_poll())
    return Take(buffer, count, sources);
  const bool more = domain_->dispatcher().Poll();
  const ssize_t taken = Take(buffer, count, sources);
  just_drained_ = taken > 0 && !more && empty();
  return taken;
}

// A threshold is a hint, by fi_cq(3), and is not waited for.
ssize_t CompletionQueue::WaitFrom(void* buffer, size_t count, fi_addr_t* sources,
                                  const void* /*condition*/, int timeout_ms) {
  Dispatcher::Lock lock = domain_->dispatcher().Enter();
  domain_->dispatcher().WaitUntil(lock, timeout_ms,
                                  [this] { return !empty() || std::exchange(signalled_, false); });
  return Take(buffer, count, sources);
}

ssize_t CompletionQueue::ReadError(fi_cq_err_entry* out, uint64_t /*flags*/) {
  const Dispatcher::Lock lock = domain_->dispatcher().Enter();
  if (empty()) domain_->dispatcher().Poll();
  if (empty() || entries_.front().error == 0 || entries_.front().fails_read) return -FI_EAGAIN;
  const Entry& entry = entries_.front();
  std::memcpy(out, static_cast<const fi_cq_tagged_entry*>(&entry), sizeof(fi_cq_tagged_entry));
  out->olen = entry.dropped;
  out->err = out->prov_errno = entry.error;
  last_cause_ = entry.cause.message();
  const Fabric& fabric = domain_->fabric();
  if (fabric.Speaks(1, 5) && out->err_data_size > 0) {
    out->err_data_size =
        CopyText(last_cause_, static_cast<char*>(out->err_data), out->err_data_size);
  } else {
    // The size stays 0: Open MPI passes the same entry again, and it would then name our buffer.
    out->err_data = last_cause_.data();
  }
  if (fabric.Speaks(1, 20)) reinterpret_cast<ErrorEntryWithSource*>(out)->source = entry.source;
  Pop();
  return 1;
}

int CompletionQueue::Signal() {
  const Dispatcher::Lock lock = domain_->dispatcher().Enter();
  signalled_ = true;
  wait_object_.Raise();
  domain_->dispatcher().Notify();
  return 0;
}

int CompletionQueue::TryWait() {
  const Dispatcher::Lock lock = domain_->dispatcher().Enter();
  domain_->dispatcher().Poll();
  if (!empty()) return -FI_EAGAIN;
  wait_object_.Lower();
  return std::exchange(signalled_, false) ? -FI_EAGAIN : 0;
}

}  // namespace holdfast::provider
