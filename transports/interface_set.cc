#include "transports/interface_set.h"

#include <algorithm>
#include <chrono>
#include <tuple>
#include <utility>

#include "transports/interfaces.h"

namespace holdfast {
namespace {

// An endpoint that never sleeps looks for news this often. News comes in bursts, and a survey of a
// host with many containers takes a while, so surveys are spaced by the number of addresses.
constexpr Duration kLookInterval = std::chrono::milliseconds(20);
constexpr Duration kSurveyGapPerAddress = std::chrono::milliseconds(2);

constexpr size_t kMaxDatagram = 65507;
constexpr size_t kPlacesForAnyone = 11;
constexpr size_t kMaxRetired = 4;

// Holds the place of a transport that could not be opened again.
class Closed final : public Transport {
 public:
  explicit Closed(Properties properties) : properties_(std::move(properties)) {
    properties_.descriptors.clear();
  }

  Properties properties() const override { return properties_; }
  size_t Send(std::span<const Burst> bursts, Time /*now*/) override {
    size_t taken = 0;
    for (const Burst& burst : bursts) taken += burst.count();
    return taken;
  }
  std::span<const TransportEvent> Receive(Time /*now*/) override { return {}; }
  Time Deadline(Time /*now*/) override { return kNever; }

 private:
  Properties properties_;
};

// Several interfaces can have one link-local address.
bool SameAddress(const InterfaceAddress& a, const InterfaceAddress& b) {
  return a.has_address() && b.has_address() &&
         SameHostAddress(a.address.ToLocator(), b.address.ToLocator()) &&
         (a.realm() != Realm::kLinkLocal || a.name == b.name);
}

// A socket that names its interface does so by an index, which is new if that is made again.
bool NeedsNewSocket(const Binding& was, const Binding& is) {
  return was.pinned != is.pinned || was.name != is.name ||
         (was.index != is.index && (is.pinned || is.realm() == Realm::kLinkLocal));
}

bool Alike(const OwnInterface& a, const OwnInterface& b) {
  const auto facts = [](const OwnInterface& one) {
    return std::tie(one.locator, one.max_datagram, one.prefix_bits, one.name, one.routes,
                    one.usable, one.advice);
  };
  return facts(a) == facts(b);
}

}  // namespace

std::shared_ptr<InterfaceSet> InterfaceSet::Of(
    const std::vector<std::shared_ptr<Transport>>& transports) {
  auto set = std::make_shared<InterfaceSet>();
  for (const std::shared_ptr<Transport>& transport : transports) {
    if (transport) set->slots_.push_back({transport});
  }
  set->Describe();
  return set;
}

Result<std::shared_ptr<InterfaceSet>> InterfaceSet::Open(const EndpointOptions& options,
                                                         std::unique_ptr<InterfaceSource> source,
                                                         std::shared_ptr<LocalPort> local) {
  const Result<std::vector<InterfaceAddress>> all = source->Addresses();
  // An address that is named needs no list.
  if (!all.ok() && options.bind.empty()) return all.status();
  const std::vector<InterfaceAddress> known = all.ok() ? *all : std::vector<InterfaceAddress>();
  Result<BindingPlan> plan = PlanBindings(options, known, local != nullptr);
  if (!plan.ok()) return plan.status();

  auto set = std::make_shared<InterfaceSet>();
  set->options_ = {.transport = options.transport,
                   .bind = options.bind,
                   .interfaces = options.interfaces,
                   .ports = options.ports};
  set->forgetful_ = source->forgetful();
  set->shared_ = local != nullptr;
  set->source_ = std::move(source);
  set->fixed_ = plan->fixed;
  for (const Binding& binding : plan->bindings) {
    if (binding.standby && local) set->slots_.push_back({std::exchange(local, nullptr)});
    Result<Slot> slot = set->OpenSlot(binding);
    // One that the user did not ask for, or that cannot be used yet, can be done without.
    const bool optional = !set->slots_.empty() && (options.interfaces.empty() || binding.standby ||
                                                   !binding.running || binding.tentative);
    if (!slot.ok() && !optional) return slot.status();
    if (slot.ok()) set->slots_.push_back(*std::move(slot));
  }
  if (local) set->slots_.push_back({std::move(local)});
  set->fixed_ ? set->source_.reset() : void(set->next_look_ = {});
  set->first_plan_ = *std::move(plan);
  set->unknown_names_ = UnknownInterfaces(options.interfaces, known);
  set->Describe();
  return set;
}

Result<InterfaceSet::Slot> InterfaceSet::OpenSlot(Binding binding) {
  if (binding.preferred_port == 0) binding.preferred_port = port_;
  if (follows_host()) {
    binding.on_new_descriptor = [this] {
      new_descriptors_ = true;
      next_look_ = {};
    };
  }
  Result<std::shared_ptr<Transport>> opened = source_->Open(binding);
  if (!opened.ok()) return opened.status();
  binding.preferred_port = SocketAddress::From((*opened)->properties().locator).port();
  if (port_ == 0) port_ = binding.preferred_port;
  return Slot{*std::move(opened), std::move(binding)};
}

void InterfaceSet::Describe() {
  described_.clear();
  for (const Slot& slot : slots_) {
    OwnInterface& one = described_.emplace_back(OwnInterface{slot.transport->properties()});
    one.max_datagram = std::min(one.max_datagram, kMaxDatagram);
    if (!slot.binding.has_address()) continue;
    if (slot.binding.prefix_bits != 0) one.prefix_bits = slot.binding.prefix_bits;
    one.routes = slot.binding.routes;
    one.usable = slot.usable && slot.open;
    one.forgetful = forgetful_;
    one.advice = slot.binding.advice;
  }
}

Time InterfaceSet::Deadline() {
  if (follows_host()) next_look_ = {};
  if (new_descriptors_) return {};
  return stale_ ? next_survey_ : kNever;
}

InterfaceSet::Change InterfaceSet::Follow(Time now, absl::FunctionRef<void(size_t)> release) {
  next_look_ = now + kLookInterval;
  stale_ = source_->TakeNews() || stale_;
  if (stale_ && now >= next_survey_ && Survey(now, release)) return Change::kInterfaces;
  if (!std::exchange(new_descriptors_, false)) return Change::kNone;
  for (size_t place = 0; place < slots_.size(); ++place)
    described_[place].descriptors = slots_[place].transport->properties().descriptors;
  return Change::kDescriptors;
}

bool InterfaceSet::Survey(Time now, absl::FunctionRef<void(size_t)> release) {
  const Result<std::vector<InterfaceAddress>> all = source_->Addresses();
  const auto count = static_cast<Duration::rep>(all.ok() ? all->size() : 0);
  next_survey_ =
      now + (all.ok() ? kLookInterval + count * kSurveyGapPerAddress : 50 * kLookInterval);
  if (!all.ok()) return false;
  stale_ = false;

  // It fails if the list selects nothing for the moment.
  const Result<BindingPlan> planned = PlanBindings(options_, *all, shared_);
  const BindingPlan plan = planned.ok() ? *planned : BindingPlan();
  bool replaced = false;
  const auto replace = [&](size_t place) {
    replaced = true;
    release(place);
  };
  const auto present = [&](const Slot& slot) {
    return std::ranges::any_of(
        *all, [&](const InterfaceAddress& one) { return SameAddress(one, slot.binding); });
  };
  std::erase_if(retired_, present);
  for (size_t place = 0; place < slots_.size(); ++place) {
    slots_[place].usable = present(slots_[place]);
    Review(place, plan, replace);
  }
  for (const Binding& binding : plan.bindings) {
    if (std::ranges::none_of(slots_,
                             [&](const Slot& one) { return SameAddress(one.binding, binding); }))
      Place(binding, replace, now);
  }
  const std::vector<OwnInterface> before = std::move(described_);
  Describe();
  return replaced || !std::ranges::equal(before, described_, Alike);
}

void InterfaceSet::Review(size_t place, const BindingPlan& plan,
                          absl::FunctionRef<void(size_t)> release) {
  Slot& slot = slots_[place];
  const auto planned = std::ranges::find_if(
      plan.bindings, [&](const Binding& one) { return SameAddress(one, slot.binding); });
  if (planned == plan.bindings.end()) return;
  Binding binding = *planned;
  binding.preferred_port = slot.binding.preferred_port;
  if (slot.open && !NeedsNewSocket(slot.binding, binding)) {
    slot.binding = std::move(binding);
    return;
  }
  release(place);
  slot.transport = std::make_shared<Closed>(slot.transport->properties());  // Frees the port.
  slot.open = false;
  if (Result<Slot> reopened = OpenSlot(std::move(binding)); reopened.ok())
    slot = *std::move(reopened);
}

// An unlikely address never takes a place that a likely one had, or may soon need.
void InterfaceSet::Place(const Binding& binding, absl::FunctionRef<void(size_t)> release,
                         Time now) {
  const auto find = [&](absl::FunctionRef<bool(const Slot&)> suits) {
    return std::ranges::find_if(
        slots_, [&](const Slot& one) { return one.binding.has_address() && suits(one); });
  };
  const bool full = slots_.size() >= (binding.likely ? Address::kMaxLocators : kPlacesForAnyone);
  auto vacant = find([&](const Slot& one) {
    return !one.usable && one.binding.name == binding.name &&
           one.binding.realm() == binding.realm();
  });
  if (vacant == slots_.end())
    vacant = find([](const Slot& one) { return !one.usable && !one.binding.likely; });
  if (vacant == slots_.end() && full && binding.likely)
    vacant = find([](const Slot& one) { return !one.usable || !one.binding.likely; });
  if (vacant == slots_.end() && full) return;
  Result<Slot> slot = OpenSlot(binding);
  if (!slot.ok()) return;
  if (vacant == slots_.end()) return slots_.push_back(*std::move(slot));
  release(static_cast<size_t>(vacant - slots_.begin()));
  if (!vacant->usable) Retire(std::move(*vacant), now);
  *vacant = *std::move(slot);
}

// Its address may return while the process is paused. If the port were closed then, the kernel
// would tell peers that the process had ended.
void InterfaceSet::Retire(Slot slot, Time now) {
  // What is left unread would keep its descriptor readable.
  while (!slot.transport->Receive(now).empty()) continue;
  if (retired_.size() == kMaxRetired) retired_.erase(retired_.begin());
  retired_.push_back(std::move(slot));
}

}  // namespace holdfast
