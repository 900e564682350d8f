#ifndef HOLDFAST_PROVIDER_EVENT_QUEUE_H_
#define HOLDFAST_PROVIDER_EVENT_QUEUE_H_

#include <rdma/fi_eq.h>

#include <condition_variable>
#include <cstddef>
#include <deque>
#include <mutex>
#include <vector>

#include "provider/fabric.h"
#include "provider/object.h"
#include "provider/wait_object.h"

namespace holdfast::provider {

// A fid_eq. It carries the ends of joins, and the events that the program writes. Those may fill
// the size that it was opened with.
class EventQueue final : public Object<fid_eq> {
 public:
  static int Open(fid_fabric* fabric, fi_eq_attr* attributes, fid_eq** out, void* context);

  int TryWait();
  // `error` is positive, or 0.
  void ReportJoin(::fid& group, int error);

 private:
  struct Event {
    uint32_t kind;
    std::vector<std::byte> bytes;
    int error = 0;  // If there is one, the bytes are an fi_eq_entry.
  };

  EventQueue(Fabric& fabric, size_t size, void* context);
  int Control(int command, void* argument) override {
    return wait_object_.Control(command, argument);
  }

  ssize_t Read(uint32_t* kind, void* buffer, size_t size, uint64_t flags);
  ssize_t ReadError(fi_eq_err_entry* entry, uint64_t flags);
  ssize_t Wait(uint32_t* kind, void* buffer, size_t size, int timeout_ms, uint64_t flags);
  ssize_t Write(uint32_t kind, const void* buffer, size_t size, uint64_t flags);
  // These need the mutex.
  void Push(uint32_t kind, const void* buffer, size_t size, int error = 0);
  void Consume(uint64_t flags);

  Ref<Fabric> fabric_;
  size_t capacity_;
  WaitObject wait_object_;
  std::mutex mutex_;
  std::condition_variable written_;
  std::deque<Event> events_;
};

}  // namespace holdfast::provider

#endif  // HOLDFAST_PROVIDER_EVENT_QUEUE_H_
