#ifndef HOLDFAST_RELIABILITY_WHEREABOUTS_H_
#define HOLDFAST_RELIABILITY_WHEREABOUTS_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "reliability/packetizer.h"
#include "reliability/rail_set.h"
#include "reliability/recipient.h"

namespace holdfast {

// Keeps the two ends of a connection told of where each other is.
//
// When our interfaces change, it repeats a notice until that is acked. When the peer seems to have
// a new address, by its notice or by where its packets come from, it sends a ping there. The rail
// moves only once that very packet is acked. A rail that has moved, and falls silent, tries the
// published address again in the same way.
class Whereabouts {
 public:
  using PacketizerFor = absl::FunctionRef<Packetizer(Rail&)>;

  // `told` is the version of our notice that the handshake carried. The rest outlive this.
  Whereabouts(const OwnInterfaces& own, uint32_t told, RailSet& rails, Recipient& recipient)
      : own_(own), rails_(rails), recipient_(recipient), version_(told) {}

  // The newest packet of a rail came from `source`, which is not where the rail leads.
  void OnOtherSource(TrackedRail& rail, const Locator& source);
  void OnNotice(const wire::NoticeFrame& notice);
  void OnAck(TrackedRail& rail, const wire::AckFrame& ack) {
    if (!notices_.empty() || !challenges_.empty()) Settle(rail, ack);
  }

  // Call it when the rails know which probes are due, and before they send them.
  void Transmit(Time now, PacketizerFor packetizer) {
    if (now >= deadline_ || any_astray_ || version_ != own_.notice().version) Send(now, packetizer);
  }
  Time deadline() const { return deadline_; }

 private:
  struct Sent {
    const Rail* rail;
    PacketNumber number;
  };
  struct Challenge {
    TrackedRail* rail;
    Locator place;
    int tries_left;
    std::optional<PacketNumber> number;
    Time next_try;
    Duration wait{};
  };

  void Suspect(TrackedRail& rail, const Locator& place, int tries);
  void Settle(TrackedRail& rail, const wire::AckFrame& ack);
  void Send(Time now, PacketizerFor packetizer);
  void SendNotices(Time now, PacketizerFor packetizer);
  void SuspectPublished();

  const OwnInterfaces& own_;
  RailSet& rails_;
  Recipient& recipient_;
  Time deadline_ = kNever;

  uint32_t version_;  // Of the notice that is being sent, or was last acked.
  int tries_ = 0;
  Time next_notice_ = kNever;
  std::vector<Sent> notices_;  // Of the last try.

  uint32_t peer_version_ = 0;
  bool any_astray_ = false;            // A rail may lead elsewhere than the peer has published.
  std::vector<Challenge> challenges_;  // At most one for each rail.
};

}  // namespace holdfast

#endif  // HOLDFAST_RELIABILITY_WHEREABOUTS_H_
