#include "wire/rma.h"

namespace holdfast::wire {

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
  writer.Put(rma.type);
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
  rma.type = reader.Get<AtomicType>();
  reader.Require(IsDefined(rma.op, rma.type) && rma.length % SizeOf(rma.type) == 0 &&
                 (rma.reads() || rma.writes()));
  return rma;
}

}  // namespace holdfast::wire
