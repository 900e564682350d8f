// Addresses and subnets as people write them.

#ifndef HOLDFAST_BASE_ADDRESS_TEXT_H_
#define HOLDFAST_BASE_ADDRESS_TEXT_H_

#include <optional>
#include <string>

#include "base/subnet.h"

namespace holdfast {

// Reads text such as "10.1.0.0/16". An address stands for a subnet of one.
std::optional<Subnet> ParseSubnet(const std::string& text);

// Of what Locator::ToString() gives. An IPv6 address keeps its brackets.
inline std::string WithoutPort(const std::string& locator) {
  return locator.substr(0, locator.rfind(':'));
}

}  // namespace holdfast

#endif  // HOLDFAST_BASE_ADDRESS_TEXT_H_
