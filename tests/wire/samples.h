// What the tests of the wire format share.

#ifndef HOLDFAST_TESTS_WIRE_SAMPLES_H_
#define HOLDFAST_TESTS_WIRE_SAMPLES_H_

#include <span>
#include <string>

#include "absl/strings/escaping.h"
#include "absl/strings/str_replace.h"
#include "tests/support/support.h"
#include "wire/frames.h"
#include "wire/packet.h"
#include "wire/parameters.h"

namespace holdfast::wire {

inline Buffer Hex(const std::string& digits) {
  const std::string text = absl::HexStringToBytes(absl::StrReplaceAll(digits, {{" ", ""}}));
  const Bytes bytes = std::as_bytes(std::span(text));
  return {bytes.begin(), bytes.end()};
}

inline Buffer Copy(Bytes bytes) { return {bytes.begin(), bytes.end()}; }

inline Locator SampleLocator() {
  return *Locator::From(Locator::Kind::kIpv4, Hex("0a000001 1b58"));
}

inline constexpr PacketHeader kHeader{
    true, true, {1, 2}, ConnectionId{0x0102030405060708}, 0xfffffffe};
inline constexpr OperationNumber kFirst;
inline constexpr MessageHeader kFragmented{42, 2000, 0, {}, 7, 0xfff9};

inline constexpr const char* kGoldenParameters =
    "01 08 01 06 0a000001 1b58"                     // locators
    "02 0c 020000000000000000000000"                // token
    "03 10 03000000000000000000000000000000"        // reset key
    "04 01 01 05 02 8001 06 02 b009"                // encrypt, receive buffer, datagram size
    "07 01 07 08 01 08 09 01 09 0a 01 0a 0b 01 0b"  // allowances
    "0c 01 01";                                     // lossless

inline Parameters SampleParameters() {
  return {
      {SampleLocator()}, {std::byte{2}}, {std::byte{3}}, true, 128, 1200, {7, 8, 9, 10, 11}, true};
}

// The format, an incarnation and a token.
inline constexpr const char* kAddressStart = "02 0807060504030201 090000000000000000000000";

}  // namespace holdfast::wire

#endif  // HOLDFAST_TESTS_WIRE_SAMPLES_H_
