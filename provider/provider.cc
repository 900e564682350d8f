// The entry point that libfabric looks for in every library named *-fi.so.

#include <rdma/fabric.h>
#include <rdma/providers/fi_prov.h>

#include "holdfast/settings.h"
#include "holdfast/version.h"
#include "provider/fabric.h"
#include "provider/info.h"
#include "provider/libfabric.h"

extern "C" FI_EXT_INI {
  using holdfast::provider::Fabric;
  // libfabric hides a provider from programs that ask for a later version than it states. Whatever
  // later versions added is refused when it is asked for, so this states one beyond all.
  static fi_provider provider{.version = FI_VERSION(HOLDFAST_VERSION_MAJOR, HOLDFAST_VERSION_MINOR),
                              .fi_version = FI_VERSION(255, 0),
                              .name = holdfast::provider::kName,
                              .getinfo = holdfast::provider::kGuarded<holdfast::provider::GetInfo>,
                              .fabric = holdfast::provider::kGuarded<Fabric::Open>};
  for (const holdfast::Setting& setting : holdfast::Settings())
    holdfast::provider::DefineParameter(provider, setting.name, setting.help, setting.fallback);
  return &provider;
}
