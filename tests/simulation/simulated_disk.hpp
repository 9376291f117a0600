#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>

#include "tune/core/random.hpp"
#include "tune/store/disk.hpp"

namespace tune::simulation {

/// Thrown from inside a disk operation: the controller dies there.
struct Death {};

/// Files in memory, which remember what of them has been synced.
class SimulatedDisk final : public Disk {
 public:
  struct Node {
    bool is_folder = false;
    std::string bytes;
    std::string synced_bytes;
    std::map<std::string, std::shared_ptr<Node>, std::less<>> entries;
    std::map<std::string, std::shared_ptr<Node>, std::less<>> synced_entries;
  };

  explicit SimulatedDisk(Random random);

  std::unique_ptr<AppendFile> open(const Path& file) override;
  void write(const Path& file, std::string_view bytes) override;
  void read_from(const Path& file, std::uint64_t skipped, const Consume& consume) override;
  std::vector<Entry> list(const Path& folder) override;
  std::optional<Entry> look_up(const Path& path) override;
  void rename(const Path& from, const Path& to) override;
  void remove(const Path& path) override;
  void sync(const Path& path) override;
  bool has_room(const Path& /*folder*/, std::uint64_t /*bytes*/) override { return !is_full_; }

  /// Null if there is none.
  [[nodiscard]] std::shared_ptr<Node> find(std::string_view path) const;

  /// The controller dies in, or the disk is full from, the operation that many from now.
  void die_in(std::int64_t operations) { until_death_ = operations; }
  void fill_in(std::int64_t operations) { until_full_ = operations; }
  void mend();

  /// Keeps a random part of what is not synced.
  void cut_power() { cut_power(*root_); }

  /// Called with each path just before it is removed or renamed, unless as damaged.
  void on_remove(std::function<void(const Path&)> hook) { on_remove_ = std::move(hook); }

 private:
  class File;

  std::shared_ptr<Node> create(std::string_view file);
  [[nodiscard]] std::shared_ptr<Node> existing(const Path& path) const;
  void append(Node& file, std::string_view bytes);
  void count_operation();
  void cut_power(Node& node);

  Random random_;
  std::shared_ptr<Node> root_ = std::make_shared<Node>();
  std::int64_t until_death_ = 0;
  std::int64_t until_full_ = 0;
  bool is_full_ = false;
  std::function<void(const Path&)> on_remove_;
};

}  // namespace tune::simulation
