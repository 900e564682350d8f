// The provider's collectives, address sets and socket addresses.

#include <arpa/inet.h>
#include <rdma/fi_collective.h>

#include <deque>
#include <numeric>

#include "tests/provider/side.h"

namespace holdfast {
namespace {

using Numbers = std::vector<int64_t>;

// Each side has the others in its vector in another order, and all of them in a group in one order.
class Team {
 public:
  explicit Team(size_t size) {
    for (size_t place = 0; place < size; ++place)
      sides.emplace_back(0, FI_CQ_FORMAT_TAGGED, FI_MSG | FI_COLLECTIVE);
    for (size_t place = 0; place < size; ++place) {
      Side& side = sides[place];
      for (size_t step = 0; step < size; ++step) side.Insert(sides[(place + step) % size]);
      fi_av_set_attr empty{.start_addr = FI_ADDR_NOTAVAIL, .end_addr = FI_ADDR_NOTAVAIL};
      fid_av_set* set = nullptr;
      fi_addr_t all = 0;
      Succeeds(fi_av_set(side.av, &empty, &set, nullptr));
      for (size_t other = 0; other < size; ++other)
        Succeeds(fi_av_set_insert(set, IndexAt(place, other)));
      Succeeds(fi_av_set_addr(set, &all));
      Succeeds(fi_join_collective(side.ep, all, set, 0, &groups.emplace_back(), Token(place + 1)));
      Succeeds(fi_close(&set->fid));
    }
    InTurnUntilAll([&](size_t place) {
      uint32_t kind = 0;
      fi_eq_entry event{};
      EXPECT_TRUE(sides[place].Quiet());
      if (fi_eq_read(sides[place].eq, &kind, nullptr, 0, FI_PEEK) == -FI_EAGAIN) return false;
      EXPECT_EQ(std::exchange(kind, 0), FI_JOIN_COMPLETE);
      EXPECT_EQ(fi_eq_read(sides[place].eq, &kind, &event, sizeof event, 0), sizeof event);
      EXPECT_EQ(std::tuple(kind, event.fid, event.context),
                std::tuple(FI_JOIN_COMPLETE, &groups[place]->fid, Token(place + 1)));
      return true;
    });
  }
  ~Team() {
    for (fid_mc* group : groups) EXPECT_EQ(fi_close(&group->fid), 0);
  }

  fi_addr_t IndexAt(size_t place, size_t of) const {
    return (of + sides.size() - place) % sides.size();
  }

  // Has each member post `count` collectives, and waits for them.
  void Run(const std::function<ssize_t(size_t, fid_ep*, fi_addr_t)>& post, int count = 1) {
    for (size_t place = sides.size(); place-- > 0;)
      Succeeds(post(place, sides[place].ep, fi_mc_addr(groups[place])));
    for (; count > 0; --count) {
      InTurnUntilAll([&](size_t place) {
        fi_cq_tagged_entry entry{};
        const ssize_t read = fi_cq_read(sides[place].cq, &entry, 1);
        if (read == -FI_EAGAIN) return false;
        EXPECT_EQ(std::pair(read, entry.flags), std::pair(ssize_t{1}, uint64_t{FI_COLLECTIVE}));
        return true;
      });
    }
  }

  std::deque<Side> sides;
  std::vector<fid_mc*> groups;

 private:
  void InTurnUntilAll(const std::function<bool(size_t)>& done) const {
    std::vector<size_t> left(sides.size());
    std::iota(left.begin(), left.end(), 0);
    while (!left.empty()) std::erase_if(left, done);
  }
};

class Collective : public testing::TestWithParam<size_t> {
 protected:
  // Over 64 KiB, so that a send waits for its receive.
  static constexpr size_t kCount = 9000;

  static Numbers PartOf(size_t place) {
    Numbers part(kCount);
    std::iota(part.begin(), part.end(), 1000 * place);
    return part;
  }

  Collective() {
    for (size_t place = 0; place < size_; ++place) {
      const Numbers& part = parts_.emplace_back(PartOf(place));
      whole_.insert(whole_.end(), part.begin(), part.end());
      for (size_t i = 0; i < kCount; ++i) sum_[i] += part[i];
    }
  }

  const size_t size_ = GetParam();
  const size_t root_ = size_ / 2;
  Team team_{size_};
  std::vector<Numbers> parts_;
  Numbers whole_;
  Numbers sum_ = Numbers(kCount);
};

TEST_P(Collective, Reduces) {
  std::vector results(size_, Numbers(kCount));
  Numbers at_root(kCount);
  team_.Run(
      [&](size_t place, fid_ep* ep, fi_addr_t group) {
        Succeeds(fi_allreduce(ep, parts_[place].data(), kCount, nullptr, results[place].data(),
                              nullptr, group, FI_INT64, FI_SUM, 0, nullptr));
        Succeeds(fi_barrier(ep, group, nullptr));
        return fi_reduce(ep, parts_[place].data(), kCount, nullptr,
                         place == root_ ? at_root.data() : nullptr, nullptr, group,
                         team_.IndexAt(place, root_), FI_INT64, FI_MAX, 0, nullptr);
      },
      3);
  EXPECT_TRUE(results == std::vector(size_, sum_));
  EXPECT_TRUE(at_root == PartOf(size_ - 1));
}

TEST_P(Collective, MovesParts) {
  std::vector wholes(size_, Numbers(whole_.size()));
  team_.Run([&](size_t place, fid_ep* ep, fi_addr_t group) {
    return fi_allgather(ep, parts_[place].data(), kCount, nullptr, wholes[place].data(), nullptr,
                        group, FI_INT64, 0, nullptr);
  });
  EXPECT_TRUE(wholes == std::vector(size_, whole_));

  std::vector got(size_, Numbers(kCount));
  team_.Run([&](size_t place, fid_ep* ep, fi_addr_t group) {
    return fi_scatter(ep, place == root_ ? whole_.data() : nullptr, kCount, nullptr,
                      got[place].data(), nullptr, group, team_.IndexAt(place, root_), FI_INT64, 0,
                      nullptr);
  });
  EXPECT_TRUE(got == parts_);

  Numbers gathered(whole_.size());
  team_.Run([&](size_t place, fid_ep* ep, fi_addr_t group) {
    return fi_gather(ep, got[place].data(), kCount, nullptr,
                     place == root_ ? gathered.data() : nullptr, nullptr, group,
                     team_.IndexAt(place, root_), FI_INT64, 0, nullptr);
  });
  EXPECT_TRUE(gathered == whole_);

  team_.Run([&](size_t place, fid_ep* ep, fi_addr_t group) {
    return fi_broadcast(ep, got[place].data(), kCount, nullptr, group, team_.IndexAt(place, root_),
                        FI_INT64, 0, nullptr);
  });
  EXPECT_TRUE(got == std::vector(size_, PartOf(root_)));
}

INSTANTIATE_TEST_SUITE_P(OfSize, Collective, testing::Values(1, 2, 5));

TEST(Group, RefusesWhatItCannotDoAndFailsWithAPeerThatHasGone) {
  Team team(2);
  Side& side = team.sides[0];
  const fi_addr_t group = fi_mc_addr(team.groups[0]);
  double number = 0;
  EXPECT_EQ(fi_barrier(side.ep, group + 1, nullptr), -FI_EINVAL);
  EXPECT_EQ(fi_broadcast(side.ep, &number, 1, nullptr, group, 7, FI_DOUBLE, 0, nullptr),
            -FI_EINVAL);
  fi_collective_attr attributes{.op = FI_BXOR, .datatype = FI_DOUBLE};
  EXPECT_EQ(fi_query_collective(side.domain, FI_ALLREDUCE, &attributes, 0), -FI_EOPNOTSUPP);
  EXPECT_EQ(fi_close(&side.ep->fid), -FI_EBUSY);

  Succeeds(fi_barrier(side.ep, group, Token(9)));
  EXPECT_TRUE(side.Quiet());
  Succeeds(fi_close(&team.groups.back()->fid));
  team.groups.pop_back();
  team.sides.pop_back();
  const fi_cq_err_entry failed = side.Next();
  EXPECT_EQ(std::pair(failed.op_context, failed.err), std::pair(Token(9), FI_ECONNRESET));
}

TEST(Group, AFailureReachesMembersThatWaitOnlyForTheLiving) {
  Team team(4);
  Succeeds(fi_close(&team.groups.back()->fid));
  team.groups.pop_back();
  team.sides.pop_back();
  for (size_t place = 0; place < 3; ++place)
    Succeeds(fi_barrier(team.sides[place].ep, fi_mc_addr(team.groups[place]), nullptr));
  for (Side& side : team.sides) EXPECT_NE(side.Next().err, 0);
}

TEST(AddressSet, KeepsItsMembersInOrder) {
  Side side;
  for (int i = 0; i < 6; ++i) side.Insert(side);
  fi_av_set_attr all{.flags = FI_UNIVERSE};
  fi_av_set_attr odd{.start_addr = 1, .end_addr = 100, .stride = 2};
  fid_av_set* one = nullptr;
  fid_av_set* other = nullptr;
  Succeeds(fi_av_set(side.av, &all, &one, nullptr));
  Succeeds(fi_av_set(side.av, &odd, &other, nullptr));
  Succeeds(fi_av_set_diff(one, other));
  EXPECT_EQ(fi_av_set_remove(one, 3), -FI_EINVAL);
  EXPECT_EQ(fi_av_set_insert(one, 4), -FI_EINVAL);
  Succeeds(fi_av_set_union(one, other));
  Succeeds(fi_av_set_intersect(one, other));
  EXPECT_EQ(fi_av_set_remove(one, 4), -FI_EINVAL);
  EXPECT_EQ(fi_av_set_remove(one, 5), 0);
  EXPECT_EQ(fi_av_set_insert(one, 6), -FI_EINVAL);
  for (fid_av_set* set : {one, other}) Succeeds(fi_close(&set->fid));
}

TEST(SocketAddresses, NameEndpointsForThoseWhoAsk) {
  EXPECT_EQ(Offer()->addr_format, FI_FORMAT_UNSPEC);
  const Info info = Offer([](fi_info& hints) {
    hints.addr_format = FI_SOCKADDR;
    hints.caps = FI_TAGGED | FI_DIRECTED_RECV;
  });
  ASSERT_EQ(info->addr_format, FI_SOCKADDR_IN);
  Side a(info);
  Side b(info);
  sockaddr_in name{};
  size_t size = sizeof name;
  Succeeds(fi_av_lookup(a.av, a.Insert(b), &name, &size));
  EXPECT_EQ(std::pair(size, ntohl(name.sin_addr.s_addr)), std::pair(sizeof name, INADDR_LOOPBACK));
  Succeeds(b.Receive(0, 1, nullptr, b.Insert(a)));
  Succeeds(a.Send(0, 2));
  EXPECT_EQ(b.Next().tag, 2);
  name = {};
  EXPECT_EQ(fi_av_insert(a.av, &name, 1, nullptr, 0, nullptr), 0);
}

}  // namespace
}  // namespace holdfast
