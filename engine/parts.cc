#include "engine/parts.h"

#include <algorithm>
#include <span>
#include <utility>

#include "wire/checksum.h"

namespace holdfast {

EngineParts::EngineParts(EngineSettings engine_settings)
    : settings(std::move(engine_settings)),
      random(settings.seed),
      self{.incarnation = std::max<uint64_t>(random.Next(), 1),
           .job = wire::Hash(std::as_bytes(std::span(settings.job_key))),
           .ports = settings.ports,
           .host = settings.host.substr(0, wire::Signal::kMaxHost),
           .rank = settings.rank},
      cookies(random.Next()),

      peers(static_cast<uint32_t>(self.incarnation)),
      copies(settings.limits.send_bytes),
      sends(settings.limits, copies, counters, log),
      arrivals(settings.limits, peers, agenda),
      mailbox(settings.limits, peers, arrivals, counters, log),
      initiator(settings.limits, peers, copies, counters),
      target(settings.target, std::min(settings.limits.operations, Limits().operations), peers,
             agenda, counters) {}

}  // namespace holdfast
