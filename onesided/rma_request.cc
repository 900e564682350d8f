#include "onesided/rma_request.h"

#include <algorithm>
#include <string>

#include "absl/strings/str_cat.h"
#include "base/text.h"
#include "operations/buffer_size.h"

namespace holdfast {

namespace {

using Verb = wire::Rma::Verb;

wire::MessageHeader HeaderOf(const Remote& remote, wire::Rma rma) {
  rma.offset = remote.offset;
  return {.tag = static_cast<uint64_t>(remote.key),
          .size = rma.payload_size(),
          .rma = rma,
          .rendezvous = rma.payload_size() > kMaxShortMessage};
}

}  // namespace

Result<RmaRequest> RmaRequest::Put(const Remote& to, const SendBuffers& data,
                                   const PutOptions& options) {
  const Result<uint64_t> size = CheckedSize(data);
  if (!size.ok()) return size.status();
  RmaRequest request{.peer = to.peer,
                     .header = HeaderOf(to, {.length = *size, .verb = Verb::kPut}),
                     .data = data,
                     .copy = options.copy};
  request.header.immediate = options.immediate.value_or(0);
  request.header.has_immediate = options.immediate.has_value();
  return request;
}

Result<RmaRequest> RmaRequest::Get(const Remote& from, const ReceiveBuffers& buffers) {
  const Result<uint64_t> size = CheckedSize(buffers);
  if (!size.ok()) return size.status();
  return RmaRequest{.peer = from.peer,
                    .header = HeaderOf(from, {.length = *size, .verb = Verb::kGet}),
                    .results = buffers};
}

Result<RmaRequest> RmaRequest::Apply(const Remote& at, const Atomic& atomic) {
  const Result<uint64_t> operands = CheckedSize(atomic.operands);
  const Result<uint64_t> comparands = CheckedSize(atomic.comparands);
  const Result<uint64_t> results = CheckedSize(atomic.results);
  for (const Result<uint64_t>* size : {&operands, &comparands, &results}) {
    if (!size->ok()) return size->status();
  }
  if (!IsDefined(atomic.op, atomic.type))
    return Invalid("the atomic operation is not defined for its type");
  const bool only_reads = atomic.op == AtomicOp::kRead;
  const uint64_t length = only_reads ? *results : *operands;
  if (length > kMaxAtomicBytes || length % SizeOf(atomic.type) != 0) {
    return Invalid(absl::StrCat("an atomic covers whole elements, of at most ", kMaxAtomicBytes,
                                " bytes in all, not ", length));
  }
  if ((only_reads && *operands != 0) || (*results != 0 && *results != length) ||
      *comparands != (HasComparands(atomic.op) ? length : 0)) {
    return Invalid(absl::StrCat("an atomic's operands (", *operands, " bytes), comparands (",
                                *comparands, ") and results (", *results,
                                ") do not suit its operation"));
  }
  const Verb verb = only_reads || *results != 0 ? Verb::kFetch : Verb::kAccumulate;
  RmaRequest request{
      at.peer,
      HeaderOf(at, {.length = length, .verb = verb, .op = atomic.op, .type = atomic.type}),
      atomic.operands,
      atomic.comparands,
      atomic.results,
      /*copy=*/true};
  request.header.immediate = atomic.immediate.value_or(0);
  request.header.has_immediate = atomic.immediate.has_value();
  return request;
}

}  // namespace holdfast
