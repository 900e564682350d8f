#ifndef HOLDFAST_ENGINE_PARTS_H_
#define HOLDFAST_ENGINE_PARTS_H_

#include <cstdint>
#include <string>
#include <vector>

#include "base/random.h"
#include "engine/agenda.h"
#include "engine/arrivals.h"
#include "engine/completion_sink.h"
#include "engine/event_log.h"
#include "engine/initiator.h"
#include "engine/mailbox.h"
#include "engine/peer_table.h"
#include "engine/sends.h"
#include "engine/target.h"
#include "holdfast/limits.h"
#include "holdfast/time.h"
#include "holdfast/transport.h"
#include "reliability/handshake.h"
#include "reliability/outbox.h"

namespace holdfast {

// All that an Engine is told. Two engines with equal settings and equal input behave identically.
struct EngineSettings {
  uint64_t seed = 0;  // For its incarnation and its nonces.
  std::string job_key;
  Duration peer_timeout = kForever;
  Limits limits;
  std::vector<Transport::Properties> ports;  // From 1 to Address::kMaxLocators.
  Notify peer_events;
  Target::Settings target;
  std::string host;
  std::optional<uint32_t> rank;
};

// The parts of one endpoint, built in the order in which they depend on each other.
struct EngineParts {
  explicit EngineParts(EngineSettings engine_settings);

  const EngineSettings settings;
  Random random;
  const Identity self;
  Cookies cookies;
  Counters counters;
  Time last_poll;
  PeerTable peers;
  EventLog log{self, peers};
  Outboxes outboxes{self.ports};
  Copies copies;
  Sends sends;
  Agenda agenda;
  Arrivals arrivals;
  Mailbox mailbox;
  Initiator initiator;
  Target target;
};

}  // namespace holdfast

#endif  // HOLDFAST_ENGINE_PARTS_H_
