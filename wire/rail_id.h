#ifndef HOLDFAST_WIRE_RAIL_ID_H_
#define HOLDFAST_WIRE_RAIL_ID_H_

#include <cstdint>

namespace holdfast::wire {

// Names a rail by its ends: indexes into the sender's locators and the receiver's.
struct RailId {
  friend bool operator==(const RailId&, const RailId&) = default;

  static RailId FromByte(uint8_t byte) {
    return {static_cast<uint8_t>(byte >> 4), static_cast<uint8_t>(byte & 0xf)};
  }
  uint8_t ToByte() const { return static_cast<uint8_t>(from << 4 | to); }
  RailId Reversed() const { return {to, from}; }

  uint8_t from = 0;
  uint8_t to = 0;
};

}  // namespace holdfast::wire

#endif  // HOLDFAST_WIRE_RAIL_ID_H_
