#ifndef HOLDFAST_DIAGNOSTICS_TRACE_H_
#define HOLDFAST_DIAGNOSTICS_TRACE_H_

#include <cstdint>
#include <deque>
#include <string>
#include <vector>

#include "holdfast/address.h"
#include "holdfast/status.h"
#include "holdfast/transport.h"

namespace holdfast {

// One endpoint's last kMaxEntries datagrams and log lines, for Perfetto.
class Trace {
 public:
  static constexpr size_t kMaxEntries = 50'000;

  // `epoch` is the wall-clock time of Time().
  Trace(Address self, std::vector<std::string> interfaces, Duration epoch)
      : self_(std::move(self)), interfaces_(std::move(interfaces)), epoch_(epoch) {}

  // Of the first `count` datagrams.
  void OnSent(std::span<const Burst> bursts, size_t count, uint8_t port, Time now) {
    for (const Burst& burst : bursts) {
      const size_t taken = std::min(count, burst.count());
      OnDatagrams(burst, taken, port, /*outgoing=*/true, now);
      count -= taken;
    }
  }
  void OnReceived(const Burst& burst, uint8_t port, Time now) {
    OnDatagrams(burst, burst.count(), port, /*outgoing=*/false, now);
  }
  void OnLine(std::string line, Time now) { Add({now, 0, std::move(line)}); }

  Status Write(const std::string& folder) const;

 private:
  struct Entry {
    Time time;
    int track;  // The log's is 0. Each port then has one for each direction.
    std::string text;
  };

  void OnDatagrams(const Burst& burst, size_t count, uint8_t port, bool outgoing, Time now);
  void Add(Entry entry);

  Address self_;
  std::vector<std::string> interfaces_;
  Duration epoch_;
  std::deque<Entry> entries_;
  uint64_t dropped_ = 0;
};

}  // namespace holdfast

#endif  // HOLDFAST_DIAGNOSTICS_TRACE_H_
