#ifndef HOLDFAST_ENGINE_TARGET_H_
#define HOLDFAST_ENGINE_TARGET_H_

#include "base/block_pool.h"
#include "base/pool.h"
#include "engine/access_state.h"
#include "engine/agenda.h"
#include "engine/peer_table.h"
#include "holdfast/counters.h"
#include "onesided/regions.h"

namespace holdfast {

// Serves the one-sided operations of an endpoint's peers: the target's half of their protocol.
//
// A request is checked when its first frame arrives, and answered once, when it is complete. The
// session hands over each request and byte once, which is what makes its effect happen once. Puts
// go straight into the region and long gets straight out of it. An atomic is gathered whole, and
// waits for the peer's earlier ones.
class Target {
 public:
  struct Settings {
    const Regions* regions = nullptr;  // They outlive the target. Null if there are never any.
    Notify events;
    bool report_all = false;  // And not only puts with immediate data.
  };

  Target(const Settings& settings, size_t max_unread, PeerTable& peers, Agenda& agenda,
         Counters& counters)
      : settings_(settings),
        max_unread_(max_unread),
        peers_(peers),
        agenda_(agenda),
        counters_(counters) {}

  // For a peer that has a session.
  FrameFate OnRequest(Peer& peer, OperationNumber number, const wire::MessageFrame& frame);
  static void OnBytes(Service& service, uint64_t offset, wire::Bytes bytes);
  void OnComplete(Service& service);
  void OnWithdrawn(Service& service);
  void SendReplies(Peer& peer);
  void OnDelivered(Service& service);

  // What is asked from now on is refused, or a busy peer could put off the close for ever.
  void StartClosing() { closing_ = true; }
  // Once the peer has no session, and while it has its link.
  void OnPeerEnded(Peer& peer);
  // The region has been removed. On return, nothing refers to its memory.
  void Revoke(RegionKey key);

 private:
  static constexpr size_t kSpareBytes = size_t{1} << 20;

  // Sets the verdict, and returns where the access begins.
  std::byte* Admit(Service& service) const;
  bool MustReport(const Service& service) const {
    return settings_.report_all || service.asked.has_immediate;
  }
  // Whether it must wait, for want of room for its report. If so, SendReplies() takes it up.
  bool Blocks(Peer& peer, Service& service) const;
  void Get(Peer& peer, Service& service);
  void ApplyAtomics(Peer& peer);
  void Reply(Peer& peer, Service& service);
  void Report(const Service& service);
  void StopReading(Service& service);
  void Destroy(Service& service);

  Settings settings_;
  size_t max_unread_;
  PeerTable& peers_;
  Agenda& agenda_;
  Counters& counters_;
  bool closing_ = false;
  BlockPool blocks_{kSpareBytes};
  List<Service, Waiting> exposed_;  // Those that have `memory`.
  Pool<Service> pool_;
};

}  // namespace holdfast

#endif  // HOLDFAST_ENGINE_TARGET_H_
