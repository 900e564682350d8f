#include "wire/rma.h"

#include <limits>

namespace holdfast::wire {
namespace {

// Elements travel as they lie in memory, and processors differ in what a long double is. So its
// code names the format, and a peer with another refuses the frame.
uint8_t CodeOf(AtomicType type) {
  constexpr int kDigits = std::numeric_limits<long double>::digits;
  constexpr uint8_t kFormat = kDigits == 64    ? 0x00
                              : kDigits == 113 ? 0x40
                              : kDigits == 106 ? 0x80
                                               : 0xc0;
  const bool varies = type == AtomicType::kLongDouble || type == AtomicType::kLongDoubleComplex;
  return static_cast<uint8_t>(type) | (varies ? kFormat : 0);
}
constexpr uint8_t kTypeBits = 0x3f;

}  // namespace

size_t RmaSize(const Rma& rma) {
  if (rma.verb == Rma::Verb::kReply) return 2;
  return (rma.is_atomic() ? 3 : 1) + VarintSize(rma.offset) + VarintSize(rma.length);
}

void PutRma(Writer& writer, const Rma& rma) {
  writer.Put(rma.verb);
  if (rma.verb == Rma::Verb::kReply) return writer.Put(rma.verdict);
  writer.PutVarint(rma.offset);
  writer.PutVarint(rma.length);
  if (!rma.is_atomic()) return;
  writer.Put(rma.op);
  writer.Put(CodeOf(rma.type));
}

Rma GetRma(Reader& reader) {
  Rma rma{.verb = reader.Get<Rma::Verb>()};
  reader.Require(rma.verb > Rma::Verb::kNone && rma.verb <= Rma::Verb::kReply);
  if (rma.verb == Rma::Verb::kReply) {
    rma.verdict = reader.Get<Verdict>();
    reader.Require(rma.verdict <= Verdict::kWithdrawn);
    return rma;
  }
  rma.offset = reader.GetVarint();
  rma.length = reader.GetVarint();
  reader.Require(rma.length <= (rma.is_atomic() ? kMaxAtomicBytes : kMaxMessage));
  if (!rma.is_atomic()) return rma;
  rma.op = reader.Get<AtomicOp>();
  const auto code = reader.Get<uint8_t>();
  rma.type = static_cast<AtomicType>(code & kTypeBits);
  reader.Require(code == CodeOf(rma.type) && IsDefined(rma.op, rma.type) &&
                 rma.length % SizeOf(rma.type) == 0 && (rma.reads() || rma.writes()));
  return rma;
}

}  // namespace holdfast::wire
