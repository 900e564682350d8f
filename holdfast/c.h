// The API for C, Fortran and foreign-function users. holdfast/endpoint.h has the finer points of
// each call.
//
// A call that returns int returns HOLDFAST_OK or another code, and holdfast_error() then says why.
// Any thread may make any call. No exception leaves one, and no struct here will ever change
// its layout. No two names differ only in letter case, so Fortran can mirror them.

#ifndef HOLDFAST_C_H_
#define HOLDFAST_C_H_

#include <stddef.h>
#include <stdint.h>

#include "holdfast/version.h"

#ifdef __cplusplus
extern "C" {
#endif

// NOLINTBEGIN(modernize-use-using)

// As holdfast/status.h describes them.
enum holdfast_code {
  HOLDFAST_OK = 0,
  HOLDFAST_INVALID_ARGUMENT = 1,
  HOLDFAST_TRY_AGAIN = 2,
  HOLDFAST_TIMED_OUT = 3,
  HOLDFAST_CANCELLED = 4,
  HOLDFAST_TRUNCATED = 5,
  HOLDFAST_DENIED = 6,
  HOLDFAST_PEER_CLOSED = 7,
  HOLDFAST_PEER_ABSENT = 8,
  HOLDFAST_PEER_LOST = 9,
  HOLDFAST_CLOSED = 10,
  HOLDFAST_SYSTEM = 11,
  HOLDFAST_NO_MEMORY = 100,  // The endpoint is then good only for holdfast_close().
  HOLDFAST_TOO_LATE = 101,   // From holdfast_cancel().
};

// The cause of this thread's last failure. It is valid until its next one.
const char* holdfast_error(void);
// Of the library that is loaded.
const char* holdfast_library_version(void);

// Endpoints

typedef struct holdfast_options holdfast_options;
// It has a background thread and a completion queue of its own.
typedef struct holdfast_endpoint holdfast_endpoint;

// They begin as the FI_HOLDFAST_* variables say.
int holdfast_options_new(holdfast_options** options);
// `name` is that of a variable, in lower case and without the prefix, such as "faults"; or "bind"
// with HOST:PORT; or "peer_events" or "admit_anyone" with "yes" or "no"; or "operations" with a
// number, the limit past which a post gives HOLDFAST_TRY_AGAIN.
int holdfast_options_set(holdfast_options* options, const char* name, const char* value);
void holdfast_options_free(holdfast_options* options);

// Null options stand for new ones.
int holdfast_open(const holdfast_options* options, holdfast_endpoint** endpoint);
// Delivers what is buffered, and reports what was lost. It frees the endpoint whatever it returns,
// so no other call on it may be under way. Null is allowed. exit() delivers too, without this call.
int holdfast_close(holdfast_endpoint* endpoint);

// Peers

enum { HOLDFAST_ADDRESS_SIZE = 64, HOLDFAST_ANY_PEER = 0 };

// Writes HOLDFAST_ADDRESS_SIZE bytes, which another endpoint can add.
int holdfast_address(holdfast_endpoint* endpoint, void* address);
int holdfast_add_peer(holdfast_endpoint* endpoint, const void* address, uint64_t* peer);
int holdfast_add_peer_at(holdfast_endpoint* endpoint, const char* host_and_port, uint64_t* peer);
int holdfast_remove_peer(holdfast_endpoint* endpoint, uint64_t peer);
// Checks on the peer from now on, even while nothing waits on it.
int holdfast_watch(holdfast_endpoint* endpoint, uint64_t peer);

// Messages

// What the completion of a send promises.
enum holdfast_level {
  HOLDFAST_BUFFERED = 0,      // The buffer can be reused.
  HOLDFAST_ACKNOWLEDGED = 1,  // The peer's endpoint has the message.
  HOLDFAST_MATCHED = 2,       // A receive has matched it too.
};

// Where a message goes, or which ones a receive selects. A receive may give null for all zeros.
typedef struct holdfast_envelope {
  uint64_t peer;  // A receive may give HOLDFAST_ANY_PEER.
  uint64_t tag;
  uint64_t ignore;  // Of a receive: the bits of the tag that need not match.
  uint32_t context;
  int32_t level;         // Of a send: a holdfast_level.
  uint64_t reserved[2];  // Zeros, or the call is refused.
} holdfast_envelope;

enum holdfast_kind {
  HOLDFAST_KIND_SEND = 0,
  HOLDFAST_KIND_RECEIVE = 1,
  HOLDFAST_KIND_CLAIM = 2,
  HOLDFAST_KIND_PUT = 3,
  HOLDFAST_KIND_GET = 4,
  HOLDFAST_KIND_REMOTE_WRITE = 7,  // A C++ peer's put with immediate data.
  HOLDFAST_KIND_PEER_ARRIVED = 9,  // These two come with "peer_events".
  HOLDFAST_KIND_PEER_LEFT = 10,
};

typedef struct holdfast_completion {
  void* user_data;
  uint64_t peer;
  uint64_t tag;
  uint64_t size;       // As sent, even if it was truncated.
  uint64_t received;   // Bytes stored.
  uint64_t claim;      // Set by holdfast_claim().
  uint64_t immediate;  // From a C++ peer, if `has_immediate`.
  uint64_t key;        // Of a remote write: the region,
  uint64_t offset;     // and the place in it.
  uint32_t context;
  int32_t kind;              // A holdfast_kind.
  int32_t code;              // A holdfast_code.
  int32_t may_have_arrived;  // Of a send or a put that failed: 0 if it certainly had no effect.
  int32_t has_immediate;
  uint32_t abandoned;  // Of a peer that left: buffered sends that may not have arrived.
  uint64_t reserved[4];
} holdfast_completion;

// These block. The `done` of holdfast_receive() may be null.
int holdfast_send(holdfast_endpoint* endpoint, const holdfast_envelope* to, const void* message,
                  size_t size);
int holdfast_receive(holdfast_endpoint* endpoint, const holdfast_envelope* from, void* buffer,
                     size_t size, holdfast_completion* done);
// For a message of unknown size: the first sets it aside and describes it, and the second takes it.
int holdfast_claim(holdfast_endpoint* endpoint, const holdfast_envelope* from,
                   holdfast_completion* done);
int holdfast_receive_claimed(holdfast_endpoint* endpoint, uint64_t claim, void* buffer,
                             size_t size);

// If one of these succeeds, holdfast has the buffer until holdfast_wait() gives the one completion
// with this `user_data`. `operation` may be null.
int holdfast_post_send(holdfast_endpoint* endpoint, const holdfast_envelope* to,
                       const void* message, size_t size, void* user_data, uint64_t* operation);
int holdfast_post_receive(holdfast_endpoint* endpoint, const holdfast_envelope* from, void* buffer,
                          size_t size, void* user_data, uint64_t* operation);
// It succeeds if the operation now completes as cancelled. If it has begun or ended, the result is
// HOLDFAST_TOO_LATE.
int holdfast_cancel(holdfast_endpoint* endpoint, uint64_t operation);

// Takes the next completion, or returns HOLDFAST_TIMED_OUT. A negative timeout is for ever. If the
// operation failed, this still succeeds: `done->code` and holdfast_error() tell of it.
int holdfast_wait(holdfast_endpoint* endpoint, int64_t timeout_us, holdfast_completion* done);
// For poll or epoll: it is readable while there is a completion. Do not read or close it.
int holdfast_descriptor(holdfast_endpoint* endpoint, int* descriptor);

// One-sided operations

enum holdfast_rights { HOLDFAST_READABLE = 1, HOLDFAST_WRITABLE = 2 };

// Peers that are given the key may use the memory until it is deregistered, or the endpoint closes.
int holdfast_register(holdfast_endpoint* endpoint, void* memory, size_t size, int rights,
                      uint64_t* key);
int holdfast_deregister(holdfast_endpoint* endpoint, uint64_t key);

// A place in a peer's memory.
typedef struct holdfast_remote {
  uint64_t peer;
  uint64_t key;
  uint64_t offset;
} holdfast_remote;

int holdfast_put(holdfast_endpoint* endpoint, const holdfast_remote* to, const void* data,
                 size_t size);
int holdfast_get(holdfast_endpoint* endpoint, const holdfast_remote* from, void* buffer,
                 size_t size);
int holdfast_post_put(holdfast_endpoint* endpoint, const holdfast_remote* to, const void* data,
                      size_t size, void* user_data, uint64_t* operation);
int holdfast_post_get(holdfast_endpoint* endpoint, const holdfast_remote* from, void* buffer,
                      size_t size, void* user_data, uint64_t* operation);
int holdfast_fence(holdfast_endpoint* endpoint, uint64_t peer);
int holdfast_flush(holdfast_endpoint* endpoint, uint64_t peer);

enum holdfast_op {
  HOLDFAST_SUM = 0,
  HOLDFAST_PRODUCT = 1,
  HOLDFAST_MIN = 2,
  HOLDFAST_MAX = 3,
  HOLDFAST_LOGICAL_AND = 4,
  HOLDFAST_LOGICAL_OR = 5,
  HOLDFAST_LOGICAL_XOR = 6,
  HOLDFAST_BIT_AND = 7,
  HOLDFAST_BIT_OR = 8,
  HOLDFAST_BIT_XOR = 9,
  HOLDFAST_READ = 10,
  HOLDFAST_WRITE = 11,
  HOLDFAST_COMPARE_AND_SWAP = 12,
  HOLDFAST_SWAP_IF_UNEQUAL = 13,
  HOLDFAST_SWAP_IF_AT_MOST = 14,
  HOLDFAST_SWAP_IF_LESS = 15,
  HOLDFAST_SWAP_IF_AT_LEAST = 16,
  HOLDFAST_SWAP_IF_GREATER = 17,
  HOLDFAST_MASKED_SWAP = 18,
  HOLDFAST_DIFFERENCE = 19,
};

enum holdfast_type {
  HOLDFAST_INT8 = 0,
  HOLDFAST_UINT8 = 1,
  HOLDFAST_INT16 = 2,
  HOLDFAST_UINT16 = 3,
  HOLDFAST_INT32 = 4,
  HOLDFAST_UINT32 = 5,
  HOLDFAST_INT64 = 6,
  HOLDFAST_UINT64 = 7,
  HOLDFAST_FLOAT = 8,
  HOLDFAST_DOUBLE = 9,
  HOLDFAST_FLOAT_COMPLEX = 10,
  HOLDFAST_DOUBLE_COMPLEX = 11,
  HOLDFAST_LONG_DOUBLE = 12,
  HOLDFAST_LONG_DOUBLE_COMPLEX = 13,
  HOLDFAST_INT128 = 14,
  HOLDFAST_UINT128 = 15,
};

// An atomic on each element of `size` bytes. Each array has that size, or is null: `operands` for
// HOLDFAST_READ, `comparands` but for the swaps, and `results` if the old values
// are not wanted.
int holdfast_apply(holdfast_endpoint* endpoint, const holdfast_remote* at, int op, int type,
                   const void* operands, const void* comparands, void* results, size_t size);

// NOLINTEND(modernize-use-using)

#ifdef __cplusplus
}
#endif

#endif  // HOLDFAST_C_H_
