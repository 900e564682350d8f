#include "order/sources.h"

#include <algorithm>
#include <chrono>

namespace holdfast::order {

Sources::Sources(const Endpoint& endpoint, const std::vector<Choice>& choices)
    : endpoint_(endpoint) {
  for (size_t place = 0; place < choices.size(); ++place) {
    const Choice& choice = choices[place];
    if (choice.kind == Choice::Kind::kLate)
      late_.try_emplace({choice.source, choice.number}, Late{place, choice.patience});
  }
}

int32_t Sources::RankOf(PeerId peer) {
  if (const auto known = ranks_.find(peer); known != ranks_.end()) return known->second;
  const Result<Address> address = endpoint_.PeerAddress(peer);
  if (!address.ok() || !address->rank) return kUnmatched;
  peers_.push_back(peer);
  return ranks_[peer] = static_cast<int32_t>(*address->rank);
}

const std::vector<PeerId>& Sources::Peers(Time now) {
  if (now < next_survey_) return peers_;
  next_survey_ = now + std::chrono::milliseconds(1);
  for (const LinkStatistics& link : endpoint_.links()) RankOf(link.peer);
  return peers_;
}

bool Sources::Holds(int32_t source, Time now, absl::FunctionRef<void(const Overtaking&)> begun) {
  const auto found = late_.find({source, Next(source).number});
  if (found == late_.end()) return false;
  Late& late = found->second;
  if (!late.ends) {
    late.ends = now + late.lasts;
    begun({late.choice, Next(source)});
  }
  if (now < *late.ends) return true;
  late_.erase(found);
  return false;
}

std::vector<Overtaking> Sources::Held() const {
  std::vector<Overtaking> held;
  for (const auto& [message, late] : late_) {
    if (late.ends) held.push_back({late.choice, {message.first, message.second}});
  }
  return held;
}

}  // namespace holdfast::order
