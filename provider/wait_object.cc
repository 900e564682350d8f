#include "provider/wait_object.h"

#include <rdma/fi_errno.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <cerrno>
#include <utility>

namespace holdfast::provider {

WaitObject::~WaitObject() {
  for (const int descriptor : {epoll_, event_}) {
    if (descriptor >= 0) close(descriptor);
  }
}

int WaitObject::Open(fi_wait_obj kind) {
  kind_ = kind;
  if (kind == FI_WAIT_NONE || kind == FI_WAIT_UNSPEC || kind == FI_WAIT_YIELD) return 0;
  if (kind != FI_WAIT_FD) return -FI_ENOSYS;
  epoll_ = epoll_create1(EPOLL_CLOEXEC);
  event_ = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
  return epoll_ < 0 || event_ < 0 ? -errno : Include(event_);
}

int WaitObject::Include(int other) const {
  epoll_event readable{.events = EPOLLIN};
  return epoll_ctl(epoll_, EPOLL_CTL_ADD, other, &readable) == 0 ? 0 : -errno;
}

int WaitObject::Control(int command, void* argument) const {
  if (command == FI_GETWAITOBJ) {
    *static_cast<fi_wait_obj*>(argument) = kind_;
    return 0;
  }
  if (command != FI_GETWAIT) return -FI_ENOSYS;
  if (kind_ != FI_WAIT_FD) return -FI_ENODATA;
  *static_cast<int*>(argument) = epoll_;
  return 0;
}

void WaitObject::Raise() {
  if (event_ >= 0 && !std::exchange(raised_, true)) eventfd_write(event_, 1);
}

void WaitObject::Lower() {
  eventfd_t ignored = 0;
  if (std::exchange(raised_, false)) eventfd_read(event_, &ignored);
}

}  // namespace holdfast::provider
