// Two endpoints in one process exchange a greeting, over a loopback that loses half its datagrams.
//   c++ -std=c++20 hello.cc $(pkg-config --cflags --libs holdfast)

#include <iostream>
#include <string>

#include "holdfast/domain.h"

namespace {

bool Failed(const holdfast::Status& status) {
  if (!status.ok()) std::cerr << "hello: " << status.message() << "\n";
  return !status.ok();
}

}  // namespace

int main() {
  holdfast::Result<holdfast::Domain> domain = holdfast::Domain::Open();
  if (Failed(domain.status())) return 1;
  const holdfast::EndpointOptions options{.bind = "127.0.0.1:0", .faults = "loss=50%"};
  holdfast::Result<holdfast::Endpoint> sender = domain->OpenEndpoint(options);
  holdfast::Result<holdfast::Endpoint> receiver = domain->OpenEndpoint(options);
  if (Failed(sender.status()) || Failed(receiver.status())) return 1;

  const holdfast::Result<holdfast::PeerId> peer = sender->AddPeer(receiver->address());
  const std::string greeting = "Hello through the noise";
  if (Failed(peer.status()) || Failed(sender->Send(*peer, greeting, {.tag = 7}).status)) return 1;

  // The receiver never added the sender, and does not know how long the message is.
  const holdfast::Completion claimed = receiver->Claim({.tag = 7});
  if (Failed(claimed.status)) return 1;
  std::string text(claimed.message.size, '\0');
  if (Failed(receiver->ReceiveClaimed(text, claimed.message.claim).status)) return 1;

  std::cout << text << "\n";
  return Failed(sender->Close()) || text != greeting ? 1 : 0;
}
