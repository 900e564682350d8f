// The calls of Messages that record and steer the order of matches.

#include <chrono>
#include <vector>

#include "absl/strings/str_cat.h"
#include "process/standard_error.h"
#include "provider/messages.h"
#include "provider/parts.h"

namespace holdfast::provider {

// The job goes on without, since its launcher's verdict will say so.
void Messages::BeginOrder() {
  const std::string folder = std::exchange(order_folder_, {});
  const std::optional<uint32_t> rank = endpoint_.address().rank;
  if (!rank) return;
  auto journal = order::JournalWriter::Open(folder, *rank);
  if (journal.ok() && *journal == nullptr) return;
  Result<order::Order> order = journal.ok() ? (*journal)->ReadOrder() : journal.status();
  if (!order.ok())
    return WriteToStandardError(absl::StrCat(
        "rank ", *rank, " neither records nor follows an order: ", order.status().message(),
        ". Every host must share the working directory"));
  steering_ =
      std::make_unique<order::Steering>(endpoint_, *std::move(journal), *std::move(order),
                                        std::chrono::steady_clock::now, WriteToStandardError);
  dispatcher_.Add(*this);
}

void Messages::EndOrder() {
  if (!steering_) return;
  dispatcher_.Remove(*this);
  steering_->Finalize();
  steering_.reset();
}

bool Messages::Poll() {
  steering_->Poll();
  return steering_->waiting();
}

ssize_t Messages::ReceiveSteered(const fi_msg_tagged& message, const Selector& selector,
                                 uint64_t flags) {
  const std::span<const iovec> parts(message.msg_iov, message.iov_count);
  Operation& operation =
      operations_.Create(message.context, flags, parts.empty() ? nullptr : parts[0].iov_base);
  const auto post = [this, &operation](std::span<const iovec> into, const Selector& from) {
    const Result<OperationId> id = endpoint_.PostReceive(Parts<std::byte>(into).all(), from,
                                                         static_cast<Handler*>(&operation));
    if (!id.ok()) return OnCompletion(operation, {.status = id.status()});
    operation.id = *id;
  };
  if (!steering_->Begin(selector, operation.ticket)) {
    post(parts, selector);
    return 0;
  }
  steering_->Defer(selector, operation.ticket,
                   [post, kept = std::vector(parts.begin(), parts.end())](const Selector& from) {
                     post(kept, from);
                   });
  dispatcher_.Notify();
  return 0;
}

}  // namespace holdfast::provider
