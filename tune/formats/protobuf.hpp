#pragma once

#include <bit>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

// Writes protocol buffers. The engine's programs may link no C++ library, so not libprotobuf.

namespace tune::protobuf {

static_assert(std::endian::native == std::endian::little);

template <class T>
std::string_view bytes_of(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

class Message {
 public:
  Message&& integer(unsigned field, std::uint64_t value) && {
    varint(field << 3U);
    varint(value);
    return std::move(*this);
  }
  template <class Real>
  Message&& real(unsigned field, Real value) && {
    varint((field << 3U) | (sizeof value == 8 ? 1U : 5U));
    bytes_ += bytes_of(value);
    return std::move(*this);
  }
  Message&& text(unsigned field, std::string_view value) && {
    varint((field << 3U) | 2U);
    varint(value.size());
    bytes_ += value;
    return std::move(*this);
  }
  Message&& message(unsigned field, const Message& value) && {
    return std::move(*this).text(field, value.bytes_);
  }
  void repeat(unsigned field, const Message& value) { std::move(*this).message(field, value); }

  [[nodiscard]] const std::string& bytes() const { return bytes_; }

 private:
  void varint(std::uint64_t value) {
    for (; value >= 0x80; value >>= 7U) bytes_ += static_cast<char>(value | 0x80U);
    bytes_ += static_cast<char>(value);
  }

  std::string bytes_;
};

}  // namespace tune::protobuf
