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

// A fid_eq. Nothing here is asynchronous, so it carries only the events that the program writes, up
// to the size that it was opened with.
class EventQueue final : public Object<fid_eq> {
 public:
  static int Open(fid_fabric* fabric, fi_eq_attr* attributes, fid_eq** out, void* context);

  int TryWait();

 private:
  struct Event {
    uint32_t kind;
    std::vector<std::byte> bytes;
  };

  EventQueue(Fabric& fabric, size_t size, void* context);
  int Control(int command, void* argument) override {
    return wait_object_.Control(command, argument);
  }

  ssize_t Read(uint32_t* kind, void* buffer, size_t size, uint64_t flags);
  ssize_t Wait(uint32_t* kind, void* buffer, size_t size, int timeout_ms, uint64_t flags);
  ssize_t Write(uint32_t kind, const void* buffer, size_t size, uint64_t flags);

  Ref<Fabric> fabric_;
  size_t capacity_;
  WaitObject wait_object_;
  std::mutex mutex_;
  std::condition_variable written_;
  std::deque<Event> events_;
};

}  // namespace holdfast::provider

#endif  // HOLDFAST_PROVIDER_EVENT_QUEUE_H_
