#ifndef HOLDFAST_PROVIDER_WAIT_OBJECT_H_
#define HOLDFAST_PROVIDER_WAIT_OBJECT_H_

#include <rdma/fi_eq.h>

namespace holdfast::provider {

// The descriptor that a program waits on, for a queue or a counter opened with FI_WAIT_FD.
// For any other wait object it does nothing.
class WaitObject {
 public:
  WaitObject() = default;
  WaitObject(const WaitObject&) = delete;
  WaitObject& operator=(const WaitObject&) = delete;
  ~WaitObject();

  // Returns 0 or a negative error.
  int Open(fi_wait_obj kind);
  // Makes the descriptor readable whenever `other` is, too.
  int Include(int other) const;

  fi_wait_obj kind() const { return kind_; }
  // Answers FI_GETWAIT and FI_GETWAITOBJ.
  int Control(int command, void* argument) const;

  // The descriptor is readable from Raise() until Lower().
  void Raise();
  void Lower();

 private:
  fi_wait_obj kind_ = FI_WAIT_NONE;
  int epoll_ = -1;
  int event_ = -1;
  bool raised_ = false;
};

}  // namespace holdfast::provider

#endif  // HOLDFAST_PROVIDER_WAIT_OBJECT_H_
