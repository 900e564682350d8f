// The provider's RMA and atomics. Each test waits for its event.

#include <rdma/fi_atomic.h>
#include <rdma/fi_rma.h>

#include <atomic>

#include "tests/provider/side.h"

namespace holdfast {
namespace {

constexpr uint64_t kKey = 0x8000'0000'0000'0005;

// `a` has `b` as address 0, and may use its memory.
class Rma : public testing::Test {
 protected:
  Rma() {
    a_.Insert(b_);
    Succeeds(Register(kKey, &region_));
  }
  ~Rma() override { EXPECT_EQ(fi_close(&region_->fid), 0); }

  int Register(uint64_t key, fid_mr** out) {
    return fi_mr_reg(b_.domain, memory_.data(), sizeof memory_, FI_REMOTE_READ | FI_REMOTE_WRITE, 0,
                     key, 0, out, nullptr);
  }

  std::array<int64_t, 4> memory_{10, 20, 30, 40};
  Side a_;
  Side b_{0, FI_CQ_FORMAT_TAGGED, FI_RMA | FI_ATOMIC | FI_RMA_EVENT};
  fid_mr* region_ = nullptr;
};

TEST_F(Rma, WritesAndReadsCompleteWithTheirFlags) {
  int64_t word = 7;
  Succeeds(fi_writedata(a_.ep, &word, 8, nullptr, 99, 0, 8, fi_mr_key(region_), Token(1)));
  EXPECT_EQ(a_.Next().flags, FI_RMA | FI_WRITE);
  const fi_cq_err_entry arrived = b_.Next();
  EXPECT_EQ(std::tuple(arrived.flags, arrived.data, arrived.len, memory_[1]),
            std::tuple(FI_RMA | FI_REMOTE_WRITE | FI_REMOTE_CQ_DATA, 99, 8, 7));
  int64_t other = 0;
  const std::array<iovec, 2> parts{{{&other, 8}, {&word, 8}}};
  Succeeds(fi_readv(a_.ep, parts.data(), nullptr, 2, 0, 8, kKey, Token(2)));
  EXPECT_EQ(a_.Next().flags, FI_RMA | FI_READ);
  EXPECT_EQ(std::pair(other, word), std::pair(7L, 30L));
}

TEST_F(Rma, InjectsAreCountedOnceAppliedAndHaveNoEntry) {
  fi_cntr_attr attributes{.wait_obj = FI_WAIT_UNSPEC};
  fid_cntr* writes = nullptr;
  fid_mr* counted = nullptr;
  Succeeds(fi_cntr_open(b_.domain, &attributes, &writes, nullptr));
  EXPECT_EQ(Register(kKey, &counted), -FI_ENOKEY);
  Succeeds(Register(0, &counted));
  Succeeds(fi_mr_bind(counted, &writes->fid, FI_REMOTE_WRITE));
  int64_t word = 5;
  Succeeds(fi_inject_write(a_.ep, &word, 8, 0, 0, 0));
  Succeeds(fi_inject_atomic(a_.ep, &word, 1, 0, 8, 0, FI_INT64, FI_SUM));
  word = 0;
  Succeeds(fi_cntr_wait(a_.counter, 2, -1));
  Succeeds(fi_cntr_wait(writes, 2, -1));
  EXPECT_EQ(std::tuple(memory_[0], memory_[1], a_.Quiet()), std::tuple(5, 25, true));
  EXPECT_EQ(fi_close(&writes->fid), -FI_EBUSY);
  Succeeds(fi_close(&counted->fid));
  Succeeds(fi_close(&writes->fid));
}

TEST_F(Rma, AtomicsFetchAndCompare) {
  const std::array<int64_t, 2> values{15, 15};
  const std::array<int64_t, 2> expected{15, 0};
  std::array<int64_t, 2> old{};
  Succeeds(fi_fetch_atomic(a_.ep, values.data(), 2, nullptr, old.data(), nullptr, 0, 0, kKey,
                           FI_INT64, FI_MAX, Token(1)));
  EXPECT_EQ(a_.Next().flags, FI_ATOMIC | FI_READ);
  EXPECT_EQ(old, (std::array<int64_t, 2>{10, 20}));
  Succeeds(fi_compare_atomic(a_.ep, old.data(), 2, nullptr, expected.data(), nullptr, old.data(),
                             nullptr, 0, 0, kKey, FI_INT64, FI_CSWAP, Token(2)));
  EXPECT_EQ(a_.Next().op_context, Token(2));
  EXPECT_EQ(old, (std::array<int64_t, 2>{15, 20}));
  Succeeds(fi_fetch_atomic(a_.ep, nullptr, 2, nullptr, old.data(), nullptr, 0, 0, kKey, FI_INT64,
                           FI_ATOMIC_READ, Token(3)));
  EXPECT_EQ(a_.Next().err, 0);
  EXPECT_EQ(old, (std::array<int64_t, 2>{10, 20}));

  size_t count = 0;
  Succeeds(fi_atomicvalid(a_.ep, FI_DOUBLE, FI_SUM, &count));
  EXPECT_EQ(count, 512);
  EXPECT_EQ(fi_atomicvalid(a_.ep, FI_DOUBLE, FI_BOR, &count), -FI_EOPNOTSUPP);
  EXPECT_EQ(fi_atomicvalid(a_.ep, FI_INT64, FI_CSWAP, &count), -FI_EOPNOTSUPP);
  EXPECT_EQ(fi_fetch_atomicvalid(a_.ep, FI_DOUBLE_COMPLEX, FI_MIN, &count), -FI_EOPNOTSUPP);
  Succeeds(fi_fetch_atomicvalid(a_.ep, FI_LONG_DOUBLE_COMPLEX, FI_SUM, &count));
  EXPECT_EQ(count, 4096 / (2 * sizeof(long double)));
}

// OpenSHMEM's locks are built on it.
TEST_F(Rma, AMaskedSwapWritesOnlyTheBitsOfItsMask) {
  const int64_t bits = 0x0f0f;
  const int64_t mask = 0xff00;
  int64_t old = 0;
  Succeeds(fi_compare_atomic(a_.ep, &bits, 1, nullptr, &mask, nullptr, &old, nullptr, 0, 0, kKey,
                             FI_INT64, FI_MSWAP, Token(1)));
  EXPECT_EQ(a_.Next().err, 0);
  EXPECT_EQ(std::pair(old, std::atomic_ref(memory_[0]).load()), std::pair(10L, 0x0f0aL));
}

TEST_F(Rma, AnAtomicCanCarryData) {
  int64_t word = 5;
  const fi_ioc operand{&word, 1};
  const fi_rma_ioc at{0, 1, kKey};
  const fi_msg_atomic message{&operand, nullptr, 1, 0, &at, 1, FI_INT64, FI_SUM, Token(1), 77};
  Succeeds(fi_atomicmsg(a_.ep, &message, FI_REMOTE_CQ_DATA));
  EXPECT_EQ(b_.Next().data, 77);
  EXPECT_EQ(memory_[0], 15);
}

TEST_F(Rma, AFencedWriteWaitsForAnEarlierSend) {
  Buffer long_message(100'000);
  int64_t word = 7;
  Succeeds(a_.Send(0, 1, long_message));
  const iovec part{&word, 8};
  const fi_rma_iov at{0, 8, kKey};
  const fi_msg_rma fenced{&part, nullptr, 1, 0, &at, 1, Token(2)};
  Succeeds(fi_writemsg(a_.ep, &fenced, FI_FENCE));
  EXPECT_EQ(fi_cntr_wait(a_.counter, 1, 50), -FI_ETIMEDOUT) << "the send has no receive yet";
  Buffer got(long_message.size());
  Succeeds(b_.Receive(0, 3, &got));
  EXPECT_EQ(b_.Next().op_context, Token(3));
  EXPECT_EQ(a_.Next().op_context, Token(1));
  EXPECT_EQ(a_.Next().op_context, Token(2));
}

TEST_F(Rma, AFencedWriteDoesNotWaitForTheReceiveOfASendThatHasCompleted) {
  // The first nearly fill what the receiver holds unmatched. The rest are copied, and most of them
  // are held back.
  const Buffer message(60'000);
  constexpr uint64_t kHeld = 1000;
  constexpr uint64_t kSends = 1200;
  for (uint64_t send = 0; send < kHeld; ++send) Succeeds(a_.Send(FI_DELIVERY_COMPLETE, 1, message));
  Succeeds(fi_cntr_wait(a_.counter, kHeld, -1));
  for (uint64_t send = kHeld; send < kSends; ++send) Succeeds(a_.Send(0, 1, message));
  Succeeds(fi_cntr_wait(a_.counter, kSends, -1));
  int64_t word = 7;
  const iovec part{&word, 8};
  const fi_rma_iov at{0, 8, kKey};
  const fi_msg_rma fenced{&part, nullptr, 1, 0, &at, 1, Token(2)};
  Succeeds(fi_writemsg(a_.ep, &fenced, FI_FENCE));
  Succeeds(fi_cntr_wait(a_.counter, kSends + 1, -1));
  for (uint64_t send = 0; send < kSends; ++send) Succeeds(b_.Receive(0, 3));
}

TEST(BasicRegistration, UsesAddressesAndTheProvidersKeys) {
  const Info info = Offer([](fi_info& hints) { hints.domain_attr->mr_mode = FI_MR_BASIC; });
  ASSERT_TRUE(info);
  EXPECT_EQ(info->domain_attr->mr_mode, FI_MR_BASIC);
  Side a(info);
  const Side b(info);
  a.Insert(b);
  std::array<int64_t, 2> words{};
  std::array<fid_mr*, 2> regions{};
  for (size_t i = 0; i < 2; ++i)
    Succeeds(fi_mr_reg(b.domain, &words[i], 8, FI_REMOTE_WRITE, 0, 0, 0, &regions[i], nullptr));
  const int64_t word = 7;
  for (const auto& [address, error] : {std::pair(reinterpret_cast<uintptr_t>(&words[1]), 0),
                                       {reinterpret_cast<uintptr_t>(words.data()), FI_EACCES},
                                       {0, FI_EACCES}}) {
    Succeeds(fi_write(a.ep, &word, 8, nullptr, 0, address, fi_mr_key(regions[1]), Token(1)));
    EXPECT_EQ(a.Next().err, error);
  }
  for (fid_mr* region : regions) Succeeds(fi_close(&region->fid));
  EXPECT_EQ(words, (std::array<int64_t, 2>{0, 7}));
}

// As Sandia OpenSHMEM does.
TEST_F(Rma, ACounterCanBeBoundOnceTheEndpointIsEnabled) {
  fi_cntr_attr attributes{.wait_obj = FI_WAIT_UNSPEC};
  fid_cntr* writes = nullptr;
  Succeeds(fi_cntr_open(b_.domain, &attributes, &writes, nullptr));
  Succeeds(fi_ep_bind(b_.ep, &writes->fid, FI_REMOTE_WRITE));
  const int64_t word = 7;
  Succeeds(fi_inject_write(a_.ep, &word, 8, 0, 0, kKey));
  Succeeds(fi_cntr_wait(writes, 1, -1));
  Succeeds(b_.CloseEndpoint());
  Succeeds(fi_close(&writes->fid));
}

TEST_F(Rma, ADeniedOneIsAnErrorEntryWithItsReason) {
  const int64_t word = 7;
  Succeeds(fi_write(a_.ep, &word, 8, nullptr, 0, 25, kKey, Token(1)));
  const fi_cq_err_entry entry = a_.Next();
  EXPECT_EQ(std::pair(entry.err, entry.op_context), std::pair(FI_EACCES, Token(1)));
  EXPECT_NE(std::string(fi_cq_strerror(a_.cq, entry.prov_errno, entry.err_data, nullptr, 0))
                .find("bounds"),
            std::string::npos);
  EXPECT_EQ(std::pair(fi_cntr_read(a_.counter), fi_cntr_readerr(a_.counter)), std::pair(0UL, 1UL));
}

}  // namespace
}  // namespace holdfast
