// Three engines that share memory, and send to the first. A writer may be stopped or killed in the
// middle of a record, and anything may write over a queue. Until something has, every message must
// arrive intact and in order; after that, nothing may crash or reach outside its buffers.

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <deque>
#include <list>
#include <memory>
#include <optional>

#include "base/check.h"
#include "base/random.h"
#include "engine/engine.h"
#include "fuzzer/FuzzedDataProvider.h"
#include "transports/shared_memory.h"

namespace holdfast {
namespace {

using namespace std::chrono_literals;  // NOLINT(google-build-using-namespace)
using Buffer = std::vector<std::byte>;

constexpr size_t kSides = 3;
constexpr size_t kMaxMessages = 24;
constexpr size_t kLargest = 150'000;

// What the sides share. A side's name, and the id of its process, is its number from 1.
struct Machine {
  bool IsReadable(const iovec& part) const {
    const auto holds = [&](const void* begin, size_t size) {
      const uintptr_t offset =
          reinterpret_cast<uintptr_t>(part.iov_base) - reinterpret_cast<uintptr_t>(begin);
      return offset <= size && part.iov_len <= size - offset;
    };
    return std::ranges::any_of(sent, [&](auto& one) { return holds(one.data(), one.size()); }) ||
           std::ranges::any_of(queues, [&](auto& one) { return holds(one.get(), sizeof *one); });
  }

  std::array<std::shared_ptr<SharedQueue>, kSides> queues;
  std::array<bool, kSides> dead{};
  std::list<Buffer> sent;
  bool may_read = true;
};

class Host final : public LocalHost {
 public:
  Host(Machine& machine, size_t side) : machine_(machine), side_(side) {
    machine.queues[side] = {
        static_cast<SharedQueue*>(mmap(nullptr, sizeof(SharedQueue), PROT_READ | PROT_WRITE,
                                       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)),
        [](SharedQueue* queue) { munmap(queue, sizeof *queue); }};
  }

  uint64_t host() const override { return 0; }
  uint64_t name() const override { return side_ + 1; }
  SharedQueue& queue() override { return *machine_.queues[side_]; }
  std::vector<int> descriptors() const override { return {}; }
  void ClearWakes() override {}
  bool Wake(uint64_t /*name*/) override { return true; }
  bool Exists(uint64_t name) override { return name - 1 < kSides && !machine_.dead[name - 1]; }

  Attachment Attach(uint64_t name) override {
    if (!Exists(name)) return {};
    machine_.queues[name - 1]->writers = 0;
    return {machine_.queues[name - 1], static_cast<int>(name)};
  }

  int Read(int process, std::span<const iovec> to, std::span<const iovec> from) override {
    if (!machine_.may_read || !Exists(process)) return EPERM;
    for (size_t i = 0; i < to.size(); ++i) {
      if (to[i].iov_len == 0) continue;
      if (!machine_.IsReadable(from[i])) return EFAULT;
      std::memcpy(to[i].iov_base, from[i].iov_base, to[i].iov_len);
    }
    return 0;
  }

 private:
  Machine& machine_;
  size_t side_;
};

class Run final : CompletionSink {
 public:
  explicit Run(FuzzedDataProvider& input) : input_(input) {
    machine_.may_read = input.ConsumeBool();
    for (size_t index = 0; index < kSides; ++index) {
      Side& side = sides_[index];
      side.port = MakeLocalPort(std::make_unique<Host>(machine_, index));
      side.engine.emplace(EngineSettings{
          .identity = {.random = Random(index + 1), .interfaces = {{side.port->properties()}}}});
      side.engine->OfferLosslessChannels(*side.port);
      side.reader = *side.engine->AddPeer(sides_[0].engine->address());
      side.source = *sides_[0].engine->AddPeer(side.engine->address());
    }
    while (input.remaining_bytes() > 0) {
      (this->*input.PickValueInArray({&Run::Send, &Run::Send, &Run::StepOne, &Run::StepOne,
                                      &Run::Settle, &Run::Interrupt, &Run::Scribble}))();
    }
    for (size_t index = 1; index < kSides; ++index) Resume(index);
    for (size_t round = 0; round < 2 * kMaxMessages; ++round) Settle();
    for (size_t index = 1; index < kSides; ++index) {
      Check(scribbled_ || machine_.dead[index] || sides_[index].expected.empty(),
            "all that a living writer sent arrives");
    }
  }

 private:
  struct Side {
    std::shared_ptr<LocalPort> port;
    std::optional<Engine> engine;
    PeerId reader{};
    PeerId source{};                        // As the reader knows it.
    std::optional<QueueWriter> mid_record;  // While it is stopped, or dead.
    std::deque<const Buffer*> expected;
  };

  size_t UpTo(size_t most) { return input_.ConsumeIntegralInRange<size_t>(0, most); }
  size_t SomeWriter() { return 1 + UpTo(kSides - 2); }

  void Send() {
    Side& side = sides_[SomeWriter()];
    if (side.mid_record || machine_.sent.size() == kMaxMessages) return;
    const size_t size = input_.PickValueInArray<size_t>({0, 8, 900, 16'384, 60'000, kLargest});
    Buffer& message =
        machine_.sent.emplace_back(size, static_cast<std::byte>(machine_.sent.size()));
    Buffer& room = rooms_.emplace_back(size, std::byte{0xff});
    if (!side.engine->SendInline(side.reader, message, {}, {}, [this] { return now_; }) &&
        !side.engine->Send(side.reader, message, {}, {}, now_).ok())
      return;
    side.expected.push_back(&message);
    static_cast<void>(
        sides_[0].engine->Receive({side.source}, ReceiveBuffers(room), {this, &room}));
  }

  void Deliver(Completion&& completion) override {
    if (scribbled_) return;
    const auto index = static_cast<size_t>(
        std::ranges::find(sides_, completion.message.peer, &Side::source) - sides_.begin());
    Check(completion.status.ok() || machine_.dead.at(index), "only a death fails a receive");
    if (!completion.status.ok()) return;
    const Buffer& got = *static_cast<const Buffer*>(completion.user_data);
    Check(std::erase(sides_[index].expected, &MessageFor(got)) == 1 && got == MessageFor(got),
          "a message arrives once and intact, at the receive that was posted in its turn");
  }
  size_t unread() const override { return 0; }

  const Buffer& MessageFor(const Buffer& room) const {
    auto message = machine_.sent.begin();
    for (auto at = rooms_.begin(); &*at != &room; ++at) ++message;
    return *message;
  }

  void Step(Side& side) {
    if (side.mid_record) return;
    side.engine->Poll(now_);
    for (const TransportEvent& event : side.port->Receive(now_))
      side.engine->OnTransportEvent(0, event, now_);
    side.engine->Flush(now_);
    if (Outbox& outbox = side.engine->outboxes()[0]; !outbox.empty())
      outbox.Consume(side.port->Send(outbox.bursts(), now_));
  }

  void StepOne() { Step(sides_[UpTo(kSides - 1)]); }

  void Settle() {
    now_ += 11ms;
    for (int round = 0; round < 8; ++round) {
      for (Side& side : sides_) Step(side);
    }
  }

  void Interrupt() {
    const size_t index = SomeWriter();
    if (sides_[index].mid_record) return Resume(index);
    machine_.queues[0]->writers = 0;
    QueueWriter writer(*machine_.queues[0], index + 1);
    const std::span<std::byte> room = writer.Reserve(1 + UpTo(kMaxLocalDatagram - 1));
    if (room.empty()) return;
    input_.ConsumeData(room.data(), std::min<size_t>(room.size(), UpTo(80)));
    sides_[index].mid_record.emplace(writer);
    machine_.dead[index] = input_.ConsumeBool();
  }

  void Resume(size_t index) {
    if (!sides_[index].mid_record || machine_.dead[index]) return;
    sides_[index].mid_record->Publish(0, /*unsealed=*/false);
    sides_[index].mid_record.reset();
  }

  // It aims at the counters, or at the latest records, which may not have been read yet.
  void Scribble() {
    if (UpTo(3) != 3) return;
    scribbled_ = true;
    SharedQueue& queue = *machine_.queues[UpTo(kSides - 1)];
    const size_t ring = UpTo(1);
    std::byte* at =
        input_.ConsumeBool()
            ? reinterpret_cast<std::byte*>(&queue) + UpTo(offsetof(SharedQueue, rings) + 511)
            : &queue.records[ring]
                            [(queue.rings[ring].written - UpTo(255)) % SharedQueue::kRingCapacity];
    *at = std::byte{input_.ConsumeIntegral<uint8_t>()};
  }

  FuzzedDataProvider& input_;
  Machine machine_;
  std::list<Buffer> rooms_;
  std::array<Side, kSides> sides_;
  Time now_{1h};
  bool scribbled_ = false;
};

}  // namespace
}  // namespace holdfast

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  FuzzedDataProvider input(data, size);
  const holdfast::Run run(input);
  return 0;
}
