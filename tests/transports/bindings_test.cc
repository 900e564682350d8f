// Which addresses an endpoint listens on, and in what order, on hosts that are only described.

#include "transports/bindings.h"

#include <gmock/gmock.h>

#include "absl/strings/str_cat.h"
#include "tests/support/support.h"

namespace holdfast {
namespace {

InterfaceAddress At(const std::string& name, const std::string& host, uint8_t bits = 24) {
  return {name, Must(SocketAddress::Resolve(host + ":0")), bits};
}

template <typename Change>
InterfaceAddress With(InterfaceAddress one, Change change) {
  change(one);
  return one;
}

InterfaceAddress Bridge(const std::string& name, const std::string& host) {
  return With(At(name, host, 16), [](auto& one) { one.kind = "bridge"; });
}

// Each is NAME=ADDRESS, then ! if it is pinned and ? if it stands by.
std::string Plan(const std::vector<InterfaceAddress>& all, const EndpointOptions& options = {},
                 bool shared = true) {
  const Result<BindingPlan> plan = PlanBindings(options, all, shared);
  if (!plan.ok()) return plan.status().message();
  std::string text;
  for (const Binding& one : plan->bindings) {
    const std::string address = one.address.ToLocator().ToString();
    absl::StrAppend(&text, text.empty() ? "" : " ", one.name, "=",
                    address.substr(0, address.rfind(':')), one.pinned ? "!" : "",
                    one.standby ? "?" : "");
  }
  return text;
}

TEST(Bindings, RoutedAddressesComeFirstAndThoseOfContainersAfterAnyOther) {
  EXPECT_EQ(Plan({With(At("down", "10.3.0.1"), [](auto& one) { one.running = false; }),
                  At("bmc", "169.254.0.2"), Bridge("docker0", "172.17.0.1"),
                  With(At("veth0", "192.168.16.1", 20), [](auto& one) { one.kind = "veth"; }),
                  With(Bridge("br0", "10.2.0.7"), [](auto& one) { one.has_uplink = true; }),
                  At("ib0", "192.168.1.1"),
                  With(At("eth0", "10.1.0.7"), [](auto& one) { one.has_gateway = true; })}),
            "eth0=10.1.0.7 br0=10.2.0.7 ib0=192.168.1.1 veth0=192.168.16.1 docker0=172.17.0.1 "
            "bmc=169.254.0.2 down=10.3.0.1");
}

TEST(Bindings, AnyNumberOfBridgesLeavesRoomForTheRealInterfaceAndLaterOnes) {
  std::vector<InterfaceAddress> all;
  for (int i = 0; i < 40; ++i)
    all.push_back(Bridge(absl::StrCat("br", i), absl::StrCat("10.", i, ".0.1")));
  all.push_back(At("eth0", "10.77.0.1"));
  const BindingPlan plan = Must(PlanBindings({}, all, /*shared=*/true));
  EXPECT_EQ(plan.bindings.size(), 7U);
  EXPECT_EQ(plan.bindings.front().name, "eth0");
  EXPECT_EQ(plan.bindings.size() + plan.omitted.size(), all.size());
}

TEST(Bindings, AListKeepsItsOrder) {
  EXPECT_EQ(Plan({At("eth0", "10.1.0.7"), Bridge("br0", "10.2.0.1")}, {.interfaces = "br0,eth0"}),
            "br0=10.2.0.1 eth0=10.1.0.7");
}

TEST(Bindings, TheOtherFamilyAndLinkLocalAddressesStandBy) {
  const std::vector all{At("veth1", "[fe80::9]", 64),
                        With(At("port", "[fe80::8]", 64), [](auto& one) { one.enslaved = true; }),
                        At("eth0", "[fe80::1]", 64),
                        With(At("eth0", "[fd00::2]", 64), [](auto& one) { one.fleeting = true; }),
                        At("eth0", "[fd00::1]", 64),
                        At("eth0", "10.1.0.7"),
                        Bridge("docker0", "172.17.0.1"),
                        At("docker0", "[fe80::7]", 64)};
  EXPECT_EQ(Plan(all),
            "eth0=10.1.0.7 docker0=172.17.0.1 eth0=[fd00::1]? veth1=[fe80::9]? eth0=[fe80::1]?");
  EXPECT_EQ(Plan(all, {.interfaces = "10.1.0.0/16"}), "eth0=10.1.0.7");
  EXPECT_EQ(Plan(all, {.interfaces = "veth1"}), "veth1=[fe80::9]");
  EXPECT_EQ(Plan(all, {.bind = "0.0.0.0:7000", .interfaces = "eth0"}), "eth0=10.1.0.7");
}

TEST(Bindings, ALinkWithOnlyALinkLocalAddressOutranksContainersUnlessItIsOneOfTheirs) {
  const auto veth = [](const char* name, const char* host) {
    return With(At(name, host, 64), [](auto& one) { one.kind = "veth"; });
  };
  const InterfaceAddress bridge = Bridge("docker0", "172.17.0.1");
  EXPECT_EQ(Plan({bridge, veth("a", "[fe80::1]")}), "a=[fe80::1] docker0=172.17.0.1");
  EXPECT_EQ(
      Plan({bridge, veth("a", "[fe80::1]"), veth("b", "[fe80::2]"), At("eth0", "[fe80::3]", 64)}),
      "eth0=[fe80::3] docker0=172.17.0.1 a=[fe80::1]? b=[fe80::2]?");
}

TEST(Bindings, LoopbackIsForAHostWithNothingElseOrWithNoSharedMemory) {
  const InterfaceAddress loopback = At("lo", "127.0.0.1", 8);
  EXPECT_EQ(Plan({loopback, At("lo", "[::1]", 128)}), "lo=127.0.0.1");
  EXPECT_EQ(Plan({loopback, At("eth0", "10.1.0.7")}), "eth0=10.1.0.7");
  EXPECT_EQ(Plan({loopback, At("eth0", "10.1.0.7")}, {}, /*shared=*/false),
            "eth0=10.1.0.7 lo=127.0.0.1?");
  EXPECT_EQ(Plan({loopback, At("lo", "10.9.0.1", 32)}), "lo=10.9.0.1");
}

TEST(Bindings, AnInterfaceWithNoAddressYetIsNoErrorBesideSharedMemory) {
  const std::vector all{At("eth0", "10.1.0.7"), InterfaceAddress{"ib0"}};
  EXPECT_EQ(Plan(all, {.interfaces = "ib0"}), "");
  EXPECT_EQ(Plan(all, {.interfaces = "ib0"}, /*shared=*/false),
            "no network interface that may be used has an address");
  EXPECT_EQ(Plan(all, {.interfaces = "ib1"}), "'ib1' selects none of the interfaces: eth0, ib0");
}

TEST(Bindings, OnlyInterfacesOnTheVerySameSubnetArePinned) {
  EXPECT_EQ(
      Plan({At("a", "10.1.0.1"), At("a", "10.2.0.1"), At("b", "10.1.0.2"), At("a:1", "10.2.0.2"),
            At("wide", "10.0.0.9", 8), At("c", "10.5.0.5", 32), At("d", "10.5.0.5", 32)}),
      "a=10.1.0.1! a=10.2.0.1 b=10.1.0.2! a:1=10.2.0.2 wide=10.0.0.9 c=10.5.0.5");
}

TEST(Bindings, OneAddressOnSeveralLinksHasTheRoutesOfAllAndIsPinnedToNone) {
  const auto link_to = [](const char* name, const char* neighbour) {
    return With(At(name, "10.1.0.1"), [&](auto& one) {
      one.routes = {{At("", neighbour).address.ToLocator(), 32}};
    });
  };
  const std::vector all{link_to("a", "10.1.0.2"), link_to("b", "10.1.0.3")};
  EXPECT_EQ(Plan(all), "a=10.1.0.1");
  EXPECT_EQ(Must(PlanBindings({}, all, /*shared=*/true)).bindings.front().routes,
            (std::vector{all[0].routes[0], all[1].routes[0]}));
}

TEST(Bindings, StrictFilteringOnASharedSubnetIsNamed) {
  const auto advice = [](bool strict, const std::string& second) {
    const InterfaceAddress first =
        With(At("a", "10.1.0.1"), [&](auto& one) { one.strict_reverse_path = strict; });
    return Must(PlanBindings({}, {first, At("b", second)}, /*shared=*/true))
        .bindings.front()
        .advice;
  };
  EXPECT_THAT(advice(true, "10.1.0.2"), testing::HasSubstr("net.ipv4.conf.all.rp_filter=2"));
  EXPECT_EQ(advice(false, "10.1.0.2"), "");
  EXPECT_EQ(advice(true, "10.2.0.2"), "");
}

}  // namespace
}  // namespace holdfast
