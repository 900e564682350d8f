// The names of the counters, from which their sums, their text and their files follow.

#ifndef HOLDFAST_BASE_COUNTER_FIELDS_H_
#define HOLDFAST_BASE_COUNTER_FIELDS_H_

#include <array>
#include <cstdint>
#include <string>

#include "holdfast/counters.h"
#include "holdfast/links.h"

namespace holdfast {

template <typename Group>
struct CounterField {
  const char* name;
  uint64_t Group::*member;
};

inline constexpr auto kCounterFields = std::to_array<CounterField<Counters>>({
    {"sent", &Counters::sent},
    {"lost", &Counters::lost},
    {"resent", &Counters::resent},
    {"probes", &Counters::probes},
    {"refused", &Counters::refused},
    {"received", &Counters::received},
    {"rejected", &Counters::rejected},
    {"malformed", &Counters::malformed},
    {"stray", &Counters::stray},
    {"duplicates", &Counters::duplicates},
    {"messages_sent", &Counters::messages_sent},
    {"messages_received", &Counters::messages_received},
    {"messages_out_of_order", &Counters::messages_out_of_order},
    {"messages_unexpected", &Counters::messages_unexpected},
    {"accesses_made", &Counters::accesses_made},
    {"accesses_served", &Counters::accesses_served},
    {"denied", &Counters::denied},
    {"rebuilt", &Counters::rebuilt},
});

inline constexpr auto kInjectedFields = std::to_array<CounterField<Counters::Injected>>({
    {"dropped", &Counters::Injected::dropped},
    {"duplicated", &Counters::Injected::duplicated},
    {"reordered", &Counters::Injected::reordered},
    {"delayed", &Counters::Injected::delayed},
    {"corrupted", &Counters::Injected::corrupted},
    {"swapped", &Counters::Injected::swapped},
    {"truncated", &Counters::Injected::truncated},
    {"held", &Counters::Injected::held},
    {"failed", &Counters::Injected::failed},
    {"paused", &Counters::Injected::paused},
    {"killed", &Counters::Injected::killed},
    {"tampered", &Counters::Injected::tampered},
});

static_assert(sizeof(Counters) ==
                  (kCounterFields.size() + kInjectedFields.size()) * sizeof(uint64_t),
              "every counter is listed");

inline constexpr auto kLinkFields = std::to_array<CounterField<LinkCounters>>({
    {"sent", &LinkCounters::sent},
    {"sent_bytes", &LinkCounters::sent_bytes},
    {"delivered", &LinkCounters::delivered},
    {"lost", &LinkCounters::lost},
    {"resent", &LinkCounters::resent},
    {"needlessly_resent", &LinkCounters::needlessly_resent},
    {"calm_delivered", &LinkCounters::calm_delivered},
    {"calm_lost", &LinkCounters::calm_lost},
    {"received", &LinkCounters::received},
    {"received_bytes", &LinkCounters::received_bytes},
    {"missing", &LinkCounters::missing},
    {"gaps", &LinkCounters::gaps},
    {"singles", &LinkCounters::singles},
    {"rejected", &LinkCounters::rejected},
    {"duplicates", &LinkCounters::duplicates},
    {"reordered", &LinkCounters::reordered},
    {"outages", &LinkCounters::outages},
    {"outage_us", &LinkCounters::outage_us},
    {"outage_missing", &LinkCounters::outage_missing},
    {"stalled_us", &LinkCounters::stalled_us},
    {"left", &LinkCounters::left},
    {"returned", &LinkCounters::returned},
    {"mtu_changes", &LinkCounters::mtu_changes},
    {"awaited", &LinkCounters::awaited},
    {"overdue", &LinkCounters::overdue},
    {"trials", &LinkCounters::trials},
});

static_assert(sizeof(LinkCounters) == kLinkFields.size() * sizeof(uint64_t),
              "every counter is listed");

void AddCounters(const LinkCounters& counters, LinkCounters& total);
void AddCounters(const Counters& counters, Counters& total);
uint64_t Total(const Counters::Injected& injected);
// Such as "12 dropped, 3 corrupted"; or "nothing".
std::string Describe(const Counters::Injected& injected);

}  // namespace holdfast

#endif  // HOLDFAST_BASE_COUNTER_FIELDS_H_
