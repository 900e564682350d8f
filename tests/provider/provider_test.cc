// The provider as libfabric loads it, over loopback. Each test waits for its event.

#include <poll.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_tagged.h>

#include <array>
#include <atomic>
#include <cstdlib>
#include <functional>
#include <future>
#include <memory>
#include <thread>

#include "holdfast/limits.h"
#include "tests/provider/side.h"

namespace holdfast {
namespace {

TEST(GetInfo, EchoesWhatItCanAndRefusesTheRest) {
  const Info info = Offer([](fi_info& hints) {
    hints.caps = FI_TAGGED;
    hints.mode = FI_CONTEXT;
    hints.domain_attr->threading = FI_THREAD_DOMAIN;
    hints.tx_attr->op_flags = FI_COMPLETION;
  });
  ASSERT_TRUE(info);
  EXPECT_EQ(info->caps & (FI_TAGGED | FI_MSG | FI_DIRECTED_RECV), FI_TAGGED);
  EXPECT_EQ(
      std::tuple(info->next, info->mode, info->domain_attr->threading, info->tx_attr->op_flags),
      std::tuple(nullptr, 0, FI_THREAD_DOMAIN, FI_COMPLETION));

  EXPECT_FALSE(Offer([](fi_info& hints) { hints.caps = FI_MSG | FI_HMEM; }));
  EXPECT_FALSE(Offer([](fi_info& hints) { hints.ep_attr->type = FI_EP_DGRAM; }));
  EXPECT_FALSE(Offer([](fi_info& hints) { hints.addr_format = FI_SOCKADDR_IB; }));
  EXPECT_FALSE(Offer([](fi_info& hints) { hints.rx_attr->comp_order = FI_ORDER_STRICT; }));
  EXPECT_FALSE(Offer([](fi_info& hints) { hints.domain_attr->cq_data_size = 9; }));
}

TEST(GetInfo, NamesABadOrUnknownVariable) {
  for (const auto& [name, value] : {std::pair("FI_HOLDFAST_FAULTS", "loss=5"),
                                    {"FI_HOLDFAST_PEER_TIMEOUT", "30"},
                                    {"FI_HOLDFAST_TRANSPORT", "tcp"},
                                    {"FI_HOLDFAST_SEED", "-1"},
                                    {"FI_HOLDFAST_SUMMARY", "maybe"},
                                    {"FI_HOLDFAST_FAULT", "loss=5%"}}) {
    const ScopedVariable variable(name, value);
    testing::internal::CaptureStderr();
    EXPECT_FALSE(Offer());
    EXPECT_NE(testing::internal::GetCapturedStderr().find(name + std::string(": ")),
              std::string::npos)
        << name;
  }
}

TEST_F(Provider, AStrangersMessageMatchesADirectedReceiveOnceItIsInserted) {
  Buffer got(8);
  Succeeds(fi_tinjectdata(a_.ep, "first", 5, 77, 0, 1));
  Succeeds(fi_tinject(a_.ep, "second", 6, 0, 2));
  Succeeds(b_.Receive(0, 1, &got));
  fi_cq_err_entry entry = b_.Next();
  EXPECT_EQ(
      std::tuple(entry.op_context, entry.flags, entry.len, entry.data, entry.tag, b_.source),
      std::tuple(Token(1), FI_RECV | FI_TAGGED | FI_REMOTE_CQ_DATA, 5, 77, 1, FI_ADDR_NOTAVAIL));

  b_.Insert(b_);
  const fi_addr_t sender = b_.Insert(a_);
  Succeeds(b_.Receive(0, 2, &got, sender));
  entry = b_.Next();
  EXPECT_EQ(std::tuple(entry.flags, entry.len, entry.data, b_.source),
            std::tuple(FI_RECV | FI_TAGGED, 6, 0, sender));
  EXPECT_TRUE(a_.Quiet());
  EXPECT_EQ(fi_cntr_read(a_.counter), 2U);
}

TEST_F(Provider, EachLevelCompletesNoSoonerThanItPromises) {
  Succeeds(a_.Send(FI_MATCH_COMPLETE, 1));
  Succeeds(a_.Send(FI_TRANSMIT_COMPLETE, 2));
  EXPECT_EQ(a_.Next().op_context, Token(2));
  EXPECT_TRUE(a_.Quiet());
  Succeeds(b_.Receive(0, 3));
  EXPECT_EQ(a_.Next().op_context, Token(1));
}

TEST(Order, AnUntaggedSendDoesNotOvertakeATaggedOneThatWasLost) {
  const ScopedVariable faults("FI_HOLDFAST_FAULTS", "drop kind=message packet=1");
  Side a;
  Side b;
  a.Insert(b);
  Succeeds(fi_tinject(a.ep, "A", 1, 0, 5));
  a.Quiet();  // So that each has a datagram of its own.
  Succeeds(fi_inject(a.ep, "B", 1, 0));
  char got = 0;
  Succeeds(fi_recv(b.ep, &got, 1, nullptr, FI_ADDR_UNSPEC, Token(1)));
  EXPECT_EQ(b.Next().op_context, Token(1));
  Succeeds(b.Receive(FI_PEEK, 2));
  const fi_cq_err_entry peeked = b.Next();
  EXPECT_EQ(std::pair(peeked.err, peeked.tag), std::pair(0, 5UL));
}

TEST(Completions, AnInjectIsCountedAtTheLevelOfTheEndpointsFlags) {
  const Side a(Offer([](fi_info& hints) { hints.tx_attr->op_flags = FI_MATCH_COMPLETE; }));
  Side b;
  a.Insert(b);
  Succeeds(fi_tinject(a.ep, "", 0, 0, 5));
  EXPECT_EQ(fi_cntr_wait(a.counter, 1, 50), -FI_ETIMEDOUT);
  Succeeds(b.Receive(0, 1));
  Succeeds(fi_cntr_wait(a.counter, 1, -1));
  EXPECT_TRUE(a.Quiet());
}

TEST_F(Provider, AnAddressOfWireVersion1IsRefusedByName) {
  std::array<std::byte, FI_NAME_MAX> old{std::byte{1}};
  testing::internal::CaptureStderr();
  EXPECT_EQ(fi_av_insert(a_.av, old.data(), 1, nullptr, 0, nullptr), 0);
  EXPECT_NE(testing::internal::GetCapturedStderr().find("wire version 1"), std::string::npos);
}

TEST_F(Provider, TruncationIsAnErrorForTheReceiverAlone) {
  const Buffer sent = Pattern(100'000);
  Buffer got(1000);
  Succeeds(b_.Receive(0, 1, &got));
  Succeeds(a_.Send(0, 7, sent));
  const fi_cq_err_entry entry = b_.Next();
  EXPECT_EQ(std::tuple(entry.err, entry.len, entry.olen, entry.tag),
            std::tuple(FI_ETRUNC, 1000, 99'000, 7));
  EXPECT_STREQ(fi_cq_strerror(b_.cq, entry.prov_errno, entry.err_data, nullptr, 0),
               "a message of 100000 bytes met a buffer of 1000");
  EXPECT_EQ(got, Pattern(1000));
  EXPECT_EQ(a_.Next().err, 0);
  EXPECT_EQ(fi_cntr_readerr(b_.counter), 1U);
}

TEST_F(Provider, PeeksClaimsAndDiscards) {
  Succeeds(b_.Receive(FI_PEEK, 1));
  EXPECT_EQ(b_.Next().err, FI_ENOMSG);
  const Buffer sent = Pattern(100'000);
  for (uintptr_t tag = 1; tag <= 3; ++tag) Succeeds(a_.Send(0, tag, sent));
  Succeeds(a_.Send(FI_TRANSMIT_COMPLETE, 4));
  EXPECT_EQ(a_.Next().op_context, Token(4));

  Buffer got(sent.size());
  for (const auto& [flags, token, tag] : {std::tuple<uint64_t, int, int>{FI_PEEK, 9, 1},
                                          {FI_PEEK | FI_CLAIM, 1, 1},
                                          {FI_PEEK | FI_DISCARD, 9, 2},
                                          {FI_PEEK | FI_CLAIM, 3, 3},
                                          {FI_CLAIM | FI_DISCARD, 3, 3},
                                          {FI_CLAIM, 1, 1}}) {
    Succeeds(b_.Receive(flags, token, &got));
    const fi_cq_err_entry entry = b_.Next();
    EXPECT_EQ(std::tuple(entry.err, entry.op_context, entry.tag, entry.len),
              std::tuple(0, Token(token), tag, sent.size()));
    EXPECT_EQ(got == sent, flags == FI_CLAIM);
  }
  EXPECT_EQ(b_.Receive(FI_CLAIM, 1), -FI_EINVAL);
  for (int sends = 0; sends < 3; ++sends) EXPECT_EQ(a_.Next().err, 0);
}

TEST_F(Provider, CancelsByContextAndTheQueueGrows) {
  constexpr uintptr_t kReceives = 1000;
  for (uintptr_t token = 1; token <= kReceives; ++token) Succeeds(b_.Receive(0, token));
  for (uintptr_t token = kReceives + 1; token > 0; --token)
    Succeeds(fi_cancel(&b_.ep->fid, Token(token)));
  for (uintptr_t token = kReceives; token > 0; --token) {
    const fi_cq_err_entry entry = b_.Next();
    ASSERT_EQ(std::tuple(entry.err, entry.op_context), std::tuple(FI_ECANCELED, Token(token)));
  }
  EXPECT_TRUE(b_.Quiet());
}

TEST_F(Provider, AMultiReceiveBufferIsReleasedBelowItsMinimum) {
  const size_t minimum = 4;
  Succeeds(
      fi_setopt(&b_.ep->fid, FI_OPT_ENDPOINT, FI_OPT_MIN_MULTI_RECV, &minimum, sizeof minimum));
  std::string buffer(9, '.');
  const iovec part{buffer.data(), buffer.size()};
  const fi_msg many{&part, nullptr, 1, FI_ADDR_UNSPEC};
  Succeeds(fi_recvmsg(b_.ep, &many, FI_MULTI_RECV));
  Succeeds(fi_tinject(a_.ep, "tagged", 6, 0, 0));
  for (const char* word : {"one", "two", "six"}) Succeeds(fi_inject(a_.ep, word, 3, 0));
  EXPECT_EQ(b_.Next().flags, FI_RECV | FI_MSG);
  const fi_cq_err_entry last = b_.Next();
  EXPECT_EQ(std::tuple(last.flags, last.buf),
            std::tuple(FI_RECV | FI_MSG | FI_MULTI_RECV, &buffer[3]));
  EXPECT_EQ(buffer, "onetwo...");
}

TEST_F(Provider, AReceiveFromAPeerThatHasClosedWaitsToBeCancelled) {
  Succeeds(a_.Receive(0, 1, nullptr, 0));
  Succeeds(a_.Send(FI_TRANSMIT_COMPLETE, 2));
  a_.Next();
  EXPECT_EQ(b_.CloseEndpoint(), 0);
  EXPECT_EQ(a_.Send(0, 3), -FI_ECONNRESET);
  Succeeds(a_.Receive(FI_PEEK, 4, nullptr, 0));
  EXPECT_EQ(a_.Next().err, FI_ENOMSG);
  EXPECT_TRUE(a_.Quiet());
  Succeeds(fi_cancel(&a_.ep->fid, Token(1)));
  EXPECT_EQ(a_.Next().err, FI_ECANCELED);
}

TEST_F(Provider, ClosingDropsReceivesAndDeliversEverySendHoweverLateItIsReceived) {
  const Buffer sent = Pattern(100'000);
  Succeeds(fi_tinject(a_.ep, "last", 4, 0, 1));
  Succeeds(a_.Send(0, 2, sent));
  Succeeds(a_.Receive(0, 3));
  EXPECT_EQ(fi_close(&a_.cq->fid), -FI_EBUSY);
  auto closed = std::async(std::launch::async, [&] { return a_.CloseEndpoint(); });
  EXPECT_EQ(closed.wait_for(2500ms), std::future_status::timeout);

  Buffer got(sent.size());
  for (const size_t size : {size_t{4}, sent.size()}) {
    Succeeds(b_.Receive(0, 1, &got));
    EXPECT_EQ(b_.Next().len, size);
  }
  EXPECT_TRUE(got == sent);
  EXPECT_EQ(closed.get(), 0);
  EXPECT_TRUE(a_.Quiet());
}

TEST_F(Provider, TwoThatCloseWithUnreceivedSendsToEachOtherBothEnd) {
  const Buffer never_matched(100'000);
  b_.Insert(a_);
  Succeeds(a_.Send(0, 1, never_matched));
  Succeeds(b_.Send(0, 1, never_matched));
  Succeeds(a_.Send(FI_TRANSMIT_COMPLETE, 2));
  EXPECT_EQ(a_.Next().op_context, Token(2));
  testing::internal::CaptureStderr();
  auto closed = std::async(std::launch::async, [&] { return a_.CloseEndpoint(); });
  EXPECT_EQ(b_.CloseEndpoint(), 0);
  EXPECT_EQ(closed.get(), 0);
  EXPECT_NE(testing::internal::GetCapturedStderr().find("gave up 1 message"), std::string::npos);
}

TEST_F(Provider, ALoopOfPeeksStarvesNoOtherCompletion) {
  Succeeds(a_.Send(FI_TRANSMIT_COMPLETE, 1));
  for (fi_cq_err_entry entry{}; entry.op_context != Token(1);) {
    Succeeds(a_.Receive(FI_PEEK, 2));
    if (fi_cq_read(a_.cq, &entry, 1) == -FI_EAVAIL) fi_cq_readerr(a_.cq, &entry, 0);
  }
  EXPECT_EQ(fi_cntr_read(a_.counter), 1U);
}

TEST_F(Provider, APeekOrADiscardDoesNotLookAtItsBuffers) {
  for (uintptr_t tag = 1; tag <= 2; ++tag) {
    Succeeds(a_.Send(FI_TRANSMIT_COMPLETE, tag));
    a_.Next();
  }
  const fi_msg_tagged message{nullptr, nullptr, 99, FI_ADDR_UNSPEC, 0, ~uint64_t{0}, Token(9)};
  for (const auto& [flags, tag] : {std::pair<uint64_t, uint64_t>{FI_PEEK | FI_DISCARD, 1},
                                   {FI_PEEK | FI_CLAIM, 2},
                                   {FI_CLAIM | FI_DISCARD, 2}}) {
    ASSERT_EQ(fi_trecvmsg(b_.ep, &message, flags), 0);
    EXPECT_EQ(b_.Next().tag, tag);
  }
}

TEST(ThreadDomain, ControlCallsAreSafeBesideAnotherThreadsMessages) {
  Side side(0, FI_CQ_FORMAT_TAGGED, 0, FI_THREAD_DOMAIN);
  const Side other;
  side.Insert(side);
  std::atomic<int> rounds = 0;
  const std::jthread control([&](const std::stop_token& stop) {
    for (int word = 0; !stop.stop_requested(); ++rounds) {
      fid_mr* region = nullptr;
      Succeeds(
          fi_mr_reg(side.domain, &word, sizeof word, FI_REMOTE_READ, 0, 1, 0, &region, nullptr));
      fi_addr_t index = side.Insert(other);
      Succeeds(fi_av_remove(side.av, &index, 1, 0));
      Succeeds(fi_close(&region->fid));
    }
  });
  for (uintptr_t token = 1; token < 2000 || rounds < 200; ++token) {
    Succeeds(side.Receive(0, token));
    Succeeds(side.Send(0, token));
    for (int completions = 0; completions < 2; ++completions) {
      fi_cq_tagged_entry entry{};
      while (fi_cq_read(side.cq, &entry, 1) == -FI_EAGAIN) {
      }
      ASSERT_EQ(entry.op_context, Token(token));
    }
  }
}

TEST_F(Provider, ThreadsWaitTogetherAndASignalOrADescriptorWakesThem) {
  auto counted = std::async([&] { return fi_cntr_wait(b_.counter, 1, -1); });
  auto read = std::async([&] { return fi_cq_sread(b_.cq, nullptr, 0, nullptr, -1); });
  Succeeds(fi_cq_signal(b_.cq));
  EXPECT_EQ(read.get(), -FI_EAGAIN);

  pollfd readable{.events = POLLIN};
  fid_t queue = &b_.cq->fid;
  Succeeds(fi_control(queue, FI_GETWAIT, &readable.fd));
  Succeeds(b_.Receive(0, 1));
  Succeeds(fi_trywait(b_.fabric, &queue, 1));
  EXPECT_EQ(poll(&readable, 1, 0), 0);
  Succeeds(a_.Send(0, 1));
  EXPECT_EQ(counted.get(), 0);
  EXPECT_EQ(poll(&readable, 1, -1), 1);
  EXPECT_EQ(fi_trywait(b_.fabric, &queue, 1), -FI_EAGAIN);
  EXPECT_EQ(fi_cntr_wait(b_.counter, 2, 0), -FI_ETIMEDOUT);
}

TEST_F(Provider, APollSetTellsOfAQueueUntilItIsReadAndOfACounterOnce) {
  fi_poll_attr attributes{};
  fid_poll* set = nullptr;
  Succeeds(fi_poll_open(b_.domain, &attributes, &set));
  b_.cq->fid.context = Token(1);
  b_.counter->fid.context = Token(2);
  Succeeds(fi_poll_add(set, &b_.cq->fid, 0));
  Succeeds(fi_poll_add(set, &b_.counter->fid, 0));
  EXPECT_EQ(fi_poll_add(set, &b_.cq->fid, 0), -FI_EALREADY);
  EXPECT_EQ(fi_poll_add(set, &a_.cq->fid, 0), -FI_EINVAL);
  std::array<void*, 3> ready{};
  EXPECT_EQ(fi_poll(set, ready.data(), 3), 0);

  Succeeds(b_.Receive(0, 1));
  Succeeds(a_.Send(0, 1));
  while (fi_poll(set, &ready[0], 1) == 0) std::this_thread::yield();
  EXPECT_EQ(fi_poll(set, &ready[1], 1), 1);
  EXPECT_EQ(fi_poll(set, &ready[2], 1), 1);
  EXPECT_EQ(ready, (std::array{Token(1), Token(2), Token(1)}));
  b_.Next();
  EXPECT_EQ(fi_poll(set, ready.data(), 3), 0);

  Succeeds(fi_poll_del(set, &b_.counter->fid, 0));
  EXPECT_EQ(fi_poll_del(set, &b_.counter->fid, 0), -FI_ENOENT);
  Succeeds(fi_close(&set->fid));
}

TEST_F(Provider, RefusesWhatItCannotDo) {
  std::array<std::byte, FI_NAME_MAX> junk{};
  fi_addr_t index = 0;
  size_t size = 0;
  EXPECT_EQ(fi_av_insert(a_.av, junk.data(), 1, &index, 0, nullptr), 0);
  EXPECT_EQ(index, FI_ADDR_NOTAVAIL);
  EXPECT_EQ(fi_getname(&a_.ep->fid, nullptr, &size), -FI_ETOOSMALL);
  EXPECT_EQ(size, junk.size());
  EXPECT_EQ(b_.Send(0, 1), -FI_EINVAL);
  EXPECT_EQ(b_.Receive(0, 1, nullptr, 0), -FI_EINVAL);
  EXPECT_EQ(a_.Send(FI_TRIGGER, 1), -FI_EINVAL);
  EXPECT_EQ(fi_listen(reinterpret_cast<fid_pep*>(a_.ep)), -FI_ENOSYS);
}

TEST(Completions, AreSelectiveAndHaveTheSizeOfTheirFormat) {
  for (const auto& [format, words] : {std::pair(FI_CQ_FORMAT_CONTEXT, 1),
                                      {FI_CQ_FORMAT_MSG, 3},
                                      {FI_CQ_FORMAT_DATA, 5},
                                      {FI_CQ_FORMAT_TAGGED, 6}}) {
    Side side(FI_SELECTIVE_COMPLETION, format);
    side.Insert(side);
    for (uintptr_t token = 1; token <= 3; ++token) {
      Succeeds(side.Send(FI_INJECT_COMPLETE | (token > 1 ? FI_COMPLETION : 0), token));
    }
    std::array<uintptr_t, 18> entries{};
    ASSERT_EQ(fi_cq_read(side.cq, entries.data(), 3), 2);
    EXPECT_EQ(std::tuple(entries[0], entries[words]), std::tuple(2, 3));
    EXPECT_EQ(fi_cntr_read(side.counter), 3U);
  }
}

TEST(LostPeer, FailsWhatWaitsOnItAndThenCanBeInsertedAgain) {
  const Side b;
  const ScopedVariable faults("FI_HOLDFAST_FAULTS", "loss=100%");
  const ScopedVariable timeout("FI_HOLDFAST_PEER_TIMEOUT", "500ms");
  Side a;
  fi_addr_t index = a.Insert(b);
  Succeeds(a.Send(FI_TRANSMIT_COMPLETE, 1));
  Succeeds(a.Receive(0, 2, nullptr, index));
  Succeeds(fi_inject(a.ep, "", 0, index));
  for (uintptr_t token = 1; token <= 2; ++token) {
    const fi_cq_err_entry entry = a.Next();
    EXPECT_EQ(std::tuple(entry.err, entry.op_context), std::tuple(FI_EHOSTUNREACH, Token(token)));
  }
  EXPECT_EQ(fi_cq_sread(a.cq, nullptr, 0, nullptr, -1), -FI_EHOSTUNREACH) << "for the inject";
  EXPECT_EQ(a.Receive(FI_PEEK, 3, nullptr, index), -FI_EHOSTUNREACH);

  Succeeds(fi_av_remove(a.av, &index, 1, 0));
  EXPECT_EQ(a.Insert(b), 0U);
  EXPECT_EQ(a.Send(0, 4), 0);
  EXPECT_EQ(a.CloseEndpoint(), -FI_EHOSTUNREACH);
}

TEST(LostPeer, ASendThatNamesNoLevelCompletesAtOnceAndItsLossFailsALaterRead) {
  const Side b;
  const ScopedVariable faults("FI_HOLDFAST_FAULTS", "loss=100%");
  const ScopedVariable timeout("FI_HOLDFAST_PEER_TIMEOUT", "100ms");
  Side a;
  a.Insert(b);
  Succeeds(a.Send(0, 1, Pattern(kMaxShortMessage)));
  const fi_cq_err_entry entry = a.Next();
  EXPECT_EQ(std::tuple(entry.err, entry.op_context), std::tuple(0, Token(1)));
  EXPECT_EQ(fi_cq_sread(a.cq, nullptr, 0, nullptr, -1), -FI_EHOSTUNREACH);
}

TEST(SendLimit, PastItASendIsStillTakenAndWaitsForItsPeer) {
  const Side b;
  const ScopedVariable faults("FI_HOLDFAST_FAULTS", "loss=100%");
  const ScopedVariable timeout("FI_HOLDFAST_PEER_TIMEOUT", "2s");
  Side a;
  a.Insert(b);
  const Buffer message(kMaxShortMessage);
  const size_t count = 2 * Limits().send_bytes / message.size();
  for (size_t i = 1; i <= count; ++i) ASSERT_EQ(a.Send(0, i, message), 0);
  size_t completed = 0;
  for (size_t i = 0; i < count; ++i) completed += a.Next().err == 0 ? 1 : 0;
  EXPECT_GT(completed, count / 4);
  EXPECT_LE(completed, count / 2);
}

TEST(LostPeer, ASendWithNoContextFailsTheReadAndRecoveryNeedsNoRead) {
  const Side b;
  const ScopedVariable faults("FI_HOLDFAST_FAULTS", "loss=100%");
  const ScopedVariable timeout("FI_HOLDFAST_PEER_TIMEOUT", "100ms");
  Side a(FI_SELECTIVE_COMPLETION);
  fi_addr_t index = a.Insert(b);
  Succeeds(a.Send(FI_TRANSMIT_COMPLETE, 0));
  Succeeds(fi_av_remove(a.av, &index, 1, 0));
  EXPECT_EQ(fi_cq_sread(a.cq, nullptr, 0, nullptr, -1), -FI_EHOSTUNREACH);
  a.Insert(b);
  EXPECT_EQ(a.Send(0, 1), 0);
}

TEST_F(Provider, AnAddressInsertedTwiceIsStillASourceWhenOneIsRemoved) {
  const fi_addr_t first = b_.Insert(a_);
  fi_addr_t second = b_.Insert(a_);
  Succeeds(fi_av_remove(b_.av, &second, 1, 0));
  Succeeds(a_.Send(0, 1));
  Succeeds(b_.Receive(0, 1));
  b_.Next();
  EXPECT_EQ(b_.source, first);
}

TEST_F(Provider, ClosingLetsALongSendThatIsMatchedFinish) {
  const Buffer sent = Pattern(5'000'000);
  Buffer got(sent.size());
  Succeeds(b_.Receive(0, 1, &got));
  Succeeds(a_.Send(0, 1, sent));
  EXPECT_EQ(a_.CloseEndpoint(), 0);
  EXPECT_EQ(b_.Next().err, 0);
  EXPECT_TRUE(got == sent);
}

}  // namespace
}  // namespace holdfast
