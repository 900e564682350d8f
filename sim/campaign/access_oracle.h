#ifndef HOLDFAST_SIM_CAMPAIGN_ACCESS_ORACLE_H_
#define HOLDFAST_SIM_CAMPAIGN_ACCESS_ORACLE_H_

#include <cstdint>

#include "sim/campaign/ledger.h"
#include "sim/campaign/oracle.h"

namespace holdfast::sim {

// The oracle's judgement of one-sided operations. It can look into every host's memory.
class AccessOracle {
 public:
  // Bytes on either side of an access, within its region.
  static constexpr size_t kMargin = 8;

  AccessOracle(Oracle& oracle, Ledger& ledger) : oracle_(oracle), ledger_(ledger) {}

  // Fills its buffer and its memory.
  static void Prepare(Access& access);
  static void OnDeregistered(Access& access);
  void OnCompleted(Access& access, const Completion& completion);
  // `host` has heard of a put.
  void OnAnnounced(size_t host, const Completion& event);
  // When all is over.
  void CheckAll();

 private:
  void Require(bool holds, const char* promise, const Access& access, const char* detail);
  void CheckFailure(const Access& access, const Status& status);
  // Whether it has had its effect, or has a reason never to.
  bool Settled(const Access& access) const;
  void CheckFollowed(const Access& later);
  void CheckMemory(const Access& put);
  void CheckTallies(size_t host, const Tallies& tallies);

  Oracle& oracle_;
  Ledger& ledger_;
  size_t first_outstanding_ = 0;
};

}  // namespace holdfast::sim

#endif  // HOLDFAST_SIM_CAMPAIGN_ACCESS_ORACLE_H_
