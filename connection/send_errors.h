#ifndef HOLDFAST_CONNECTION_SEND_ERRORS_H_
#define HOLDFAST_CONNECTION_SEND_ERRORS_H_

#include <span>
#include <string>
#include <vector>

#include "holdfast/address.h"
#include "reliability/own_interfaces.h"
#include "reliability/route.h"

namespace holdfast {

// What has come back from the ways to one peer since it was last heard. These are hints: a firewall
// can give any of them.
class SendErrors {
 public:
  // In place of an errno: an endpoint answered, and is not the peer.
  static constexpr int kAnotherEndpoint = -1;

  void Add(const Route& to, int error);
  void Clear() { latest_.clear(); }

  // " (last error: …)", or nothing.
  std::string DescribeLast() const;
  // Which ways are being tried, what came back from each, and the likely cure.
  std::string Explain(std::span<const OwnInterface> interfaces, const Address& peer,
                      bool ever_answered) const;

 private:
  struct Entry {
    Route to;
    int error;
  };

  int ErrorAt(const Route& to) const;

  std::vector<Entry> latest_;  // Of each way, the newest last.
};

}  // namespace holdfast

#endif  // HOLDFAST_CONNECTION_SEND_ERRORS_H_
