// What an order file holds: how a job's wildcards matched, and the choices that made them do so.
// docs/explore.md has the format.

#ifndef HOLDFAST_ORDER_ORDER_H_
#define HOLDFAST_ORDER_ORDER_H_

#include <chrono>
#include <compare>
#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "holdfast/status.h"
#include "holdfast/time.h"

namespace holdfast::order {

// In place of a source's rank.
inline constexpr int32_t kUnmatched = -1;  // The receive was still waiting when its process ended.
inline constexpr int32_t kCancelled = -2;

inline constexpr int32_t kAnyTag = -1;

// A rank recurs if a script launches several jobs, or a job spawns another.
struct Process {
  friend auto operator<=>(const Process&, const Process&) = default;

  uint32_t rank = 0;
  uint32_t launch = 1;
};

// The wildcards that are counted together: one process's receives that name one tag, or all its
// probes that found a message. Timing may decide how streams interleave, and nothing depends on it.
struct Stream {
  friend auto operator<=>(const Stream&, const Stream&) = default;

  bool probes = false;
  int32_t tag = kAnyTag;
};

struct Match {
  friend bool operator==(const Match&, const Match&) = default;

  int32_t source = kUnmatched;
  // These two are kept only for a probe.
  int32_t tag = 0;
  uint8_t communicator = 0;  // From 0, in the order that wildcard probes first name them.
};

// One departure from the order of arrival. Each is what a slow network could bring about.
struct Choice {
  enum class Kind : uint8_t {
    kLate,   // Message `number` from `source` is held back, and so are those behind it.
    kFirst,  // Wildcard `number` of `stream` passes over other messages for one from `source`.
  };
  friend bool operator==(const Choice&, const Choice&) = default;

  Kind kind = Kind::kLate;
  Process process;
  int32_t source = 0;
  uint64_t number = 1;  // From 1.
  Stream stream;
  Duration patience{};  // How long a message may be held back or passed over.
};

struct Record {
  friend bool operator==(const Record&, const Record&) = default;

  std::map<Stream, std::vector<Match>> matches;
  bool complete = false;  // The process reached MPI_Finalize.
};

struct Order {
  static constexpr size_t kMaxFileSize = size_t{1} << 30;
  friend bool operator==(const Order&, const Order&) = default;

  // An error gives the position of the mistake.
  static Result<Order> Parse(std::string_view text);
  std::string Format() const;

  // What each process needs of it.
  std::map<Process, Order> Split() const;

  std::string faults;
  uint64_t seed = 1;
  // How long a wildcard passes over other messages for the recorded one.
  Duration patience = std::chrono::seconds(10);
  std::vector<Choice> choices;
  std::map<Process, Record> records;
};

// "rank 3", or "rank 3 of launch 2".
std::string Describe(const Process& process);
// Such as "second wildcard receive with tag 7". `number` counts from 1.
std::string Describe(const Stream& stream, uint64_t number);
// "first" to "tenth", and then "11th".
std::string Ordinal(uint64_t number);

}  // namespace holdfast::order

#endif  // HOLDFAST_ORDER_ORDER_H_
