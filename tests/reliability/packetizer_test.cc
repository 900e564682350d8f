// The packetizer alone: what it makes of a queue, read back from the datagrams.

#include "reliability/packetizer.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <deque>
#include <string>
#include <variant>
#include <vector>

#include "reliability/resend_backoff.h"
#include "tests/support/support.h"

namespace holdfast {
namespace {

using testing::ElementsAre;

constexpr size_t kDatagram = 1400;

class PacketizerTest : public testing::Test {
 protected:
  struct Sent {
    size_t size = 0;
    bool prompt = false;
    std::string frames;  // A letter for each: Ack, Ping, Message, Data or Control.
    Buffer payload;
  };

  Outgoing& Queue(size_t size, bool rendezvous = false) {
    Outgoing& message = messages.emplace_back();
    message.header = {.size = size, .rendezvous = rendezvous};
    const wire::Bytes payload(bytes.data(), size);
    message.payload.Assign({&payload, 1}, blocks);
    queue.Add(message);
    return message;
  }

  std::vector<Sent> Run(uint64_t backlog_threshold = 0) {
    Packetizer(wire::ConnectionId{7}, nullptr, queue, rail, outbox, counters, now)
        .Run(place, backlog_threshold);
    std::vector<Sent> sent;
    for (; !outbox.empty(); outbox.Consume(1)) sent.push_back(Read(outbox.bursts()[0][0]));
    return sent;
  }

  static Sent Read(wire::Bytes datagram) {
    const wire::Packet packet = wire::ParsePacket(wire::Verified::From(datagram).value()).value();
    Sent sent{datagram.size(), packet.header.prompt};
    wire::FrameReader reader(packet.frames);
    while (const std::optional<wire::Frame> frame = reader.Next()) {
      sent.frames += "APMDC"[frame->index()];
      wire::Bytes payload;
      if (const auto* message = std::get_if<wire::MessageFrame>(&*frame))
        payload = message->payload;
      if (const auto* data = std::get_if<wire::DataFrame>(&*frame)) payload = data->payload;
      sent.payload.insert(sent.payload.end(), payload.begin(), payload.end());
    }
    EXPECT_TRUE(reader.ok());
    return sent;
  }

  static std::vector<std::string> Frames(const std::vector<Sent>& packets) {
    std::vector<std::string> frames(packets.size());
    std::ranges::transform(packets, frames.begin(), &Sent::frames);
    return frames;
  }

  Buffer bytes = Pattern(1 << 20);
  Locator place = *Locator::From(Locator::Kind::kOpaque, Pattern(4));
  Time now{1h};
  BlockPool blocks{0};
  std::deque<Outgoing> messages;
  Counters counters;
  SendQueue queue;
  ResendBackoff backoff{queue};
  Rail rail{Rail::Setup{{}, place, kDatagram, kDatagram, 1 << 20}, backoff, counters};
  Outbox outbox{kDatagram};
};

TEST_F(PacketizerTest, SendsNothingUnasked) { EXPECT_TRUE(Run().empty()); }

TEST_F(PacketizerTest, SmallMessagesAndControlsShareADatagram) {
  Queue(500);
  queue.Add({wire::Control::Type::kRecall});
  Queue(500);
  Queue(500);
  EXPECT_THAT(Frames(Run()), ElementsAre("MCM", "M"));
}

TEST_F(PacketizerTest, CutsAMessageIntoFullDatagramsAndAsksForTheLastAckAtOnce) {
  Queue(5000).awaited = true;
  const std::vector<Sent> sent = Run();
  ASSERT_EQ(sent.size(), 4U);
  Buffer joined;
  for (const Sent& packet : sent) {
    EXPECT_EQ(packet.size == kDatagram, &packet != &sent.back());
    EXPECT_EQ(packet.prompt, &packet == &sent.back());
    joined.insert(joined.end(), packet.payload.begin(), packet.payload.end());
  }
  EXPECT_EQ(joined, Buffer(bytes.begin(), bytes.begin() + 5000));
}

TEST_F(PacketizerTest, CutsEvenASmallMessageForANarrowPath) {
  rail.mtu().DropTo(PathMtu::kFloor);
  Queue(900);
  size_t payload = 0;
  for (const Sent& packet : Run()) {
    EXPECT_TRUE(packet.payload.empty() || packet.size <= PathMtu::kFloor);
    payload += packet.payload.size();
  }
  EXPECT_EQ(payload, 900U);
}

TEST_F(PacketizerTest, AnAckRidesOnDataOrElseGoesAloneWhenItIsDue) {
  rail.acks().Record(PacketNumber(), AckScheduler::Urgency::kSoon, now, now);
  EXPECT_TRUE(Run().empty());
  Queue(8);
  EXPECT_THAT(Frames(Run()), ElementsAre("MA"));

  rail.acks().Record(PacketNumber() + 1, AckScheduler::Urgency::kSoon, now, now);
  now += AckScheduler::kMaxDelay;
  EXPECT_THAT(Frames(Run()), ElementsAre("A"));
}

TEST_F(PacketizerTest, AnOverdueAckRidesOnTheLastFragmentOfAShortMessage) {
  rail.acks().Record(PacketNumber(), AckScheduler::Urgency::kPrompt, now, now);
  Queue(3000);
  EXPECT_THAT(Frames(Run()), ElementsAre("M", "M", "MA"));

  rail.acks().Record(PacketNumber() + 1, AckScheduler::Urgency::kPrompt, now, now);
  Queue(60'000);
  EXPECT_EQ(Frames(Run()).front(), "A");
}

TEST_F(PacketizerTest, BulkDataStopsAtTheWindowAndASmallMessagePassesIt) {
  queue.AddPayload(Queue(bytes.size(), /*rendezvous=*/true), bytes.size());
  EXPECT_EQ(Frames(Run()), std::vector<std::string>(32, "D"));
  EXPECT_TRUE(Run().empty());
  Queue(8);
  EXPECT_THAT(Frames(Run()), ElementsAre("M"));
}

TEST_F(PacketizerTest, LeavesTheBacklogThatBelongsToOtherRails) {
  Queue(20'000);
  Run(/*backlog_threshold=*/10'000);
  EXPECT_LE(queue.backlog(), 10'000U);
  EXPECT_GT(queue.backlog(), 10'000U - kDatagram);
}

TEST_F(PacketizerTest, AProbeRepeatsSmallMessagesAndNoFragments) {
  Queue(8);
  Queue(5000);
  Run();
  rail.OnTime(now = rail.deadline());
  const std::vector<Sent> sent = Run();
  ASSERT_THAT(Frames(sent), ElementsAre("PM"));
  EXPECT_EQ(sent[0].payload.size(), 8U);
  EXPECT_EQ(counters.resent, 1U);
}

}  // namespace
}  // namespace holdfast
