// What a process of a job writes down about its receives, in a folder that the tool reads when the
// job has ended. These files last for one run, so their layout is no format.

#ifndef HOLDFAST_ORDER_JOURNAL_H_
#define HOLDFAST_ORDER_JOURNAL_H_

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "holdfast/status.h"
#include "order/order.h"
#include "process/descriptor.h"

namespace holdfast::order {

// A receive, in the order of posting; or a probe that found a message.
struct Entry {
  enum Flag : uint8_t {
    kUsed = 1,
    kAnySource = 2,
    kIgnoresTag = 4,
    kProbe = 8,
    kTakes = 16,      // It is a receive, or a probe that claims.
    kEnd = 32,        // No receive: the process has finalized.
    kDeparture = 64,  // No receive: it has departed from its record.
  };
  using Ticks = std::chrono::duration<uint32_t, std::ratio<1, 10'000>>;

  bool is(Flag flag) const { return (flags & flag) != 0; }
  Stream stream() const { return {is(kProbe), is(kProbe) || is(kIgnoresTag) ? kAnyTag : tag}; }
  // Whether it could have matched what `other` did, but for its source.
  bool Accepts(const Entry& other) const {
    return communicator == other.communicator && (is(kIgnoresTag) || tag == other.tag);
  }

  int32_t source = kUnmatched;
  int32_t tag = 0;
  Ticks matched{};                  // Since the first entry. Only a search asks for it.
  uint8_t communicator = 0;         // A hash of it.
  uint8_t probed_communicator = 0;  // As in a Match.
  uint8_t posted_meanwhile = 0;     // The entries that were made while it waited, up to 255.
  uint8_t flags = 0;
};

// A process's nth message from one source, counted from 1.
struct Message {
  int32_t source = kUnmatched;
  uint64_t number = 0;
};

// One of a process's choices has held a message back.
struct Overtaking {
  uint64_t choice = 0;  // Its place among them.
  Message held;
  Message ahead;  // One that passed it, if any has.
};

struct Journal {
  std::vector<Entry> entries;
  std::vector<Overtaking> overtakings;
};
using Journals = std::map<Process, Journal>;

// For the tool. With `searching`, journals have times, and the receives that name their source too.
Status PrepareFolder(const std::string& folder, const Order& order, bool searching);
Result<Journals> ReadJournals(const std::string& folder);
std::map<Process, Record> RecordsOf(const Journals& journals);
bool AnyDeparted(const Journals& journals);

// One process's journal. It is a mapped file, so an entry costs no system call and outlives a
// crash.
class JournalWriter {
 public:
  // Takes the first launch of this rank that no process has. Null if the folder was not prepared.
  static Result<std::unique_ptr<JournalWriter>> Open(const std::string& folder, uint32_t rank);
  JournalWriter(const JournalWriter&) = delete;
  JournalWriter& operator=(const JournalWriter&) = delete;
  ~JournalWriter();

  const Process& process() const { return process_; }
  bool searching() const { return searching_; }
  // This process's part of the order that the folder was prepared with.
  Result<Order> ReadOrder() const;

  size_t size() const { return size_; }
  Entry& operator[](size_t index) { return entries_[index]; }
  // Fails if the disk is full.
  Status Add(const Entry& entry) {
    if (size_ == capacity_) [[unlikely]] {
      if (Status grown = Grow(); !grown.ok()) return grown;
    }
    entries_[size_++] = entry;
    return {};
  }
  Status Add(const Overtaking& overtaking);

 private:
  JournalWriter() = default;
  Status Grow();

  Process process_;
  std::string stem_;
  bool searching_ = false;
  Descriptor file_;
  Descriptor overtakings_;
  Entry* entries_ = nullptr;
  size_t size_ = 0;
  size_t capacity_ = 0;
};

}  // namespace holdfast::order

#endif  // HOLDFAST_ORDER_JOURNAL_H_
