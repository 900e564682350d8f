#include "wire/signal.h"

#include "wire/bytes.h"
#include "wire/locator.h"

namespace holdfast::wire {
namespace {

constexpr uint32_t kMagic = 0x54534648;  // "HFST"
constexpr uint32_t kNoRank = UINT32_MAX;

std::vector<Locator> GetLocators(Reader& reader) {
  const size_t count = reader.Get<uint8_t>();
  reader.Require(count <= Address::kMaxLocators);
  std::vector<Locator> locators;
  while (reader.ok() && locators.size() < count) locators.push_back(GetLocator(reader));
  return locators;
}

std::string GetHost(Reader& reader) {
  const Bytes name = reader.GetBytes(reader.Get<uint8_t>());
  reader.Require(name.size() <= Signal::kMaxHost);
  return {reinterpret_cast<const char*>(name.data()), name.size()};
}

std::optional<uint32_t> GetRank(Reader& reader) {
  const auto rank = reader.Get<uint32_t>();
  return rank == kNoRank ? std::nullopt : std::optional(rank);
}

}  // namespace

size_t WriteSignal(const Signal& signal, std::span<std::byte> buffer) {
  Writer writer(buffer);
  writer.Put(kMagic);
  writer.Put(signal.type);
  writer.Put(signal.reason);
  writer.Put(signal.oldest_version);
  writer.Put(signal.newest_version);
  writer.Put(signal.job);
  writer.Put(signal.from);
  writer.Put(signal.to);
  writer.Put(signal.nonce);
  writer.Put(signal.cookie);
  writer.Put(signal.receive_buffer);
  writer.Put(signal.max_datagram);
  writer.Put(signal.port);
  writer.Put<uint8_t>(signal.detour ? 1 : 0);
  writer.Put(static_cast<uint8_t>(signal.locators.size()));
  for (const Locator& locator : signal.locators) PutLocator(writer, locator);
  writer.Put(static_cast<uint8_t>(signal.host.size()));
  writer.PutBytes(std::as_bytes(std::span(signal.host)));
  writer.Put(signal.rank.value_or(kNoRank));
  writer.Extend(kChecksumSize);
  Seal(buffer.first(writer.size()));
  return writer.size();
}

std::optional<Signal> ParseSignal(const Verified& datagram) {
  Reader reader(datagram.body());
  reader.Require(reader.Get<uint32_t>() == kMagic);
  // Braces evaluate in order. Bytes after the rank are for later versions, and are ignored.
  const Signal signal{
      .type = reader.Get<Signal::Type>(),
      .reason = reader.Get<Signal::Reason>(),
      .oldest_version = reader.Get<uint8_t>(),
      .newest_version = reader.Get<uint8_t>(),
      .job = reader.Get<uint64_t>(),
      .from = reader.Get<uint64_t>(),
      .to = reader.Get<uint64_t>(),
      .nonce = reader.Get<uint64_t>(),
      .cookie = reader.Get<uint64_t>(),
      .receive_buffer = reader.Get<uint32_t>(),
      .max_datagram = reader.Get<uint16_t>(),
      .port = reader.Get<uint8_t>(),
      .detour = reader.Get<uint8_t>() != 0,
      .locators = GetLocators(reader),
      .host = GetHost(reader),
      .rank = GetRank(reader),
  };
  reader.Require(signal.type >= Signal::Type::kHello && signal.type <= Signal::Type::kReset);
  reader.Require(signal.from != 0 && signal.port < signal.locators.size());
  return reader.ok() ? std::optional(signal) : std::nullopt;
}

}  // namespace holdfast::wire
