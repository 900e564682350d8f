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
    State* state = Find(connection);
    return state != nullptr ? *state : Make(SlotOf(connection));
  }

  // Null if there is none.
  State* Find(const Connection& connection) const {
    return SlotOf(connection) < states_.size() ? states_[SlotOf(connection)].get() : nullptr;
  }

  void Erase(const Connection& connection) {
    if (SlotOf(connection) < states_.size()) states_[SlotOf(connection)].reset();
  }

 private:
  [[gnu::noinline]] State& Make(size_t slot) {
    if (slot >= states_.size()) states_.resize(slot + 1);
    return *(states_[slot] = std::make_unique<State>());
  }

  std::vector<std::unique_ptr<State>> states_;
};

}  // namespace holdfast

#endif  // HOLDFAST_CONNECTION_PER_PEER_H_
