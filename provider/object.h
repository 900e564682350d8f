// What joins C++ objects to libfabric's handles and tables of function pointers.

#ifndef HOLDFAST_PROVIDER_OBJECT_H_
#define HOLDFAST_PROVIDER_OBJECT_H_

#include <rdma/fabric.h>
#include <rdma/fi_errno.h>

#include <atomic>
#include <cstddef>
#include <new>
#include <type_traits>
#include <utility>

#include "process/generation.h"

namespace holdfast::provider {

// Fills a slot of an operation table. libfabric calls most slots without checking for null.
struct NotImplemented {
  template <typename Result, typename... Arguments>
  using Function = Result (*)(Arguments...);

  template <typename Result, typename... Arguments>
  // NOLINTNEXTLINE(google-explicit-constructor)
  constexpr operator Function<Result, Arguments...>() const {
    return [](Arguments...) -> Result { return -FI_ENOSYS; };
  }
};
inline constexpr NotImplemented kNotImplemented;

// The object behind a handle that the program passed in.
template <typename T>
T& ObjectOf(void* handle) {
  return *static_cast<T*>(static_cast<typename T::Fid*>(handle));
}

template <typename T, typename Member>
T* ClassOf(Member T::*);

// libfabric and its callers are C, which no exception may pass through. A counter's read has no
// error to give, and gives 0.
template <typename Call>
auto Guarded(Call call) noexcept -> decltype(call()) {
  try {
    return call();
  } catch (const std::bad_alloc&) {
    return std::is_signed_v<decltype(call())> ? -FI_ENOMEM : 0;
  }
}

// Fills a slot with a function.
template <auto kFunction>
inline constexpr auto kGuarded =
    [](auto... arguments) { return Guarded([&] { return kFunction(arguments...); }); };

// Fills a slot with a method. The slot's first argument is the handle of the method's object.
template <auto kMethod>
inline constexpr auto kCall = [](auto* handle, auto... arguments) {
  auto& object = ObjectOf<std::remove_pointer_t<decltype(ClassOf(kMethod))>>(handle);
  return Guarded([&] { return (object.*kMethod)(arguments...); });
};

// The base of everything that the program opens. `Structure` is libfabric's for it.
//
// The program owns the object, and fi_close() deletes it. That is refused while a Ref to it exists.
template <typename Structure>
class Object : public Structure {
 public:
  using Fid = Structure;

  Object(const Object&) = delete;
  Object& operator=(const Object&) = delete;
  virtual ~Object() = default;

 protected:
  Object(size_t fid_class, void* context) : Fid{} {
    static fi_ops table{.size = sizeof table,
                        .close = kCall<&Object::Close>,
                        .bind = kCall<&Object::Bind>,
                        .control = kCall<&Object::Control>,
                        .ops_open = kNotImplemented,
                        .tostr = kNotImplemented,
                        .ops_set = kNotImplemented};
    this->fid = {fid_class, context, &table};
  }

  virtual int Bind(fid_t /*other*/, uint64_t /*flags*/) { return -FI_ENOSYS; }
  virtual int Control(int /*command*/, void* /*argument*/) { return -FI_ENOSYS; }
  // Returns the result of fi_close(). The object is deleted whatever that is, unless memory runs
  // out.
  virtual int Finish() { return 0; }

 private:
  template <typename>
  friend class Ref;

  int Close() {
    // In a child of fork(), its threads are gone and its lock may be held.
    if (generation_ != ProcessGeneration()) return 0;
    if (references_ > 0) return -FI_EBUSY;
    const int result = Finish();
    delete this;
    return result;
  }

  const uint64_t generation_ = ProcessGeneration();
  std::atomic<int> references_ = 0;
};

// Keeps an object from being closed. It may be null.
template <typename T>
class Ref {
 public:
  Ref() = default;
  explicit Ref(T& object) : object_(&object) { ++object.references_; }
  Ref(Ref&& other) noexcept : object_(std::exchange(other.object_, nullptr)) {}
  Ref& operator=(Ref other) noexcept {
    std::swap(object_, other.object_);
    return *this;
  }
  ~Ref() {
    if (object_ != nullptr) --object_->references_;
  }

  explicit operator bool() const { return object_ != nullptr; }
  T* operator->() const { return object_; }
  T& operator*() const { return *object_; }

 private:
  T* object_ = nullptr;
};

}  // namespace holdfast::provider

#endif  // HOLDFAST_PROVIDER_OBJECT_H_
