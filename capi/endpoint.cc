// Errors, options, endpoints and peers.

#include <array>
#include <cstdio>
#include <cstring>
#include <memory>
#include <string>

#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "base/text.h"
#include "capi/handles.h"
#include "holdfast/settings.h"

namespace holdfast::capi {

static_assert(HOLDFAST_SYSTEM == static_cast<int>(StatusCode::kSystem) &&
              HOLDFAST_ADDRESS_SIZE == Address::kSize);

namespace {

thread_local std::array<char, 1024> last_error;

Status Set(const std::string& name, const char* value, EndpointOptions& options) {
  if (name == "bind") {
    options.bind = value;
    return {};
  }
  if (name == "operations") {
    return absl::SimpleAtoi(value, &options.limits.operations) ? Status()
                                                               : Invalid("expected a whole number");
  }
  bool* flag = name == "peer_events"    ? &options.peer_events
               : name == "admit_anyone" ? &options.admit_anyone
                                        : nullptr;
  if (flag == nullptr) return ApplySetting(name, value, options);
  return absl::SimpleAtob(value, flag) ? Status() : Invalid("expected yes or no");
}

Status Add(Endpoint& endpoint, const Result<Address>& address, uint64_t* peer) {
  return address.ok() ? Store(endpoint.AddPeer(*address), peer) : address.status();
}

}  // namespace

int Fail(int code, const char* message) {
  std::snprintf(last_error.data(), last_error.size(), "%s", message);
  return code;
}

extern "C" {

const char* holdfast_error() { return last_error.data(); }
const char* holdfast_library_version() { return HOLDFAST_VERSION; }

int holdfast_options_new(holdfast_options** options) {
  return Guarded({static_cast<const void*>(options)}, [&] {
    const Result<EndpointOptions> inherited = OptionsFromEnvironment();
    *options = inherited.ok() ? new holdfast_options{*inherited} : nullptr;
    return inherited.status();
  });
}

int holdfast_options_set(holdfast_options* options, const char* name, const char* value) {
  return Guarded({options, name, value}, [&] {
    const Status status = Set(name, value, options->options);
    return status.ok() ? status
                       : Status(status.code(), absl::CHexEscape(name) + ": " + status.message());
  });
}

void holdfast_options_free(holdfast_options* options) { delete options; }

int holdfast_open(const holdfast_options* options, holdfast_endpoint** endpoint) {
  return Guarded({static_cast<const void*>(endpoint)}, [&] {
    *endpoint = nullptr;
    const Result<EndpointOptions> chosen =
        options != nullptr ? options->options : OptionsFromEnvironment();
    if (!chosen.ok()) return chosen.status();
    Result<Domain> domain = Domain::Open();
    if (!domain.ok()) return domain.status();
    const CompletionQueue queue = domain->OpenQueue();
    Result<Endpoint> opened = domain->OpenEndpoint(*chosen, queue);
    if (opened.ok()) *endpoint = new holdfast_endpoint{*domain, queue, std::move(*opened)};
    return opened.status();
  });
}

int holdfast_close(holdfast_endpoint* endpoint) {
  const std::unique_ptr<holdfast_endpoint> owned(endpoint);
  return Guarded({}, [&] { return owned ? owned->endpoint.Close() : Status(); });
}

int holdfast_address(holdfast_endpoint* endpoint, void* address) {
  return Guarded({endpoint, address}, [&] {
    std::memcpy(address, endpoint->endpoint.address().ToBytes().data(), Address::kSize);
    return Status();
  });
}

int holdfast_add_peer(holdfast_endpoint* endpoint, const void* address, uint64_t* peer) {
  return Guarded({endpoint, address, peer}, [&] {
    return Add(endpoint->endpoint,
               Address::FromBytes({static_cast<const std::byte*>(address), Address::kSize}), peer);
  });
}

int holdfast_add_peer_at(holdfast_endpoint* endpoint, const char* host_and_port, uint64_t* peer) {
  return Guarded({endpoint, host_and_port, peer},
                 [&] { return Add(endpoint->endpoint, Address::Resolve(host_and_port), peer); });
}

int holdfast_remove_peer(holdfast_endpoint* endpoint, uint64_t peer) {
  return Guarded({endpoint}, [&] { return endpoint->endpoint.RemovePeer(PeerId{peer}); });
}

int holdfast_watch(holdfast_endpoint* endpoint, uint64_t peer) {
  return Guarded({endpoint}, [&] { return endpoint->endpoint.Watch(PeerId{peer}); });
}

}  // extern "C"
}  // namespace holdfast::capi
