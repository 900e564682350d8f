#ifndef HOLDFAST_RUNTIME_ENDPOINT_SETUP_H_
#define HOLDFAST_RUNTIME_ENDPOINT_SETUP_H_

#include "engine/engine.h"
#include "faults/rule.h"
#include "holdfast/options.h"
#include "holdfast/status.h"
#include "runtime/platform.h"

namespace holdfast {

// What an endpoint's options come to, once they have been checked and its transports opened.
struct EndpointSetup {
  // `queue` may be null. It and the regions outlive the engine.
  static Result<EndpointSetup> From(EndpointOptions options, Platform& platform,
                                    const Regions& regions, CompletionSink* queue);

  EndpointOptions options;
  FaultRules faults;
  std::shared_ptr<InterfaceSet> interfaces;
  EngineSettings engine;
  size_t own_faults = 0;  // The rest, which follow them, are the platform's.
};

}  // namespace holdfast

#endif  // HOLDFAST_RUNTIME_ENDPOINT_SETUP_H_
