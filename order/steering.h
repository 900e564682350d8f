#ifndef HOLDFAST_ORDER_STEERING_H_
#define HOLDFAST_ORDER_STEERING_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/mpi_tag.h"
#include "holdfast/endpoint.h"
#include "order/journal.h"
#include "order/pending_selectors.h"
#include "order/script.h"
#include "order/sources.h"
#include "process/loaded_libraries.h"

namespace holdfast::order {

// Stands between an MPI library and one endpoint. It writes down how receives and probes match, and
// makes them match as an order asks.
//
// A receive that is steered is not posted until the message for it is there, and is then posted for
// that message's source. Later receives wait behind it, and none takes a message that an earlier
// one selects. So every match is one that MPI allows, whatever the order asks.
//
// The MPI library's own messages pass untouched. The owner serialises the calls.
class Steering {
 public:
  using Clock = std::function<Time()>;
  using Post = std::function<void(const Selector& selector)>;

  // Names a receive until it ends.
  struct Ticket {
    static constexpr size_t kNoEntry = SIZE_MAX;

    size_t entry = kNoEntry;
    uint64_t number = 0;  // Among its source's messages, once that is known.
    uint64_t serial = 0;  // While it is deferred.
    bool watched = false;
  };

  // The endpoint outlives this. Trouble with the journal is said, and stops nothing.
  Steering(Endpoint& endpoint, std::unique_ptr<JournalWriter> journal, Order order, Clock clock,
           Script::Say say);

  // A receive is about to be posted. If this is true, pass it to Defer() instead.
  [[nodiscard]] bool Begin(const Selector& selector, Ticket& ticket);
  // `post` is called by a later Poll(). The ticket must stay where it is.
  void Defer(const Selector& selector, Ticket& ticket, Post post);
  // True if the receive was deferred, and now never will be posted.
  bool Withdraw(const Ticket& ticket);
  void End(const Ticket& ticket, const Completion& completion);

  bool waiting() const { return !deferred_.empty(); }
  void Poll();

  // As Endpoint::Probe(), or with `claim` as TryClaim().
  Result<std::optional<MessageInfo>> Probe(const Selector& selector, bool claim);

  void Finalize();

 private:
  // A wildcard's wait for the message that it is meant to match.
  struct Wait {
    std::optional<Wish> wish;
    std::optional<PeerId> shown;     // The source of a message that a probe showed, and it selects.
    std::optional<Time> ends;        // From when it first passed over another,
    std::optional<Message> skipped;  // which was this.
  };
  struct Deferred {
    Selector selector;
    Ticket* ticket;
    Post post;
    Wait wait;
  };
  // What a wildcard probe has found, until a receive or a claim selects it. Programs count on
  // meeting it again, however often they look.
  struct Shown {
    Selector selector;
    MessageInfo message;
  };
  using Found = std::optional<MessageInfo>;

  bool IsProgramsOwn(const Selector& selector) const;
  size_t Write(const Entry& entry);
  void Note(const Overtaking& overtaking);
  void NoteOvertaken(const Wait& wait, const Message& ahead);
  void NoteHeldOvertaken(const Message& ahead);
  Entry::Ticks Elapsed();

  // False if the receive must go on waiting.
  bool Release(uint64_t serial, Deferred& receive);
  std::optional<PeerId> ShownTo(const Selector& selector, bool takes);
  uint8_t NumberOfCommunicator(const Selector& selector);
  void OnProbed(const Selector& selector, const MessageInfo& message, bool claim, const Wait& wait);

  // The message that it may take now. Deferred receives with numbers below `serial` have the first
  // claim. It fails if the selector's source has ended.
  Result<Found> Choose(const Selector& selector, Wait& wait, uint64_t serial);
  Found FindWished(const Selector& selector, const Wish& wish, uint64_t serial);
  Found FindFrom(PeerId peer, Selector selector, uint64_t serial);
  bool IsFree(const MessageInfo& message, uint64_t serial);

  Endpoint& endpoint_;
  std::unique_ptr<JournalWriter> journal_;
  Clock clock_;
  Script::Say say_;
  Script script_;
  Sources sources_;
  const bool steers_ = !script_.empty();
  const Tag librarys_tag_bits_ = kCollectiveBit | MpiLibrarysOwnTagBits();
  bool journal_failed_ = false;
  std::optional<Time> began_;

  Wait next_wait_;                         // From Begin() to Defer().
  std::map<uint64_t, Deferred> deferred_;  // By serial number.
  PendingSelectors pending_;
  uint64_t serials_ = 0;
  Time next_full_poll_;

  Wait probe_wait_;
  std::vector<Shown> shown_;
  std::vector<Tag> probed_communicators_;
};

}  // namespace holdfast::order

#endif  // HOLDFAST_ORDER_STEERING_H_
