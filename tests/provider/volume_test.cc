// More operations than holdfast's own default limit. Each test waits for its event.

#include <rdma/fi_rma.h>

#include "tests/provider/side.h"

namespace holdfast {
namespace {

constexpr uintptr_t kMany = (1 << 20) + 50'000;

TEST_F(Provider, AnyNumberOfReceivesCanBePosted) {
  for (uintptr_t token = 1; token <= kMany; ++token) ASSERT_EQ(b_.Receive(0, token), 0);
  Succeeds(a_.Send(0, 1));
  EXPECT_EQ(b_.Next().op_context, Token(1));
}

TEST(AutomaticProgress, NeedsNoReadAtTheInitiatorOrAtTheTarget) {
  const Side a;
  const Side b(0, FI_CQ_FORMAT_TAGGED, FI_RMA | FI_RMA_EVENT);
  a.Insert(b);
  uintptr_t word = 0;
  fid_mr* region = nullptr;
  Succeeds(fi_mr_reg(b.domain, &word, sizeof word, FI_REMOTE_WRITE, 0, 7, 0, &region, nullptr));
  for (uintptr_t done = 0; done < kMany;) {
    const ssize_t result = fi_inject_write(a.ep, &done, sizeof done, 0, 0, 7);
    ASSERT_TRUE(result == 0 || result == -FI_EAGAIN);
    done += result == 0 ? 1 : 0;
  }
  EXPECT_EQ(fi_cntr_wait(a.counter, kMany, -1), 0);
  Succeeds(fi_close(&region->fid));
}

TEST(AutomaticProgress, WritesWithDataWaitWhileAMillionAreUnread) {
  const Side a;
  Side b;
  a.Insert(b);
  uintptr_t word = 0;
  fid_mr* region = nullptr;
  Succeeds(fi_mr_reg(b.domain, &word, sizeof word, FI_REMOTE_WRITE, 0, 7, 0, &region, nullptr));
  for (uintptr_t done = 0; done < kMany;) {
    done += fi_inject_writedata(a.ep, &done, sizeof done, done, 0, 0, 7) == 0 ? 1 : 0;
    if (done % 64 == 0) fi_cntr_read(b.counter);  // It makes progress, and reads no entry.
  }
  EXPECT_EQ(fi_cntr_wait(a.counter, kMany, 500), -FI_ETIMEDOUT);
  for (uintptr_t read = 0; read < kMany; ++read) ASSERT_EQ(b.Next().err, 0);
  EXPECT_EQ(fi_cntr_wait(a.counter, kMany, -1), 0);
  Succeeds(fi_close(&region->fid));
}

}  // namespace
}  // namespace holdfast
