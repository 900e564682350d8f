#ifndef HOLDFAST_CONNECTION_PER_PEER_H_
#define HOLDFAST_CONNECTION_PER_PEER_H_

#include <memory>
#include <vector>

#include "connection/connection_table.h"

namespace holdfast {

// What one class keeps for each peer, where no other class can reach it. A peer's is made on first
// use, and must be erased by the time that its connection is destroyed.
template <typename State>
class PerPeer {
 public:
  State& operator[](const Connection& connection) {
    if (State* state = Find(connection)) return *state;
    if (SlotOf(connection) >= states_.size()) states_.resize(SlotOf(connection) + 1);
    return *(states_[SlotOf(connection)] = std::make_unique<State>());
  }

  // Null if there is none.
  State* Find(const Connection& connection) const {
    return SlotOf(connection) < states_.size() ? states_[SlotOf(connection)].get() : nullptr;
  }

  void Erase(const Connection& connection) {
    if (SlotOf(connection) < states_.size()) states_[SlotOf(connection)].reset();
  }

 private:
  std::vector<std::unique_ptr<State>> states_;
};

}  // namespace holdfast

#endif  // HOLDFAST_CONNECTION_PER_PEER_H_
