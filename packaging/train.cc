// The traffic that the compiler takes its profile from: libfabric's calls as MPI libraries make
// them, between two endpoints of this process. The environment says how those reach each other.

#include <rdma/fabric.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_tagged.h>

#include <array>
#include <cstddef>
#include <cstdio>
#include <cstdlib>
#include <vector>

namespace {

constexpr size_t kLargest = size_t{1} << 20;
constexpr size_t kWindow = 64;
constexpr int kIdlePolls = 4;
constexpr uint64_t kIgnoredBits = uint64_t{3} << 60;

void Require(ssize_t result, const char* call) {
  if (result == 0) return;
  std::fprintf(stderr, "train: %s: %s\n", call, fi_strerror(static_cast<int>(-result)));
  std::_Exit(1);
}

class Rank {
 public:
  Rank() {
    fi_info* hints = fi_allocinfo();
    hints->caps = FI_TAGGED | FI_DIRECTED_RECV;
    hints->ep_attr->type = FI_EP_RDM;
    fi_info* info = nullptr;
    Require(fi_getinfo(FI_VERSION(1, 9), nullptr, nullptr, 0, hints, &info), "fi_getinfo");
    Require(fi_fabric(info->fabric_attr, &fabric_, nullptr), "fi_fabric");
    Require(fi_domain(fabric_, info, &domain_, nullptr), "fi_domain");
    fi_av_attr table{};
    Require(fi_av_open(domain_, &table, &addresses_, nullptr), "fi_av_open");
    fi_cq_attr format{.format = FI_CQ_FORMAT_TAGGED};
    Require(fi_cq_open(domain_, &format, &queue_, nullptr), "fi_cq_open");
    Require(fi_endpoint(domain_, info, &endpoint_, nullptr), "fi_endpoint");
    Require(fi_ep_bind(endpoint_, &addresses_->fid, 0), "fi_ep_bind");
    Require(fi_ep_bind(endpoint_, &queue_->fid, FI_SEND | FI_RECV), "fi_ep_bind");
    Require(fi_enable(endpoint_), "fi_enable");
    inject_size_ = info->tx_attr->inject_size;
    fi_freeinfo(info);
    fi_freeinfo(hints);
  }
  Rank(const Rank&) = delete;
  Rank& operator=(const Rank&) = delete;
  ~Rank() {
    for (fid* object :
         {&endpoint_->fid, &queue_->fid, &addresses_->fid, &domain_->fid, &fabric_->fid})
      Require(fi_close(object), "fi_close");
  }

  void Meet(const Rank& other) {
    std::array<std::byte, FI_NAME_MAX> name{};
    size_t size = name.size();
    Require(fi_getname(&other.endpoint_->fid, name.data(), &size), "fi_getname");
    Require(fi_av_insert(addresses_, name.data(), 1, &peer_, 0, nullptr) - 1, "fi_av_insert");
  }

  void Send(size_t size, uint64_t tag, bool blocking) {
    if (blocking && size <= inject_size_)
      return Require(fi_tinjectdata(endpoint_, out_.data(), size, 1, peer_, tag), "fi_tinjectdata");
    Require(fi_tsenddata(endpoint_, out_.data(), size, nullptr, 1, peer_, tag, this),
            "fi_tsenddata");
    ++outstanding_;
  }

  void Receive(size_t size, uint64_t tag) {
    Require(fi_trecv(endpoint_, in_.data(), size, nullptr, peer_, tag, kIgnoredBits, this),
            "fi_trecv");
    ++outstanding_;
  }

  // True if nothing is outstanding.
  bool Poll() {
    std::array<fi_cq_tagged_entry, kWindow> entries;
    ssize_t count = 0;
    while ((count = fi_cq_read(queue_, entries.data(), entries.size())) > 0) outstanding_ -= count;
    Require(count == -FI_EAGAIN ? 0 : count, "fi_cq_read");
    return outstanding_ == 0;
  }

 private:
  fid_fabric* fabric_ = nullptr;
  fid_domain* domain_ = nullptr;
  fid_av* addresses_ = nullptr;
  fid_cq* queue_ = nullptr;
  fid_ep* endpoint_ = nullptr;
  fi_addr_t peer_ = 0;
  size_t inject_size_ = 0;
  ssize_t outstanding_ = 0;
  std::vector<std::byte> out_ = std::vector<std::byte>(kLargest);
  std::vector<std::byte> in_ = std::vector<std::byte>(kLargest);
};

// Sends `count` messages one way. They arrive before their receives if those are `late`.
void Transfer(Rank& from, Rank& to, size_t size, size_t count, bool late) {
  const auto post_receives = [&] {
    for (size_t i = 0; i < count; ++i) to.Receive(size, /*tag=*/size + i % 2);
  };
  if (!late) post_receives();
  for (int i = 0; i < kIdlePolls; ++i) to.Poll();
  for (size_t i = 0; i < count; ++i) from.Send(size, /*tag=*/size + i % 2, count == 1);
  from.Poll();
  to.Poll();
  if (late) post_receives();
  for (bool done = false; !done;) {
    done = to.Poll();
    done = from.Poll() && done;
  }
}

}  // namespace

int main() {
  Rank a;
  Rank b;
  a.Meet(b);
  b.Meet(a);
  for (size_t size = 4; size <= kLargest; size *= 4) {
    const size_t rounds = 4 * kLargest / (size + 2048);
    for (size_t round = 0; round < rounds; ++round) {
      const bool late = round % 4 == 3;
      Transfer(a, b, size, 1, late);
      Transfer(b, a, size, 1, late);
      if (round % 16 == 0) Transfer(a, b, size, kWindow, /*late=*/round % 64 == 48);
    }
  }
}
