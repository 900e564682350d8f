#ifndef HOLDFAST_RUNTIME_LOCAL_ENDPOINT_H_
#define HOLDFAST_RUNTIME_LOCAL_ENDPOINT_H_

#include <cstdint>
#include <mutex>
#include <set>

#include "process/generation.h"

namespace holdfast {

// While it lives, an incarnation is known to be that of an endpoint in this process.
class LocalEndpoint {
 public:
  explicit LocalEndpoint(uint64_t incarnation) {
    const std::lock_guard lock(all_.mutex);
    entry_ = all_.incarnations.insert(incarnation);
  }
  LocalEndpoint(const LocalEndpoint&) = delete;
  LocalEndpoint& operator=(const LocalEndpoint&) = delete;
  ~LocalEndpoint() {
    const std::lock_guard lock(all_.mutex);
    all_.incarnations.erase(entry_);
  }

  static bool Exists(uint64_t incarnation) {
    All& all = OnePerGeneration<All>();
    const std::lock_guard lock(all.mutex);
    return all.incarnations.contains(incarnation);
  }

 private:
  struct All {
    std::mutex mutex;
    std::multiset<uint64_t> incarnations;  // Two simulations with one seed have the same ones.
  };

  All& all_ = OnePerGeneration<All>();
  std::multiset<uint64_t>::iterator entry_;
};

}  // namespace holdfast

#endif  // HOLDFAST_RUNTIME_LOCAL_ENDPOINT_H_
