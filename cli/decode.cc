// `holdfast decode`.

#include <pcap.h>

#include <algorithm>
#include <array>
#include <memory>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/time/time.h"
#include "base/locator_hash.h"
#include "base/text.h"
#include "cli/captured_frame.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "wire/datagram_text.h"
#include "wire/packet.h"

namespace holdfast::cli {

namespace {

constexpr size_t kMaxSenders = 1 << 20;

// Without the key, no more than the header of an encrypted packet can be checked.
bool IsWhole(wire::Bytes datagram) {
  return wire::Verified::From(datagram) || wire::EncryptedPacket::From(datagram);
}

// With segmentation offload, a capture has a whole burst as one datagram. Its packets are all as
// long as the first, but for the last, and all name one connection.
size_t StrideOf(wire::Bytes payload) {
  if (wire::Verified::From(payload)) return payload.size();
  for (size_t stride = wire::kPacketOverhead; stride + wire::kPacketOverhead <= payload.size();
       ++stride) {
    const wire::Bytes next = payload.subspan(stride);
    if (wire::ApparentConnection(next) == wire::ApparentConnection(payload) &&
        (wire::LooksLikePacket(next) || wire::LooksLikeVersion1Packet(next)))
      return stride;
  }
  return payload.size();
}

class Decoder {
 public:
  // A line for each of holdfast's datagrams in it.
  std::string Decode(const CapturedDatagram& captured, const timeval& when) {
    const Burst burst{.bytes = captured.payload, .stride = StrideOf(captured.payload)};
    std::string lines;
    for (size_t i = 0; i < burst.count(); ++i) {
      const bool verified = IsWhole(burst[i]);
      const bool cut_short = !verified && !captured.whole && i + 1 == burst.count();
      if (verified && senders_.size() < kMaxSenders) senders_.insert(captured.from);
      // Damage is told from other traffic by its sender.
      if (!verified && !senders_.contains(captured.from) &&
          !(cut_short && wire::LooksLikePacket(burst[i])))
        continue;
      ++datagrams_;
      absl::StrAppendFormat(
          &lines, "%s %s > %s %d: %s\n",
          absl::FormatTime("%H:%M:%E6S", absl::TimeFromTimeval(when), absl::UTCTimeZone()),
          captured.from.ToString(), captured.to.ToString(), burst[i].size(),
          cut_short ? "cut short by the capture, so it cannot be verified"
                    : DescribeDatagram(burst[i]));
    }
    return lines;
  }

  uint64_t datagrams() const { return datagrams_; }

 private:
  absl::flat_hash_set<Locator, LocatorHash> senders_;
  uint64_t datagrams_ = 0;
};

}  // namespace

Status Decode(const Arguments& arguments) {
  const std::string& path = arguments.operands.front();
  const auto refusal = [&](const std::string& why) {
    return Status(StatusCode::kSystem,
                  absl::StrCat("cannot read ", Quoted(path), ": ", absl::CHexEscape(why)));
  };
  std::array<char, PCAP_ERRBUF_SIZE> error{};
  const std::unique_ptr<pcap_t, decltype(&pcap_close)> capture(
      pcap_open_offline(path.c_str(), error.data()), pcap_close);
  if (!capture) return refusal(error.data());
  const int link_type = pcap_datalink(capture.get());
  if (!IsKnownLinkType(link_type))
    return refusal(absl::StrCat("its link type is ",
                                pcap_datalink_val_to_description_or_dlt(link_type),
                                ", and not Ethernet, Linux cooked or raw IP"));

  Decoder decoder;
  uint64_t frames = 0;
  pcap_pkthdr* header = nullptr;
  const u_char* bytes = nullptr;
  int result = 0;
  for (; (result = pcap_next_ex(capture.get(), &header, &bytes)) == 1; ++frames) {
    const std::optional<CapturedDatagram> captured =
        UnwrapFrame(link_type, std::as_bytes(std::span(bytes, header->caplen)));
    if (Status printed = Print(captured ? decoder.Decode(*captured, header->ts) : "");
        !printed.ok())
      return printed;
  }
  absl::FPrintF(stderr, "holdfast decode: %s in %s\n",
                Counted(decoder.datagrams(), "holdfast datagram"), Counted(frames, "frame"));
  return result == PCAP_ERROR_BREAK ? Status() : refusal(pcap_geterr(capture.get()));
}

}  // namespace holdfast::cli
