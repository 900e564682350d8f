#include "transports/local_socket.h"

#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <fstream>
#include <string>

#include "absl/strings/escaping.h"
#include "base/random.h"
#include "wire/checksum.h"

namespace holdfast {

namespace {

constexpr int kType = SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC;
// With the version of the rings' layout.
constexpr const char* kNamePrefix = "holdfast-1-";

// Makes a socket, and binds or connects it. `error` is 0 if that worked.
Descriptor OpenAt(const Locator& locator, int (*call)(int, const sockaddr*, socklen_t),
                  int& error) {
  const std::string name =
      kNamePrefix + absl::BytesToHexString({reinterpret_cast<const char*>(locator.bytes().data()),
                                            locator.bytes().size()});
  sockaddr_un address{AF_UNIX};
  const size_t size =
      offsetof(sockaddr_un, sun_path) + 1 + name.copy(&address.sun_path[1], name.size());
  Descriptor opened(socket(AF_UNIX, kType, 0));
  const bool done =
      opened.valid() && call(opened.get(), reinterpret_cast<const sockaddr*>(&address),
                             static_cast<socklen_t>(size)) == 0;
  error = done ? 0 : errno;
  return opened;
}

bool IsOwnUser(const Descriptor& connection) {
  ucred peer{};
  socklen_t size = sizeof peer;
  return getsockopt(connection.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
         peer.uid == geteuid();
}

// A locator's bytes, and one descriptor.
struct Envelope {
  Envelope() = default;
  Envelope(const Envelope&) = delete;
  Envelope& operator=(const Envelope&) = delete;

  std::array<std::byte, Locator::kMaxSize> bytes{};
  iovec data{bytes.data(), bytes.size()};
  alignas(cmsghdr) std::array<std::byte, CMSG_SPACE(sizeof(int))> control{};
  // With no room for padding, the kernel cannot put a second descriptor there.
  msghdr header{.msg_iov = &data,
                .msg_iovlen = 1,
                .msg_control = control.data(),
                .msg_controllen = CMSG_LEN(sizeof(int))};
};

}  // namespace

std::optional<uint64_t> LocalHostId() {
  std::string boot;
  struct stat network {};
  if (!(std::ifstream("/proc/sys/kernel/random/boot_id") >> boot) ||
      stat("/proc/thread-self/ns/net", &network) != 0)
    return std::nullopt;
  return Mix(wire::Hash(std::as_bytes(std::span(boot))), Mix(network.st_ino, geteuid()));
}

Descriptor ListenLocally(const Locator& self) {
  int error = 0;
  Descriptor listener = OpenAt(self, bind, error);
  return error == 0 && listen(listener.get(), SOMAXCONN) == 0 ? std::move(listener) : Descriptor();
}

Descriptor ConnectLocally(const Locator& peer, int& error) {
  Descriptor connection = OpenAt(peer, connect, error);
  if (error == 0 && !IsOwnUser(connection)) error = EACCES;
  return error == 0 ? std::move(connection) : Descriptor();
}

Descriptor AcceptLocally(const Descriptor& listener, bool& more) {
  Descriptor connection(accept4(listener.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
  more = connection.valid();
  return more && IsOwnUser(connection) ? std::move(connection) : Descriptor();
}

bool Introduce(const Descriptor& connection, const Locator& self, const Descriptor& file) {
  Envelope envelope;
  envelope.data = {const_cast<std::byte*>(self.bytes().data()), self.bytes().size()};
  const int passed = file.get();
  cmsghdr* control = CMSG_FIRSTHDR(&envelope.header);
  control->cmsg_len = CMSG_LEN(sizeof passed);
  control->cmsg_level = SOL_SOCKET;
  control->cmsg_type = SCM_RIGHTS;
  std::memcpy(CMSG_DATA(control), &passed, sizeof passed);
  return sendmsg(connection.get(), &envelope.header, MSG_NOSIGNAL) >= 0;
}

std::optional<Introduction> ReadIntroduction(const Descriptor& connection) {
  Envelope envelope;
  const ssize_t size = recvmsg(connection.get(), &envelope.header, MSG_CMSG_CLOEXEC);
  const cmsghdr* control = size < 0 ? nullptr : CMSG_FIRSTHDR(&envelope.header);
  if (control == nullptr || control->cmsg_type != SCM_RIGHTS) return std::nullopt;
  int passed = -1;
  std::memcpy(&passed, CMSG_DATA(control), sizeof passed);
  Descriptor file(passed);
  const std::optional<Locator> sender =
      Locator::From(Locator::Kind::kLocal, std::span(envelope.bytes).first(size));
  if (!sender) return std::nullopt;
  return Introduction{*sender, std::move(file)};
}

}  // namespace holdfast
