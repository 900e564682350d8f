#include "connection/refusals.h"

#include "absl/strings/str_cat.h"

namespace holdfast {
namespace {

using enum wire::Reason;

std::string OtherVersions(const wire::HandshakePacket& packet) {
  return absl::StrCat(packet.oldest_version == packet.newest_version
                          ? absl::StrCat("speaks wire version ", packet.oldest_version)
                          : absl::StrCat("speaks wire versions ", packet.oldest_version, " to ",
                                         packet.newest_version),
                      ", and this endpoint version ", wire::kVersion,
                      ": use one release of holdfast on both hosts");
}

}  // namespace

std::string Explain(wire::Reason reason) {
  switch (reason) {
    case kOtherJob:
      return "belongs to another job: its job key differs";
    case kOtherIncarnation:
      return "has restarted: another endpoint answers at its address";
    case kFull:
      return "has as many peers as it allows (Limits::peers)";
    case kClosed:
      return "has closed";
    case kUnknownConnection:
      return "has ended the connection: it removed this endpoint, or gave up on it";
    case kAborted:
      return "has ended the connection without closing it";
    case kProtocolError:
      return "has ended the connection, finding that this endpoint broke the protocol";
    case kTokenNeeded:
      return "admits only those who were given its whole address; a host and a port are not enough";
    case kSecretNeeded:
      return "asks for a secret, and this endpoint has none";
    case kNoSecretHere:
      return "has no secret, and this endpoint asks for one";
    case kOtherSecret:
      return "has another secret than this endpoint";
    default:
      return absl::StrCat("refuses, for reason ", static_cast<int>(reason));
  }
}

std::string Explain(const wire::HandshakePacket& refusal) {
  return refusal.reason == kOtherVersion ? OtherVersions(refusal) : Explain(refusal.reason);
}

std::string ExplainToListener(wire::Reason reason, const wire::HandshakePacket& request) {
  switch (reason) {
    case kOtherVersion:
      return OtherVersions(request);
    case kTokenNeeded:
      return "was not given this endpoint's whole address";
    case kSecretNeeded:
      return Explain(kNoSecretHere);
    case kNoSecretHere:
      return Explain(kSecretNeeded);
    case kOtherSecret:
      return Explain(kOtherSecret);
    default:
      return "";
  }
}

}  // namespace holdfast
