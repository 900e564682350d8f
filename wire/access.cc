#include "wire/access.h"

namespace holdfast::wire {

size_t AccessSize(const Access& access) {
  if (access.verb == Access::Verb::kReply) return 2;
  return (access.is_atomic() ? 3 : 1) + VarintSize(access.offset) + VarintSize(access.length);
}

void PutAccess(Writer& writer, const Access& access) {
  writer.Put(access.verb);
  if (access.verb == Access::Verb::kReply) return writer.Put(access.verdict);
  writer.PutVarint(access.offset);
  writer.PutVarint(access.length);
  if (!access.is_atomic()) return;
  writer.Put(access.op);
  writer.Put(access.type);
}

Access GetAccess(Reader& reader) {
  Access access{.verb = reader.Get<Access::Verb>()};
  reader.Require(access.verb > Access::Verb::kNone && access.verb <= Access::Verb::kReply);
  if (access.verb == Access::Verb::kReply) {
    access.verdict = reader.Get<Verdict>();
    reader.Require(access.verdict <= Verdict::kWithdrawn);
    return access;
  }
  access.offset = reader.GetVarint();
  access.length = reader.GetVarint();
  reader.Require(access.length <= (access.is_atomic() ? kMaxAtomicBytes : kMaxMessage));
  if (!access.is_atomic()) return access;
  access.op = reader.Get<AtomicOp>();
  access.type = reader.Get<AtomicType>();
  reader.Require(IsDefined(access.op, access.type) && access.length % SizeOf(access.type) == 0 &&
                 (access.reads() || access.writes()));
  return access;
}

}  // namespace holdfast::wire
