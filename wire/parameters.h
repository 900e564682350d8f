#ifndef HOLDFAST_WIRE_PARAMETERS_H_
#define HOLDFAST_WIRE_PARAMETERS_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "holdfast/address.h"
#include "holdfast/transport.h"
#include "wire/bytes.h"
#include "wire/reset.h"

namespace holdfast::wire {

// How much an endpoint lets one peer send it. The defaults hold where a handshake leaves one out.
struct Allowances {
  friend bool operator==(const Allowances&, const Allowances&) = default;

  // The peer's newest operation must be less than this far past its oldest unacked one.
  uint32_t operation_window = 4096;
  // The credit that the connection starts with.
  uint32_t messages = 2048;
  uint32_t bytes = 0;
  // An eager payload of up to this size costs no byte credit.
  uint32_t free_payload = 64;
  // What the peer's unanswered one-sided operations may cost together.
  uint32_t rma_window = 256 << 10;
};

// What each side tells the other of itself, encrypted, in the confirm and the welcome. Each travels
// with a type and a length, so a reader skips those that only a later release knows.
struct Parameters {
  // Nothing if they are malformed, or a connection could not work with them.
  static std::optional<Parameters> From(Bytes bytes);
  std::vector<std::byte> ToBytes() const;

  friend bool operator==(const Parameters&, const Parameters&) = default;

  std::vector<Locator> locators;  // From 1 to Address::kMaxLocators.
  Address::Token token{};
  ResetKey reset_key{};
  bool encrypt = false;
  uint32_t receive_buffer = 0;
  uint32_t max_datagram = Transport::kMinDatagram;
  Allowances allowances;
  // It has attached the other's queue in shared memory. If both have, the channel is lossless.
  bool lossless = false;
};

}  // namespace holdfast::wire

#endif  // HOLDFAST_WIRE_PARAMETERS_H_
