// Errors as values. holdfast throws nothing of its own; only std::bad_alloc can pass through it.

#ifndef HOLDFAST_STATUS_H_
#define HOLDFAST_STATUS_H_

#include <cstdint>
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

// A value, or the Status that says why there is none. Dereference it only when ok().
template <typename T>
class [[nodiscard]] Result {
 public:
  Result(T value) : value_(std::move(value)) {}          // NOLINT(google-explicit-constructor)
  Result(Status status) : status_(std::move(status)) {}  // NOLINT(google-explicit-constructor)

  bool ok() const { return value_.has_value(); }
  const Status& status() const { return status_; }

  T& operator*() & { return *value_; }
  const T& operator*() const& { return *value_; }
  T operator*() && { return *std::move(value_); }
  T* operator->() { return &*value_; }
  const T* operator->() const { return &*value_; }

 private:
  Status status_;
  std::optional<T> value_;
};

}  // namespace holdfast

#endif  // HOLDFAST_STATUS_H_
