#include "trainables/vision/idx.hpp"

#include <fmt/format.h>
#include <zlib.h>

#include <algorithm>
#include <memory>
#include <set>
#include <string>
#include <utility>

#include "tune/core/error.hpp"

namespace tune::vision {
namespace {

namespace fs = std::filesystem;

struct Array {
  std::int64_t count = 0;
  std::vector<std::uint8_t> values;
};

fs::path find_file(const fs::path& folder, std::string_view kind) {
  std::set<fs::path> matches;
  std::error_code error;
  for (const auto& entry : fs::directory_iterator(folder, error)) {
    const std::string name = entry.path().filename();
    if (!name.starts_with('.') && name.find("train") != std::string::npos &&
        name.find(kind) != std::string::npos && entry.is_regular_file()) {
      matches.insert(entry.path());
    }
  }
  if (!matches.empty()) return *matches.begin();
  throw Error(fmt::format(
      "{} has no IDX file of training {}, such as train-{}-idx?-ubyte.gz. Run tools/setup, or set "
      "data_dir in param_space.",
      folder.string(), kind, kind));
}

// zlib passes a file that is not compressed through as it is.
std::vector<std::uint8_t> unpack(const fs::path& file) {
  constexpr unsigned piece = 1U << 20U;
  const std::unique_ptr<gzFile_s, int (*)(gzFile)> source(::gzopen(file.c_str(), "rb"), ::gzclose);
  std::vector<std::uint8_t> bytes;
  for (int count = 1; count > 0;) {
    const std::size_t size = bytes.size();
    bytes.resize(size + piece);
    count = source ? ::gzread(source.get(), &bytes[size], piece) : -1;
    if (count < 0) throw Error(fmt::format("{} is damaged or cannot be read.", file.string()));
    bytes.resize(size + static_cast<std::size_t>(count));
  }
  return bytes;
}

// Two zero bytes, the type, the number of dimensions, each extent in 4 big-endian bytes, the data.
Array read_array(const fs::path& file) {
  constexpr std::uint8_t unsigned_bytes = 0x08;
  std::vector<std::uint8_t> bytes = unpack(file);
  const std::size_t header = bytes.size() >= 4 ? 4 + (4 * std::size_t{bytes[3]}) : 0;
  if (header < 8 || bytes.size() < header || bytes[0] != 0 || bytes[1] != 0 ||
      bytes[2] != unsigned_bytes) {
    throw Error(fmt::format("{} is not an IDX file of unsigned bytes.", file.string()));
  }
  std::vector<double> extents;
  double size = 1;
  for (std::size_t at = 4; at < header; at += 4) {
    double& extent = extents.emplace_back();
    for (std::size_t i = 0; i < 4; ++i) extent = (extent * 256) + bytes[at + i];
    size *= extent;
  }
  if (size == 0 || size != static_cast<double>(bytes.size() - header)) {
    throw Error(fmt::format("{} is damaged: its header promises {} values, and it holds {}.",
                            file.string(), size, bytes.size() - header));
  }
  bytes.erase(bytes.begin(), bytes.begin() + static_cast<std::ptrdiff_t>(header));
  return {.count = static_cast<std::int64_t>(extents.front()), .values = std::move(bytes)};
}

}  // namespace

Images read_training_set(const fs::path& folder) {
  Array images = read_array(find_file(folder, "images"));
  Array labels = read_array(find_file(folder, "labels"));
  if (images.count != std::ssize(labels.values) || images.count < 2) {
    throw Error(fmt::format("{} has {} images and {} labels. It needs as many of each, at least 2.",
                            folder.string(), images.count, labels.values.size()));
  }
  const std::int64_t pixels_each = std::ssize(images.values) / images.count;
  return {.count = images.count,
          .pixels_each = pixels_each,
          .pixels = std::move(images.values),
          .labels = std::move(labels.values)};
}

}  // namespace tune::vision
