#ifndef HOLDFAST_RELIABILITY_PACKETIZER_H_
#define HOLDFAST_RELIABILITY_PACKETIZER_H_

#include <cstddef>
#include <optional>

#include "holdfast/address.h"
#include "holdfast/counters.h"
#include "holdfast/time.h"
#include "reliability/outbox.h"
#include "reliability/rail.h"
#include "reliability/send_queue.h"
#include "wire/packet.h"

namespace holdfast {

// Turns a connection's queued work into packets on one rail, for one moment.
//
// A packet carries either a run of whole operations or one fragment, and then the pending ack if
// that fits. So all but the last fragment of a message are the same size.
class Packetizer {
 public:
  // Without a cipher, packets have checksums.
  Packetizer(wire::ConnectionId connection, wire::PacketCipher* cipher, SendQueue& queue,
             Rail& rail, Outbox& outbox, Counters& counters, Time now)
      : connection_(connection),
        cipher_(cipher),
        queue_(queue),
        rail_(rail),
        outbox_(outbox),
        counters_(counters),
        now_(now) {}

  // Builds every packet that is due, or as many as the outbox holds. It takes work only while the
  // queue's backlog is above `backlog_threshold`. `local` is the rail's address at this end.
  void Run(const Locator& local, uint64_t backlog_threshold);

  // These leave from the main source port, whose flow the peer's data needs. None is sent if the
  // outbox is full. The last two ask for an ack, and return the packet's number.
  void SendKeepAlive(const wire::KeepAliveFrame& keep_alive);
  std::optional<PacketNumber> SendNotice(const Locator& local, const wire::NoticeFrame& notice);
  std::optional<PacketNumber> SendChallenge(const Locator& local, const Locator& to);

  // Returns how many it sent.
  uint64_t SendSamples(const Locator& local);

 private:
  bool ack_due() const { return rail_.acks().due() <= now_ && !outbox_.full(); }
  void SendWhole(const SendQueue::Work& work);
  // Sends at least one, and stops once about `enough` bytes have gone.
  void SendFragments(SendQueue::Work work, uint64_t enough);
  // Sends as many full packets as may go together, and returns their bytes. It may send none.
  size_t SendRun(SendQueue::Work& work, uint64_t enough, uint64_t backlog);
  // Returns the packet's size.
  size_t FinishData(wire::PacketWriter& packet, const SentRange& sent_range, bool prompt,
                    bool resend, bool fill = false);
  size_t FragmentSize(const SendQueue::Work& work) const;
  void Fill(wire::PacketWriter& packet) const;

  // As in redundancy.h.
  bool WantsCopy() const;
  void SendParity(const SendQueue::Work& work, size_t fragment);
  void FinishRedundant(wire::PacketWriter& packet, const Rail::Way& way);

  void SendProbe(const Locator& local);
  // A ping that is not tracked. With a size, it is padded to that.
  PacketNumber SendPing(const Locator& local, const Rail::Way& way, size_t size);
  void SendScout(const Locator& local, Spray& spray);
  void ShowOutlets();
  void SendAck();
  PacketNumber FinishPing(wire::PacketWriter& packet, const Rail::Way& way);

  // Returns the part of the work that it wrote, and sets `prompt` if someone awaits that.
  SentRange WriteWhole(wire::Writer& frames, Range<OperationNumber> numbers, bool& prompt);

  wire::PacketWriter Begin(size_t size) { return wire::PacketWriter(outbox_.Next(size), cipher_); }
  wire::PacketWriter Begin() { return Begin(rail_.mtu().size()); }
  void AddAck(wire::PacketWriter& packet);
  void CountResend() {
    ++counters_.resent;
    ++rail_.meter().counters().resent;
  }
  size_t Finish(wire::PacketWriter& packet, bool prompt, const Rail::Way& way);
  wire::PacketHeader Header(const Rail::Way& way) const;
  void Commit(const Rail::Way& way, size_t size, size_t count);

  wire::ConnectionId connection_;
  wire::PacketCipher* cipher_;
  SendQueue& queue_;
  Rail& rail_;
  Outbox& outbox_;
  Counters& counters_;
  Time now_;
  Rail::Way way_{};  // Of the data that is being sent.
};

}  // namespace holdfast

#endif  // HOLDFAST_RELIABILITY_PACKETIZER_H_
