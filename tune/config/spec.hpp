#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "tune/core/json.hpp"

namespace tune {

/// An experiment's config as the user wrote it; `tune::run` checks it. Errors are UsageErrors.
class Spec {
 public:
  /// Relative paths start at `base_dir`. `origin` names the config in messages, and its stem is
  /// the experiment's default name.
  explicit Spec(Json document, const std::filesystem::path& base_dir = ".",
                std::string origin = "experiment");

  static Spec from_file(const std::filesystem::path& file);

  /// Applies `KEY=VALUE`, as `--set` does. Dots in KEY go into objects; VALUE is JSON, or else a
  /// string. A null puts an option back to its default.
  void set(std::string_view assignment);
  /// The same for a value at a path of keys.
  void set(const std::vector<std::string>& keys, Json value);

  [[nodiscard]] const Json& document() const { return document_; }
  /// The document before any `set`.
  [[nodiscard]] const Json& written() const { return written_; }
  /// Whether a `set` has touched the value at this JSON pointer.
  [[nodiscard]] bool is_assigned(const std::string& pointer) const;
  [[nodiscard]] const std::filesystem::path& base_dir() const { return base_dir_; }
  [[nodiscard]] const std::string& origin() const { return origin_; }

 private:
  void normalise();

  Json document_;
  Json written_;
  std::vector<std::string> assigned_;
  std::filesystem::path base_dir_;
  std::string origin_;
};

}  // namespace tune
