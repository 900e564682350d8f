// The handshake is four packets: hello, challenge, confirm, welcome. Each proves that its sender
// has the listener's Credential, and the last two carry the messages of Noise.
//
// The listener remembers nothing until its cookie comes back, so strangers cost it no memory. The
// dialer sends no data until it is welcomed, so nothing can be delivered by one attempt and again
// by the next.

#ifndef HOLDFAST_CONNECTION_HANDSHAKE_H_
#define HOLDFAST_CONNECTION_HANDSHAKE_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "connection/cookies.h"
#include "connection/credential.h"
#include "crypto/noise.h"
#include "holdfast/address.h"
#include "holdfast/transport.h"
#include "reliability/local_port.h"
#include "reliability/outbox.h"
#include "reliability/route.h"
#include "wire/handshake_packet.h"
#include "wire/packet.h"
#include "wire/parameters.h"

namespace holdfast {

// What a handshake has settled.
struct Agreement {
  wire::ConnectionId incoming_id{};
  wire::RailId rail;  // The one that it came by.
  wire::Parameters peer;
  std::unique_ptr<wire::PacketCiphers> ciphers;  // If either side asked for encryption.
  std::unique_ptr<LocalLink> local_link;         // If both can use a lossless channel.
  bool dialed = false;
  uint32_t told = 0;        // The version of our interfaces that our parameters had.
  uint8_t source_port = 0;  // Ours, by which the handshake got through.
};

// This endpoint's part in every handshake: who it is, its keys, and the packets in which it says
// so.
class Handshaker {
 public:
  using Packet = wire::HandshakePacket;
  enum class Side { kDialer, kListener };

  struct Identity {
    // The source of its incarnation, its token, its nonces and its keys. Outside a simulation it
    // must be unpredictable.
    std::function<uint64_t()> random;
    std::string job_key;
    std::vector<OwnInterface> interfaces;
    std::string host;
    std::optional<uint32_t> rank;
    bool needs_token = true;
    std::string secret;
    bool encrypt = false;
    bool follows_host = false;  // Its interfaces can change.
  };

  // The outboxes are those of the identity's interfaces, and outlive this.
  Handshaker(const Identity& identity, Outboxes& outboxes);

  uint64_t incarnation() const { return address_.incarnation; }
  const OwnInterfaces& interfaces() const { return interfaces_; }
  bool follows_host() const { return follows_host_; }
  void ChangeInterfaces(std::vector<OwnInterface> interfaces);
  const Address& address() const { return address_; }
  uint64_t job() const { return job_; }
  Cookies& cookies() { return cookies_; }

  // What others need in order to dial this endpoint; and what it needs in order to dial `peer`.
  const Credential& credential() const { return credential_; }
  Credential CredentialFor(const Address& peer) const { return {peer.token, secret_}; }

  // From now on, it agrees to lossless channels through the port, which is one of its interfaces.
  void OfferLosslessChannels(LocalPort& port) { local_port_ = &port; }
  LocalPort* local_port() const { return local_port_; }
  // Its own queue; empty if it has none.
  Locator local_locator() const { return LocalOf(address_.locators); }
  // Null unless it could have such a channel with the endpoint whose queue that is.
  std::unique_ptr<LocalLink> AttachTo(const Locator& peer) const {
    return local_port_ != nullptr ? local_port_->Attach(peer) : nullptr;
  }

  uint64_t NewNonce() { return random_(); }
  crypto::KeyPair NewEphemeral() { return crypto::KeyPair(NewKey()); }

  // Noise, bound to the attempt that a confirm belongs to.
  static crypto::Noise BeginNoise(const Credential& credential, const Packet& confirm);
  // This endpoint's parameters for one connection, as Noise's payload.
  std::vector<std::byte> Parameters(wire::ConnectionId incoming_id,
                                    const wire::Allowances& allowances, bool lossless) const;
  // Once Noise has finished. Null if neither side asked for encryption.
  std::unique_ptr<wire::PacketCiphers> CiphersFor(const wire::Parameters& peer,
                                                  const crypto::Noise& noise, Side side) const;
  // No welcome of this endpoint's is larger.
  uint16_t welcome_size() const { return welcome_size_; }

  Packet Make(Packet::Type type) const;
  // An answer that repeats what names the attempt.
  Packet Reply(const Packet& request, Packet::Type type) const;

  // For a hello or a confirm, which is padded to `least` bytes.
  void SendRequest(const Route& to, Packet packet, const Credential& credential, size_t least);
  // For the answer to a request of `most` bytes. It is dropped if it is larger than that, so that
  // a forged source address cannot turn this endpoint into an amplifier.
  void SendAnswer(const Route& to, Packet packet, size_t most);
  // It needs nothing of the connection but its id, so it can end one that has been forgotten.
  void SendReset(const Route& to, wire::ConnectionId incoming_id, wire::Reason reason,
                 wire::RailId rail = {});

 private:
  crypto::Key NewKey();
  Address NewAddress(const Identity& identity);
  wire::ResetKey ResetKeyFor(wire::ConnectionId incoming_id) const;
  std::vector<Locator> Locators() const;
  uint16_t MeasureWelcome() const;
  void Send(const Route& to, Packet packet, const Credential& credential, size_t least,
            size_t most);

  Outboxes& outboxes_;
  LocalPort* local_port_ = nullptr;
  std::function<uint64_t()> random_;
  OwnInterfaces interfaces_;
  bool follows_host_;
  Address address_;
  uint64_t job_;
  bool encrypt_;
  crypto::Key secret_;
  Credential credential_{address_.token, secret_};
  Cookies cookies_{NewKey()};
  crypto::Hmac reset_keys_{NewKey()};
  uint16_t welcome_size_ = MeasureWelcome();
};

}  // namespace holdfast

#endif  // HOLDFAST_CONNECTION_HANDSHAKE_H_
