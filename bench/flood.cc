// Sends 100,000 datagrams a second to one endpoint, as one who was not given its address could. A
// quarter each are random bytes, hellos, confirms, and packets of connections that never were.
//   flood HOST:PORT SECONDS

#include <sys/socket.h>

#include <chrono>
#include <cstdio>
#include <string>
#include <thread>
#include <vector>

#include "base/random.h"
#include "holdfast/time.h"
#include "transports/ip.h"
#include "wire/handshake_packet.h"
#include "wire/packet.h"

namespace holdfast {
namespace {

using Buffer = std::vector<std::byte>;

constexpr int kPerMillisecond = 100;
constexpr size_t kVariety = 4096;

Buffer Forge(size_t number, Random& random, const Locator& target) {
  Buffer bytes(wire::HandshakePacket::kMaxSize);
  for (std::byte& byte : bytes) byte = static_cast<std::byte>(random.Next());
  if (number % 4 == 0) return {bytes.data(), bytes.data() + 1 + random.Below(bytes.size())};
  if (number % 4 == 1) {
    wire::PacketWriter packet(bytes);
    packet.frames().Extend(100);
    bytes.resize(packet.Finish({.connection = wire::ConnectionId{random.Next()}}));
    return bytes;
  }
  using Type = wire::HandshakePacket::Type;
  const crypto::Hmac guess(bytes);
  bytes.resize(wire::WriteHandshake({.type = number % 4 == 2 ? Type::kHello : Type::kConfirm,
                                     .from = random.Next(),
                                     .nonce = random.Next(),
                                     .locator = target,
                                     .with_token = true},
                                    &guess, bytes, wire::HandshakePacket::kHelloSize));
  return bytes;
}

int Flood(const SocketAddress& target, std::chrono::seconds duration) {
  Random random(1);
  std::vector<Buffer> datagrams(kVariety);
  for (size_t i = 0; i < kVariety; ++i) datagrams[i] = Forge(i, random, target.ToLocator());
  const int out = socket(target.any.sa_family, SOCK_DGRAM, 0);
  if (out < 0) return 1;
  size_t sent = 0;
  const Time began = std::chrono::steady_clock::now();
  for (Time due = began; due < began + duration; due += std::chrono::milliseconds(1)) {
    std::this_thread::sleep_until(due);
    for (int i = 0; i < kPerMillisecond; ++i) {
      const Buffer& bytes = datagrams[random.Below(kVariety)];
      if (sendto(out, bytes.data(), bytes.size(), 0, &target.any, target.size()) >= 0) ++sent;
    }
  }
  const std::chrono::duration<double> took = std::chrono::steady_clock::now() - began;
  std::printf("flood_per_s=%.0f ", static_cast<double>(sent) / took.count());
  return 0;
}

}  // namespace
}  // namespace holdfast

int main(int argc, char** argv) {
  if (argc != 3) {
    std::fputs("usage: flood HOST:PORT SECONDS\n", stderr);
    return 2;
  }
  return holdfast::Flood(*holdfast::SocketAddress::Resolve(argv[1]),
                         std::chrono::seconds(std::stoi(argv[2])));
}
