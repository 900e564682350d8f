// Endpoints of the provider as libfabric loads it, over loopback.

#ifndef HOLDFAST_TESTS_PROVIDER_SIDE_H_
#define HOLDFAST_TESTS_PROVIDER_SIDE_H_

#include <rdma/fi_cm.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_tagged.h>

#include <array>
#include <cstdlib>
#include <functional>
#include <memory>

#include "tests/support/support.h"

namespace holdfast {

using Info = std::unique_ptr<fi_info, decltype(&fi_freeinfo)>;

inline Info Offer(const std::function<void(fi_info&)>& ask = [](fi_info&) {}) {
  const Info hints(fi_allocinfo(), fi_freeinfo);
  ask(*hints);
  fi_info* info = nullptr;
  fi_getinfo(FI_VERSION(1, 17), nullptr, nullptr, 0, hints.get(), &info);
  return {info, fi_freeinfo};
}

inline void Succeeds(ssize_t result) { Check(result == 0, fi_strerror(static_cast<int>(-result))); }

inline void* Token(uintptr_t number) { return reinterpret_cast<void*>(number); }

class ScopedVariable {
 public:
  ScopedVariable(const char* name, const char* value) : name_(name) { setenv(name, value, 1); }
  ~ScopedVariable() { unsetenv(name_); }

 private:
  const char* name_;
};

// An enabled endpoint in a domain of its own, with one queue and one counter for both directions.
struct Side {
  explicit Side(uint64_t bind_flags = 0, fi_cq_format format = FI_CQ_FORMAT_TAGGED,
                uint64_t capabilities = 0, fi_threading threading = FI_THREAD_SAFE)
      : Side(Offer([&](fi_info& hints) {
               hints.caps = capabilities;
               hints.domain_attr->threading = threading;
             }),
             bind_flags, format) {}
  explicit Side(const Info& info, uint64_t bind_flags = 0,
                fi_cq_format format = FI_CQ_FORMAT_TAGGED) {
    fi_av_attr av_attributes{};
    fi_cq_attr cq_attributes{.size = 2, .format = format, .wait_obj = FI_WAIT_FD};
    fi_cntr_attr counter_attributes{.wait_obj = FI_WAIT_UNSPEC};
    Succeeds(fi_fabric(info->fabric_attr, &fabric, nullptr));
    Succeeds(fi_domain(fabric, info.get(), &domain, nullptr));
    Succeeds(fi_av_open(domain, &av_attributes, &av, nullptr));
    Succeeds(fi_cq_open(domain, &cq_attributes, &cq, nullptr));
    Succeeds(fi_cntr_open(domain, &counter_attributes, &counter, nullptr));
    Succeeds(fi_endpoint(domain, info.get(), &ep, nullptr));
    Succeeds(fi_ep_bind(ep, &av->fid, 0));
    Succeeds(fi_ep_bind(ep, &cq->fid, FI_SEND | FI_RECV | bind_flags));
    Succeeds(fi_ep_bind(ep, &counter->fid, FI_SEND | FI_RECV | FI_READ | FI_WRITE));
    fi_eq_attr eq_attributes{};
    Succeeds(fi_eq_open(fabric, &eq_attributes, &eq, nullptr));
    Succeeds(fi_ep_bind(ep, &eq->fid, 0));
    Succeeds(fi_enable(ep));
    size_t size = name.size();
    Succeeds(fi_getname(&ep->fid, name.data(), &size));
  }
  ~Side() {
    if (ep != nullptr) CloseEndpoint();
    for (fid_t object : {&eq->fid, &counter->fid, &cq->fid, &av->fid, &domain->fid, &fabric->fid}) {
      EXPECT_EQ(fi_close(object), 0);
    }
  }

  int CloseEndpoint() { return fi_close(&std::exchange(ep, nullptr)->fid); }

  fi_addr_t Insert(const Side& other) const {
    fi_addr_t index = 0;
    EXPECT_EQ(fi_av_insert(av, other.name.data(), 1, &index, 0, nullptr), 1);
    return index;
  }

  // The next entry, whether it is an error or not.
  fi_cq_err_entry Next() {
    fi_cq_err_entry entry{};
    const ssize_t result = fi_cq_sreadfrom(cq, &entry, 1, &source, nullptr, -1);
    EXPECT_EQ(result == -FI_EAVAIL ? fi_cq_readerr(cq, &entry, 0) : result, 1);
    return entry;
  }
  bool Quiet() const { return fi_cq_read(cq, nullptr, 0) == -FI_EAGAIN; }

  ssize_t Receive(uint64_t flags, uintptr_t token, Buffer* buffer = nullptr,
                  fi_addr_t from = FI_ADDR_UNSPEC) const {
    const iovec part = buffer != nullptr ? iovec{buffer->data(), buffer->size()} : iovec{};
    const fi_msg_tagged message{&part, nullptr, 1, from, 0, ~uint64_t{0}, Token(token)};
    return fi_trecvmsg(ep, &message, flags);
  }
  ssize_t Send(uint64_t flags, uintptr_t token, const Buffer& buffer = {}) const {
    const iovec part{const_cast<std::byte*>(buffer.data()), buffer.size()};
    const fi_msg_tagged message{&part, nullptr, 1, 0, token, 0, Token(token)};
    return fi_tsendmsg(ep, &message, flags);
  }

  fid_fabric* fabric = nullptr;
  fid_domain* domain = nullptr;
  fid_av* av = nullptr;
  fid_cq* cq = nullptr;
  fid_cntr* counter = nullptr;
  fid_eq* eq = nullptr;
  fid_ep* ep = nullptr;
  std::array<std::byte, FI_NAME_MAX> name{};
  fi_addr_t source = 0;
};

// `a` has `b` as address 0. `b` does not know `a`.
class Provider : public testing::Test {
 protected:
  Provider() { a_.Insert(b_); }

  Side a_;
  Side b_;
};

}  // namespace holdfast

#endif  // HOLDFAST_TESTS_PROVIDER_SIDE_H_
