#ifndef HOLDFAST_MESSAGING_MESSAGE_INFO_H_
#define HOLDFAST_MESSAGING_MESSAGE_INFO_H_

#include <optional>

#include "holdfast/message.h"
#include "wire/frames.h"

namespace holdfast {

// What the program is told of a message that is exchanged with `peer`.
inline MessageInfo InfoOf(PeerId peer, const wire::MessageHeader& header) {
  return {peer, header.context, header.tag,
          header.has_immediate ? std::optional(header.immediate) : std::nullopt, header.size};
}

}  // namespace holdfast

#endif  // HOLDFAST_MESSAGING_MESSAGE_INFO_H_
