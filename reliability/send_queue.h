#ifndef HOLDFAST_RELIABILITY_SEND_QUEUE_H_
#define HOLDFAST_RELIABILITY_SEND_QUEUE_H_

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "base/hash_map.h"
#include "base/list.h"
#include "base/ring.h"
#include "reliability/operation_window.h"
#include "reliability/outgoing.h"
#include "reliability/sent_range.h"
#include "seq/range_set.h"
#include "seq/sequence_number.h"
#include "wire/frames.h"

namespace holdfast {

struct InlineMessage {
  OperationNumber number;
  wire::MessageHeader header;
};

// For bytes of a message: the size of their frame without them, and the frame with them.
size_t FragmentOverhead(const SentRange& bytes, const Outgoing& message);
void WriteFragment(wire::Writer& frames, const SentRange& bytes, Outgoing& message);

// Everything that one connection has yet to get across, whatever the rail: it numbers operations,
// says what to send next, and hears what was acked or lost.
//
// Messages and controls occupy the operation window until they are acked. A rendezvous payload does
// not, so a transfer of any length holds nothing else up; and it is sent after everything shorter,
// though never starved. Resends go before new work of their own kind.
class SendQueue final : public SentRangeOwner {
 public:
  // A message up to this size shares datagrams, and is cut only if a path is too narrow for it.
  static constexpr size_t kMaxWholePayload = 1024;

  // One place in the window: a message, an inline message, or else a control.
  struct Operation {
    bool is_inline() const { return frame_size > 0; }
    // Of one that is whole, with its payload.
    size_t size() const;
    void Write(wire::Writer& frames, OperationNumber number) const;

    Outgoing* message = nullptr;
    wire::Control control;
    bool whole = true;
    bool done = false;
    uint8_t frame_size = 0;
    std::array<std::byte, wire::kMaxMessageHeader + kMaxTinyMessage> frame;
  };

  struct Work {
    SentRange sent_range;         // kNone if there is nothing to send.
    Outgoing* message = nullptr;  // Whose bytes they are.
    bool resend = false;
  };

  // Before anything is added, if the peer's window may be smaller than ours.
  void LimitWindow(uint32_t operations) { max_window_ = std::min(max_window_, operations); }
  bool HasRoom() const { return window_.size() < max_window_; }
  // Whether any payload that has started is still unacked; and whether anything at all is.
  bool carrying_payload() const { return payloads_in_window_ > 0 || !rendezvous_payloads_.empty(); }
  bool idle() const { return window_.empty() && rendezvous_payloads_.empty(); }

  // Gives the message its number. Needs HasRoom().
  void Add(Outgoing& message);
  // The same for an inline message: a tiny eager one, whose frame is kept here and nowhere else.
  void AddInline(const wire::MessageHeader& header, wire::Bytes payload);
  // The same for one of any size that has already gone where it cannot be lost, with its frame's
  // start.
  void AddSent(const std::array<std::byte, wire::kMaxMessageHeader>& header) {
    std::ranges::copy(header, ExtendInline(header.size()).begin());
  }
  // Waits for room by itself. Controls answer the peer's messages, whose credit bounds them.
  // Recalls and yields answer other controls, so those that wait are merged into one of each.
  void Add(const wire::Control& control);
  // Credit for messages that the peer cannot have yet, since the grants still wait for room.
  uint64_t unsent_header_credit() const { return unsent_header_credit_; }
  // Sends the first `size` bytes, at least one, of a rendezvous.
  void AddPayload(Outgoing& message, uint64_t size);
  // For an eager message with unacked bytes. From now on only its header is sent, so the payload is
  // not read again, and the message still takes its place in the receiver's order.
  void TurnIntoRendezvous(Outgoing& message);
  // Drops every reference to a rendezvous, or to a message that is known to have arrived. It
  // does nothing to one that was never added.
  void Forget(Outgoing& message);

  // Returns, once each, the messages whose payload has all been acked; then null.
  Outgoing* PopDelivered() { return delivered_.PopFront(); }

  // How many inline messages have been acked since the last call.
  uint32_t TakeDeliveredInline() { return std::exchange(delivered_inline_, 0); }
  // The oldest `most` of the others.
  std::vector<InlineMessage> UndeliveredInline(size_t most = SIZE_MAX) const;

  // The most urgent stretch of work. Advance() says how far into its range sending got.
  Work Peek();
  void Advance(uint64_t position, size_t packet_bytes);
  // The kind that Peek() would return, or a stale one that it would skip.
  SentRange::Kind next_kind() const;
  // About how many bytes wait to be sent. It is 0 only if next_kind() is kNone.
  uint64_t backlog() const { return backlog_; }
  // Has a whole message, which Peek() just returned, sent in fragments from now on.
  void Split(OperationNumber number);

  // The numbers in the window, and what they stand for. Null once an operation has been acked.
  Range<OperationNumber> window() const { return {base_, base_ + window_.size()}; }
  const Operation* Find(OperationNumber number) const;

  void OnAcked(const SentRange& sent_range) override;
  void OnLost(const SentRange& sent_range) override;

 private:
  enum Priority : uint8_t { kEagerResend, kEagerNew, kBulkResend, kBulkNew, kPriorities };

  Priority NextPriority() const;
  void Enqueue(Priority priority, const SentRange& sent_range);
  // Moves the front of one priority's work on to `position`.
  void Consume(Priority priority, uint64_t position);
  Operation& Extend(Outgoing* message, bool whole);
  void Append(const wire::Control& control);
  std::span<std::byte> ExtendInline(size_t frame_size);
  Outgoing* OwnerOfBytes(const SentRange& sent_range) const;
  void Finish(OperationNumber number);
  wire::Control PopWaitingControl();

  OperationNumber base_;
  Ring<Operation> window_;  // Its front is never done.
  Ring<wire::Control> waiting_controls_;
  std::optional<uint64_t> waiting_yield_;
  bool recall_waits_ = false;
  uint64_t unsent_header_credit_ = 0;
  HashMap<OperationNumber, Outgoing*> rendezvous_payloads_;
  std::array<Ring<SentRange>, kPriorities> work_;
  List<Outgoing, Outgoing> delivered_;
  uint64_t backlog_ = 0;
  uint32_t max_window_ = kOperationWindow;
  uint32_t payloads_in_window_ = 0;
  uint32_t delivered_inline_ = 0;
  uint32_t bulk_overtaken_by_ = 0;  // Bytes of shorter work sent while bulk data has waited.
  uint32_t bulk_turn_ = 0;          // Bytes for which bulk data now goes first.
};

}  // namespace holdfast

#endif  // HOLDFAST_RELIABILITY_SEND_QUEUE_H_
