#include "tune/core/descriptor.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <system_error>

namespace tune {

SystemError::SystemError(std::string_view action, int code)
    : Error(fmt::format("cannot {}: {}", action, std::generic_category().message(code))),
      code_(code) {}

bool SystemError::is_out_of_space() const {
  return code_ == ENOSPC || code_ == EDQUOT || code_ == EFBIG;
}

Descriptor::Descriptor(const std::filesystem::path& path, int flags) : name_(path.string()) {
  number_ = static_cast<int>(TEMP_FAILURE_RETRY(::open(path.c_str(), flags | O_CLOEXEC, 0666)));
  check(number_, "open");
}

Descriptor& Descriptor::operator=(Descriptor&& other) noexcept {
  std::swap(number_, other.number_);
  std::swap(name_, other.name_);
  return *this;
}

Descriptor::~Descriptor() {
  if (is_open()) ::close(number_);
}

std::size_t Descriptor::read(char* buffer, std::size_t size) const {
  const long count = TEMP_FAILURE_RETRY(::read(number_, buffer, size));
  check(count, "read");
  return static_cast<std::size_t>(count);
}

void Descriptor::write(std::string_view bytes) const {
  while (!bytes.empty()) {
    const long count = TEMP_FAILURE_RETRY(::write(number_, bytes.data(), bytes.size()));
    check(count, "write");
    bytes.remove_prefix(static_cast<std::size_t>(count));
  }
}

void Descriptor::close() {
  // Linux has released the descriptor even if it says EINTR.
  if (const int result = ::close(release()); result < 0 && errno != EINTR) check(result, "write");
}

void Descriptor::check(long result, std::string_view verb) const {
  if (result >= 0) return;
  const int code = errno;
  throw SystemError(fmt::format("{} {}", verb, name_), code);
}

std::string read_file(const std::filesystem::path& path, std::size_t limit) {
  const Descriptor file(path, O_RDONLY);
  std::string contents;
  std::array<char, 16384> buffer{};
  while (contents.size() <= limit) {
    const std::size_t count = file.read(buffer.data(), buffer.size());
    if (count == 0) break;
    contents.append(buffer.data(), count);
  }
  return contents;
}

void write_file(const std::filesystem::path& path, std::string_view bytes) {
  Descriptor file(path, O_WRONLY | O_CREAT | O_TRUNC);
  file.write(bytes);
  file.close();
}

void replace_file(const std::filesystem::path& path, std::string_view bytes) {
  const std::string draft = fmt::format("{}.{}.tmp", path.string(), ::getpid());
  try {
    write_file(draft, bytes);
    if (::rename(draft.c_str(), path.c_str()) != 0) {
      const int code = errno;
      throw SystemError("write " + path.string(), code);
    }
  } catch (const SystemError&) {
    ::unlink(draft.c_str());
    throw;
  }
}

}  // namespace tune
