// The sockets through which endpoints on one host find each other, pass rings, wake each other and
// learn of each other's end. Their names are in Linux's abstract namespace, which belongs to the
// network namespace and keeps nothing of a process that has gone. None of them blocks.

#ifndef HOLDFAST_TRANSPORTS_LOCAL_SOCKET_H_
#define HOLDFAST_TRANSPORTS_LOCAL_SOCKET_H_

#include <cstdint>
#include <optional>

#include "holdfast/address.h"
#include "process/descriptor.h"

namespace holdfast {

// The same for processes that share a kernel, a network namespace and a user. Nothing if unknown.
std::optional<uint64_t> LocalHostId();

// Each of these gives an invalid descriptor on failure. The last two also refuse another user.
Descriptor ListenLocally(const Locator& self);
Descriptor ConnectLocally(const Locator& peer, int& error);
// `more` is false once no other connection is waiting.
Descriptor AcceptLocally(const Descriptor& listener, bool& more);

// The first message of a connection: who made it, and the file of the ring that it will write.
struct Introduction {
  Locator sender;
  Descriptor file;
};
[[nodiscard]] bool Introduce(const Descriptor& connection, const Locator& self,
                             const Descriptor& file);
std::optional<Introduction> ReadIntroduction(const Descriptor& connection);

}  // namespace holdfast

#endif  // HOLDFAST_TRANSPORTS_LOCAL_SOCKET_H_
