#include "runtime/queue_core.h"

#include <sys/eventfd.h>

#include <algorithm>
#include <cerrno>

#include "base/text.h"
#include "holdfast/completion_queue.h"

namespace holdfast {

size_t QueueCore::Read(std::span<Completion> completions, Duration timeout) {
  if (domain_->inherited()) return 0;
  return domain_->Enter([&](DomainCore::Lock& lock) {
    const bool waits = timeout > Duration::zero();
    // A program that learns here that its send is complete may make no other call for a long time.
    if (!completions_.empty()) domain_->SendHeld();
    domain_->WaitUntil(lock, timeout, [&] {
      return !completions_.empty() || (waits && std::exchange(woken_, false));
    });
    if (!waits && completions_.empty()) domain_->YieldIfSpinning(lock);

    const size_t count = std::min(completions.size(), completions_.size());
    for (Completion& completion : completions.first(count)) {
      completion = std::move(completions_.front());
      completions_.DropFront();
    }
    eventfd_t ignored = 0;
    if (count > 0 && completions_.empty() && readable_.valid())
      eventfd_read(readable_.get(), &ignored);
    return count;
  });
}

void QueueCore::Wake() {
  if (domain_->inherited()) return;
  domain_->Enter([&](DomainCore::Lock&) {
    woken_ = true;
    domain_->NoteNews();
  });
}

void QueueCore::SetBacklog(size_t count) {
  if (!domain_->inherited()) domain_->Enter([&](DomainCore::Lock&) { backlog_ = count; });
}

Result<int> QueueCore::OpenDescriptor() {
  if (domain_->inherited()) return Inherited();
  return domain_->Enter([&](DomainCore::Lock&) -> Result<int> {
    if (!readable_.valid()) {
      readable_ = Descriptor(eventfd(completions_.empty() ? 0 : 1, EFD_CLOEXEC | EFD_NONBLOCK));
      if (!readable_.valid()) return SystemError("cannot make an eventfd", errno);
    }
    return readable_.get();
  });
}

void QueueCore::Alert() {
  if (readable_.valid()) eventfd_write(readable_.get(), 1);
}

void QueueCore::Deliver(Completion&& completion) {
  if (completions_.empty()) Alert();
  completions_.PushBack(std::move(completion));
  domain_->NoteNews();
}

size_t CompletionQueue::Read(std::span<Completion> completions, Duration timeout) {
  return core_->Read(completions, timeout);
}

void CompletionQueue::Wake() { core_->Wake(); }

void CompletionQueue::SetBacklog(size_t count) { core_->SetBacklog(count); }

Result<int> CompletionQueue::Descriptor() { return core_->OpenDescriptor(); }

}  // namespace holdfast
