#ifndef HOLDFAST_RELIABILITY_INTAKE_H_
#define HOLDFAST_RELIABILITY_INTAKE_H_

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "base/list.h"
#include "holdfast/time.h"

namespace holdfast {

// Leads an incast. Only the receiver knows how many peers are sending to it, and it knows before
// their bytes come, since it has asked for them. So it shares its buffer among them, in order.
//
// The buffer goes to the few whose messages are nearest their end, as in Homa, and to the one that
// has waited longest. The others get a trickle. A share bounds what its sender keeps in queues, and
// not what is on the wire, so one that waits still takes whatever capacity the rest leave unused.
// A peer that has fallen quiet gives up its place.
class Intake {
 public:
  static constexpr size_t kAtOnce = 8;

  // One peer. The Intake outlives it.
  class Sender : public ListNode<Sender> {
   public:
    explicit Sender(Intake& intake) : intake_(intake) {}
    ~Sender() { Expect(0, {}); }

    // `left` is the mean of the bytes that its messages still lack; 0 if none is awaited.
    void Expect(uint64_t left, Time now) {
      if (left != left_) intake_.OnProgress(*this, left, now);
    }
    // How long one of its packets has just waited in our own socket.
    void NoteWait(Duration waited) { intake_.backlog_ = waited; }
    // As in wire::Feedback. A peer with nothing to come is told what it would have if it began.
    uint64_t ShareOf(size_t buffer, Time now) {
      const bool alone = intake_.expected_ <= (left_ > 0 ? 1U : 0U);
      return alone ? 0 : intake_.ShareOf(*this, buffer, now);
    }

   private:
    friend class Intake;
    using Place = std::pair<uint64_t, uint64_t>;  // The least goes first.

    Place place() const { return {left_, ticket_}; }

    Intake& intake_;
    uint64_t left_ = 0;
    // Drawn when it began, and again whenever more is left than before, as when a message ends.
    uint64_t ticket_ = 0;
    Time progressed_;
  };

 private:
  void OnProgress(Sender& sender, uint64_t left, Time now);
  uint64_t ShareOf(const Sender& sender, size_t buffer, Time now);
  void Review(Time now);

  List<Sender, Sender> senders_;  // Those with bytes to come, by ticket.
  size_t expected_ = 0;           // How many they are.
  uint64_t tickets_ = 0;
  Duration backlog_{};

  // As of the last review.
  size_t expected_then_ = 0;
  size_t live_ = 0;
  Sender::Place last_served_;
  uint64_t eldest_ticket_ = 0;
  Time next_review_;
  std::vector<Sender::Place> places_;  // Kept for its capacity.
};

}  // namespace holdfast

#endif  // HOLDFAST_RELIABILITY_INTAKE_H_
