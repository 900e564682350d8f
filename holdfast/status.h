// Errors as values. The only exception that leaves holdfast is std::bad_alloc. After one, later
// calls on that domain may throw it again; closing and destroying are safe, and never throw.

#ifndef HOLDFAST_STATUS_H_
#define HOLDFAST_STATUS_H_

#if __cplusplus < 202002L
#error "holdfast needs C++20: compile with -std=c++20, or use holdfast/c.h"
#endif

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <optional>
#include <string>
#include <utility>

namespace holdfast {

enum class StatusCode : uint8_t {
  kOk,
  kInvalidArgument,
  kTryAgain,    // A limit was reached and the call had no effect. Read completions, then retry.
  kTimedOut,    // The caller's own timeout passed.
  kCancelled,   // Cancelled here, or given up by the program at the other end.
  kTruncated,   // The buffer is full, and the rest of the message was discarded.
  kDenied,      // A one-sided operation's target does not allow it: by its key, range or rights.
  kPeerClosed,  // The peer closed its endpoint in an orderly way.
  kPeerAbsent,  // Nothing listened at its address on first contact: it has closed or died.
  kPeerLost,    // The peer died, restarted, refused us, fell silent or was removed.
  kClosed,      // This endpoint is closed, or was inherited through fork().
  kSystem,      // The operating system or libfabric refused.
};

// Success, or a code and a sentence that names the cause. Copying one allocates nothing.
class [[nodiscard]] Status {
 public:
  Status() = default;
  Status(StatusCode code, std::string message)
      : code_(code), message_(std::make_shared<const std::string>(std::move(message))) {}

  bool ok() const { return code_ == StatusCode::kOk; }
  StatusCode code() const { return code_; }
  std::string message() const { return message_ ? *message_ : std::string(); }

 private:
  StatusCode code_ = StatusCode::kOk;
  std::shared_ptr<const std::string> message_;
};

// A value, or the Status that says why there is none. Dereferencing it then prints the cause, and
// aborts.
template <typename T>
class [[nodiscard]] Result {
 public:
  Result(T value) : value_(std::move(value)) {}          // NOLINT(google-explicit-constructor)
  Result(Status status) : status_(std::move(status)) {}  // NOLINT(google-explicit-constructor)

  bool ok() const { return value_.has_value(); }
  const Status& status() const { return status_; }

  T& operator*() & { return *operator->(); }
  const T& operator*() const& { return *operator->(); }
  T operator*() && { return std::move(*operator->()); }
  T* operator->() { return ok() ? &*value_ : Abort(); }
  const T* operator->() const { return ok() ? &*value_ : Abort(); }

 private:
  [[noreturn, gnu::cold, gnu::noinline]] T* Abort() const {
    std::fprintf(stderr, "holdfast: the value of a failed call was used: %s\n",
                 status_.message().c_str());
    std::abort();
  }

  Status status_;
  std::optional<T> value_;
};

}  // namespace holdfast

#endif  // HOLDFAST_STATUS_H_
