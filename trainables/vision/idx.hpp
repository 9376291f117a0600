#pragma once

#include <cstdint>
#include <filesystem>
#include <vector>

namespace tune::vision {

/// Labelled images, a byte for each pixel.
struct Images {
  std::int64_t count = 0;
  std::int64_t pixels_each = 0;
  std::vector<std::uint8_t> pixels;
  std::vector<std::uint8_t> labels;
};

/// Reads the training set from a folder of IDX files in MNIST's manner, gzipped or not: the two
/// whose names hold "train", and "images" or "labels". Throws an Error that names the file.
Images read_training_set(const std::filesystem::path& folder);

}  // namespace tune::vision
