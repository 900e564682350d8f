#ifndef HOLDFAST_TRANSPORTS_INTERFACE_SET_H_
#define HOLDFAST_TRANSPORTS_INTERFACE_SET_H_

#include <memory>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "holdfast/options.h"
#include "reliability/local_port.h"
#include "reliability/own_interfaces.h"
#include "transports/bindings.h"

namespace holdfast {

// Where an endpoint's interfaces come from: the system, or a simulation.
class InterfaceSource {
 public:
  virtual ~InterfaceSource() = default;

  virtual Result<std::vector<InterfaceAddress>> Addresses() = 0;
  virtual Result<std::shared_ptr<Transport>> Open(const Binding& binding) = 0;
  // As in OwnInterface.
  virtual bool forgetful() const = 0;
  // Whether the addresses may have changed since the last call.
  virtual bool TakeNews() = 0;
  // Readable when there is news. It may be negative.
  virtual int descriptor() const = 0;
};

// One endpoint's transports, kept in step with its host.
//
// Each keeps its place for good, since peers name rails by places. When an address goes, its
// transport stays open in case it returns, until a new address of that interface takes the place.
// All listen on one port where they can, so an address that returns is as it was published.
class InterfaceSet {
 public:
  // `local` may be null.
  static Result<std::shared_ptr<InterfaceSet>> Open(const EndpointOptions& options,
                                                    std::unique_ptr<InterfaceSource> source,
                                                    std::shared_ptr<LocalPort> local);
  // With transports that never change. The last may be null, and is then left out.
  static std::shared_ptr<InterfaceSet> Of(
      const std::vector<std::shared_ptr<Transport>>& transports);

  size_t size() const { return slots_.size(); }
  const std::shared_ptr<Transport>& transport(size_t place) const {
    return slots_[place].transport;
  }
  const std::vector<OwnInterface>& described() const { return described_; }
  bool follows_host() const { return !fixed_; }
  int descriptor() const { return fixed_ ? -1 : source_->descriptor(); }

  // What it found when it opened: for `holdfast info`; and the names in the options' list that this
  // host lacks.
  const BindingPlan& first_plan() const { return first_plan_; }
  const std::vector<std::string>& unknown_names() const { return unknown_names_; }

  // Call Follow() by this time.
  Time next_look() const { return next_look_; }
  // The same, for one who is about to sleep on the descriptor.
  Time Deadline();
  // Before it closes a transport it calls `release` with its place, and all other holders must then
  // let go of it. A change of interfaces may bring one of descriptors with it.
  enum class Change { kNone, kDescriptors, kInterfaces };
  Change Follow(Time now, absl::FunctionRef<void(size_t place)> release);

 private:
  struct Slot {
    std::shared_ptr<Transport> transport;
    Binding binding;  // With no address, if it is not one of the source's.
    bool usable = true;
    bool open = true;
  };

  Result<Slot> OpenSlot(Binding binding);
  // True if anything has changed.
  bool Survey(Time now, absl::FunctionRef<void(size_t)> release);
  void Review(size_t place, const BindingPlan& plan, absl::FunctionRef<void(size_t)> release);
  void Place(const Binding& binding, absl::FunctionRef<void(size_t)> release, Time now);
  void Retire(Slot slot, Time now);
  void Describe();

  EndpointOptions options_;
  std::unique_ptr<InterfaceSource> source_;
  bool fixed_ = true;
  bool forgetful_ = false;
  bool shared_ = false;
  uint16_t port_ = 0;
  std::vector<Slot> slots_;
  std::vector<Slot> retired_;  // Open and unused, for addresses that others have replaced.
  std::vector<OwnInterface> described_;
  BindingPlan first_plan_;
  std::vector<std::string> unknown_names_;

  Time next_look_ = kNever;
  Time next_survey_;
  bool stale_ = false;
  bool new_descriptors_ = false;
};

}  // namespace holdfast

#endif  // HOLDFAST_TRANSPORTS_INTERFACE_SET_H_
