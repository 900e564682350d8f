// What encryption costs a TCP stream: bare sockets with busy polling, with and without TLS 1.3.
//   tls_limit latency|stream serve|drive SERVER_IP PORT SECONDS [PEM_FILE]
// Start `serve` first. With a file that holds a key and its certificate, both sides use TLS with
// AES-256-GCM. `stream` moves 1 MiB at a time, out of and into a 64 MiB buffer.

#include <arpa/inet.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <openssl/ssl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <span>
#include <string>
#include <vector>

namespace {

constexpr size_t kChunk = size_t{1} << 20;

double Now() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

[[noreturn]] void Fail(const char* call) {
  std::perror(call);
  std::exit(1);
}

void Check(bool done, const char* call) {
  if (!done) Fail(call);
}

class Link {
 public:
  Link(bool drive, const char* ip, uint16_t port, const char* pem)
      : socket_(socket(AF_INET, SOCK_STREAM, 0)) {
    const sockaddr_in server{AF_INET, htons(port), {inet_addr(ip)}, {}};
    const auto* address = reinterpret_cast<const sockaddr*>(&server);
    if (socket_ < 0) Fail("socket");
    if (drive) {
      Check(connect(socket_, address, sizeof server) == 0, "connect");
    } else {
      Check(bind(socket_, address, sizeof server) == 0 && listen(socket_, 1) == 0, "listen");
      socket_ = accept(socket_, nullptr, nullptr);
    }
    const int on = 1;
    Check(setsockopt(socket_, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) == 0, "TCP_NODELAY");
    if (pem != nullptr) StartTls(drive, pem);
    Check(fcntl(socket_, F_SETFL, O_NONBLOCK) == 0, "O_NONBLOCK");
  }

  // False once the other side has gone.
  bool Move(bool sending, std::span<char> bytes) {
    while (!bytes.empty()) {
      const auto size = static_cast<int>(bytes.size());
      errno = 0;
      const ssize_t moved =
          tls_ != nullptr
              ? (sending ? SSL_write(tls_, bytes.data(), size) : SSL_read(tls_, bytes.data(), size))
              : (sending ? write(socket_, bytes.data(), size) : read(socket_, bytes.data(), size));
      if (moved <= 0 && errno != EAGAIN) return false;
      if (moved > 0) bytes = bytes.subspan(moved);
    }
    return true;
  }

 private:
  void StartTls(bool drive, const char* pem) {
    SSL_CTX* context = SSL_CTX_new(TLS_method());
    SSL_CTX_set_read_ahead(context, 1);
    SSL_CTX_set_num_tickets(context, 0);
    Check(SSL_CTX_set_ciphersuites(context, "TLS_AES_256_GCM_SHA384") == 1 &&
              SSL_CTX_use_certificate_file(context, pem, SSL_FILETYPE_PEM) == 1 &&
              SSL_CTX_use_PrivateKey_file(context, pem, SSL_FILETYPE_PEM) == 1,
          pem);
    tls_ = SSL_new(context);
    SSL_set_fd(tls_, socket_);
    Check((drive ? SSL_connect(tls_) : SSL_accept(tls_)) == 1, "the TLS handshake");
  }

  int socket_;
  SSL* tls_ = nullptr;
};

void Latency(Link& link, bool drive, double end) {
  std::vector<char> bytes(8);
  std::vector<double> micros;
  while (!drive || Now() < end) {
    const double began = Now();
    if (!link.Move(drive, bytes) || !link.Move(!drive, bytes)) break;
    micros.push_back((Now() - began) * 1e6 / 2);
  }
  std::ranges::sort(micros);
  if (drive) std::printf("p50_us=%.2f\n", micros.at(micros.size() / 2));
}

void Stream(Link& link, bool drive, double end) {
  std::vector<char> buffer(64 * kChunk, 1);
  const double began = Now();
  size_t total = 0;
  while ((!drive || Now() < end) && link.Move(drive, {&buffer[total % buffer.size()], kChunk}))
    total += kChunk;
  if (!drive) std::printf("mb_per_s=%.1f\n", static_cast<double>(total) / (Now() - began) / 1e6);
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 6 && argc != 7) {
    std::fputs("usage: tls_limit latency|stream serve|drive SERVER_IP PORT SECONDS [PEM_FILE]\n",
               stderr);
    return 2;
  }
  const bool drive = std::string(argv[2]) == "drive";
  Link link(drive, argv[3], static_cast<uint16_t>(std::stoi(argv[4])), argv[6]);
  (std::string(argv[1]) == "latency" ? Latency : Stream)(link, drive, Now() + std::stod(argv[5]));
}
