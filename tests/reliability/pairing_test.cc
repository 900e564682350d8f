#include "reliability/pairing.h"

#include "absl/strings/str_cat.h"
#include "tests/support/support.h"

namespace holdfast {
namespace {

Locator At(const std::string& host) { return Must(Address::Resolve(host + ":7")).locators.front(); }

OwnInterface Own(const std::string& name, const std::string& host, uint8_t bits,
                 std::vector<Subnet> routes = {}) {
  return {{.locator = At(host), .prefix_bits = bits, .name = name}, std::move(routes)};
}

// Each is FROM>TO, then ? if it is spare and ?? if it is a last resort.
std::string Pairs(const std::vector<OwnInterface>& interfaces,
                  const std::vector<Locator>& remotes) {
  std::string text;
  for (const Pairing& pairing : PairInterfaces(interfaces, remotes)) {
    absl::StrAppend(&text, text.empty() ? "" : " ", pairing.id.from, ">", pairing.id.to,
                    std::string(static_cast<size_t>(pairing.rank), '?'));
  }
  return text;
}

TEST(Pairing, ANarrowerRouteOutranksASubnet) {
  const OwnInterface bridge = Own("docker0", "172.17.0.1", 16);
  const std::vector remotes{At("172.17.11.7"), At("172.17.0.1")};
  EXPECT_EQ(Pairs({bridge, Own("eth0", "172.17.10.7", 24, {{At("172.17.11.0"), 24}})}, remotes),
            "1>0 0>0??");
  EXPECT_EQ(Pairs({bridge, Own("eth0", "172.17.10.7", 24, {{At("0.0.0.0"), 0}})}, remotes), "0>0");
}

TEST(Pairing, AnAddressOnNoLinkIsPairedByItsRoutes) {
  EXPECT_EQ(
      Pairs({Own("eth0", "192.168.0.2", 31), Own("lo", "10.9.0.1", 32, {{At("10.9.0.0"), 16}})},
            {At("10.9.0.2")}),
      "1>0 0>0??");
}

TEST(Pairing, RailsOnOneSubnetAreSpreadEvenly) {
  EXPECT_EQ(
      Pairs({Own("a", "10.1.0.1", 24), Own("b", "10.1.0.2", 24)}, {At("10.1.0.3"), At("10.1.0.4")}),
      "0>0 1>1 1>0? 0>1?");
}

TEST(Pairing, ADeviceUsesOneFamilyAndWhicheverThePeerHas) {
  const std::vector both{Own("eth0", "10.1.0.1", 24, {{At("0.0.0.0"), 0}}),
                         Own("eth0", "[fd00::1]", 64)};
  EXPECT_EQ(Pairs(both, {At("10.1.0.2"), At("[fd00::2]")}), "0>0 1>1??");
  EXPECT_EQ(Pairs(both, {At("10.2.0.2"), At("[fd00::2]")}), "1>1 0>0??");
  EXPECT_EQ(Pairs(both, {At("[fd00::2]")}), "1>0");
  EXPECT_EQ(Pairs({both[0]}, {At("[fd00::2]")}), "");
}

TEST(Pairing, LinkLocalAddressesAreUsedOnlyWhereOthersCannotServe) {
  const OwnInterface a = Own("a", "10.1.0.1", 24);
  const OwnInterface a6 = Own("a", "[fe80::1]", 64);
  const OwnInterface b6 = Own("b", "[fe80::2]", 64);
  const std::vector remotes{At("10.1.0.9"), At("[fe80::9]")};
  EXPECT_EQ(Pairs({a, a6}, remotes), "0>0");
  EXPECT_EQ(Pairs({a, a6}, {remotes[1]}), "1>0");
  EXPECT_EQ(Pairs({a, a6, b6}, remotes), "0>0 2>1??");
  EXPECT_EQ(Pairs({a, Own("b", "10.1.0.2", 24), a6, b6}, remotes), "0>0 1>0 2>1?? 3>1??");
}

TEST(Pairing, WithinAHostSharedMemoryComesFirstWhateverHasBecomeOfTheAddresses) {
  OwnInterface outside = Own("eth0", "10.1.0.1", 24);
  const OwnInterface local{{.locator = LocalLocator(5, 1)}};
  const std::vector remotes{At("10.1.0.1"), LocalLocator(5, 2)};
  EXPECT_EQ(Pairs({outside, local}, remotes), "1>1 0>0?");
  EXPECT_EQ(Pairs({outside, local}, {At("10.1.0.2"), LocalLocator(6, 2)}), "0>0");
  EXPECT_EQ(Pairs({outside, Own("lo", "127.0.0.1", 8)}, {At("10.1.0.1"), At("127.0.0.1")}),
            "0>0 1>1??");
  outside.usable = false;
  EXPECT_EQ(Pairs({outside, local}, remotes), "1>1");
}

}  // namespace
}  // namespace holdfast
