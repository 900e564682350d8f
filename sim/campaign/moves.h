// What a scenario's firewalls and changes of address come to.

#ifndef HOLDFAST_SIM_CAMPAIGN_MOVES_H_
#define HOLDFAST_SIM_CAMPAIGN_MOVES_H_

#include <cstddef>
#include <string>

#include "sim/campaign/scenario.h"

namespace holdfast::sim {

// The address of one of a host's rails. Choice 0 is the one that it starts with.
std::string AddressOf(const Setup& setup, size_t host, size_t rail, size_t choice = 0);

// Whether a host ends with none of the addresses that it published. Those who had not met it by
// then cannot find it.
bool LeavesPublishedAddresses(const Scenario& scenario, size_t host);

// Whether the firewalls and the changes of address may leave two hosts that have met with no way to
// each other; or end their connection, as a firewall that rejects does where ICMP is trusted.
bool SiteMaySever(const Scenario& scenario);

}  // namespace holdfast::sim

#endif  // HOLDFAST_SIM_CAMPAIGN_MOVES_H_
