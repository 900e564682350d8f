#include "wire/parameters.h"

#include <algorithm>
#include <array>
#include <span>

#include "wire/locator.h"

namespace holdfast::wire {
namespace {

constexpr size_t kMaxValue = Address::kMaxLocators * (2 + Locator::kMaxSize);
constexpr size_t kMaxSize = 2 * kMaxValue;

// Calls `visit` with the type of each parameter, and its field.
void ForEach(auto& parameters, auto visit) {
  visit(1, parameters.locators);
  visit(2, parameters.token);
  visit(3, parameters.reset_key);
  visit(4, parameters.encrypt);
  visit(5, parameters.receive_buffer);
  visit(6, parameters.max_datagram);
  visit(7, parameters.allowances.operation_window);
  visit(8, parameters.allowances.messages);
  visit(9, parameters.allowances.bytes);
  visit(10, parameters.allowances.free_payload);
  visit(11, parameters.allowances.rma_window);
  visit(12, parameters.lossless);
}

void PutValue(Writer& writer, uint32_t number) { writer.PutVarint(number); }
void PutValue(Writer& writer, Bytes bytes) { writer.PutBytes(bytes); }
void PutValue(Writer& writer, const std::vector<Locator>& locators) {
  for (const Locator& locator : locators) PutLocator(writer, locator);
}

void GetValue(Reader& reader, uint32_t& number) { number = reader.GetVarint<uint32_t>(); }
void GetValue(Reader& reader, bool& flag) { flag = reader.GetVarint() != 0; }
void GetValue(Reader& reader, std::span<std::byte> bytes) {
  std::ranges::copy(reader.GetBytes(bytes.size()), bytes.begin());
}
void GetValue(Reader& reader, std::vector<Locator>& locators) {
  while (!reader.empty()) locators.push_back(GetLocator(reader));
}

}  // namespace

std::vector<std::byte> Parameters::ToBytes() const {
  std::array<std::byte, kMaxSize> bytes;
  Writer writer(bytes);
  ForEach(*this, [&](uint64_t type, const auto& field) {
    std::array<std::byte, kMaxValue> room;
    Writer value(room);
    PutValue(value, field);
    writer.PutVarint(type);
    writer.PutVarint(value.size());
    writer.PutBytes({room.data(), value.size()});
  });
  return {bytes.data(), bytes.data() + writer.size()};
}

std::optional<Parameters> Parameters::From(Bytes bytes) {
  Parameters parameters;
  Reader reader(bytes);
  while (!reader.empty()) {
    const uint64_t found = reader.GetVarint();
    Reader value(reader.GetBytes(reader.GetVarint()));
    ForEach(parameters, [&](uint64_t type, auto& field) {
      if (type != found) return;
      GetValue(value, field);
      reader.Require(value.ok() && value.empty());
    });
  }
  reader.Require(!parameters.locators.empty() &&
                 parameters.locators.size() <= Address::kMaxLocators &&
                 parameters.reset_key != ResetKey() && parameters.allowances.operation_window > 0 &&
                 parameters.allowances.messages > 0);
  return reader.ok() ? std::optional(parameters) : std::nullopt;
}

}  // namespace holdfast::wire
