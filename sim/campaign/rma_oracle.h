#ifndef HOLDFAST_SIM_CAMPAIGN_RMA_ORACLE_H_
#define HOLDFAST_SIM_CAMPAIGN_RMA_ORACLE_H_

#include <cstdint>

#include "sim/campaign/ledger.h"
#include "sim/campaign/oracle.h"

namespace holdfast::sim {

// The oracle's judgement of one-sided operations. It can look into every host's memory.
class RmaOracle {
 public:
  // Bytes on either side of a one-sided operation, within its region.
  static constexpr size_t kMargin = 8;

  RmaOracle(Oracle& oracle, Ledger& ledger) : oracle_(oracle), ledger_(ledger) {}

  // Fills its buffer and its memory.
  static void Prepare(RmaOperation& rma);
  static void OnDeregistered(RmaOperation& rma);
  void OnCompleted(RmaOperation& rma, const Completion& completion);
  // `host` has heard of a put.
  void OnAnnounced(size_t host, const Completion& event);
  // When all is over.
  void CheckAll();

 private:
  void Require(bool holds, const char* promise, const RmaOperation& rma, const char* detail);
  bool MayFollowADenial(const RmaOperation& rma) const;
  void CheckFailure(const RmaOperation& rma, const Status& status);
  // Whether it has had its effect, or has a reason never to.
  bool Settled(const RmaOperation& rma) const;
  void CheckFollowed(const RmaOperation& later);
  void CheckMemory(const RmaOperation& put);
  void CheckTallies(size_t host, const Tallies& tallies);

  Oracle& oracle_;
  Ledger& ledger_;
  size_t first_outstanding_ = 0;
};

}  // namespace holdfast::sim

#endif  // HOLDFAST_SIM_CAMPAIGN_RMA_ORACLE_H_
