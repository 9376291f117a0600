#include "tests/simulation/simulated_disk.hpp"

#include <cerrno>
#include <utility>

#include "tune/core/descriptor.hpp"

namespace tune::simulation {
namespace {

// Takes the next name off the front of `path`; empty at its end.
std::string_view next_name(std::string_view& path) {
  while (path.starts_with('/')) path.remove_prefix(1);
  const std::string_view name = path.substr(0, path.find('/'));
  path.remove_prefix(name.size());
  return name;
}

}  // namespace

class SimulatedDisk::File final : public AppendFile {
 public:
  File(SimulatedDisk& disk, std::shared_ptr<Node> node) : disk_(&disk), node_(std::move(node)) {}
  void append(std::string_view bytes) override { disk_->append(*node_, bytes); }
  void truncate(std::uint64_t size) override {
    disk_->count_operation();
    node_->bytes.resize(size);
  }
  [[nodiscard]] std::uint64_t size() const override { return node_->bytes.size(); }
  [[nodiscard]] bool is_at(const Path& path) const override {
    return disk_->find(path.native()) == node_;
  }

 private:
  SimulatedDisk* disk_;
  std::shared_ptr<Node> node_;
};

SimulatedDisk::SimulatedDisk(Random random) : random_(random) { root_->is_folder = true; }

std::unique_ptr<AppendFile> SimulatedDisk::open(const Path& file) {
  return std::make_unique<File>(*this, create(file.native()));
}

void SimulatedDisk::write(const Path& file, std::string_view bytes) {
  const auto node = create(file.native());
  node->bytes.clear();
  append(*node, bytes);
}

void SimulatedDisk::read_from(const Path& file, std::uint64_t skipped, const Consume& consume) {
  const auto node = existing(file);
  const std::string_view bytes = std::string_view(node->bytes).substr(skipped);
  const std::size_t cut = random_.below(bytes.size() + 1);
  if (cut > 0) consume(bytes.substr(0, cut));
  if (cut < bytes.size()) consume(bytes.substr(cut));
}

std::vector<Disk::Entry> SimulatedDisk::list(const Path& folder) {
  std::vector<Entry> entries;
  if (const auto node = find(folder.native())) {
    for (const auto& [name, child] : node->entries) {
      entries.push_back(
          {.name = name, .is_folder = child->is_folder, .bytes = child->bytes.size()});
    }
  }
  return entries;
}

std::optional<Disk::Entry> SimulatedDisk::look_up(const Path& path) {
  const auto node = find(path.native());
  if (!node) return std::nullopt;
  return Entry{.name = path.filename(), .is_folder = node->is_folder};
}

void SimulatedDisk::rename(const Path& from, const Path& to) {
  if (on_remove_ && to.extension() != ".damaged") on_remove_(from);
  count_operation();
  const auto node = existing(from);
  if (find(to.native())) throw SystemError("rename " + from.string(), ENOTEMPTY);
  existing(to.parent_path())->entries[to.filename()] = node;
  existing(from.parent_path())->entries.erase(from.filename());
}

void SimulatedDisk::remove(const Path& path) {
  if (!find(path.native())) return;
  if (on_remove_) on_remove_(path);
  count_operation();
  existing(path.parent_path())->entries.erase(path.filename());
}

void SimulatedDisk::sync(const Path& path) {
  count_operation();
  const auto node = existing(path);
  node->synced_bytes = node->bytes;
  node->synced_entries = node->entries;
}

std::shared_ptr<SimulatedDisk::Node> SimulatedDisk::find(std::string_view path) const {
  const std::shared_ptr<Node>* node = &root_;
  for (auto name = next_name(path); !name.empty(); name = next_name(path)) {
    const auto child = (*node)->entries.find(name);
    if (child == (*node)->entries.end()) return nullptr;
    node = &child->second;
  }
  return *node;
}

void SimulatedDisk::mend() {
  until_death_ = until_full_ = 0;
  is_full_ = false;
}

std::shared_ptr<SimulatedDisk::Node> SimulatedDisk::create(std::string_view file) {
  std::shared_ptr<Node> node = root_;
  for (auto name = next_name(file); !name.empty(); name = next_name(file)) {
    node->is_folder = true;
    auto& child = node->entries[std::string(name)];
    if (!child) child = std::make_shared<Node>();
    node = child;
  }
  return node;
}

std::shared_ptr<SimulatedDisk::Node> SimulatedDisk::existing(const Path& path) const {
  auto node = find(path.native());
  if (!node) throw SystemError("open " + path.string(), ENOENT);
  return node;
}

// A write that meets death or a full disk leaves a first part of its bytes.
void SimulatedDisk::append(Node& file, std::string_view bytes) {
  if (is_full_) throw SystemError("write", ENOSPC);
  const std::size_t cut = random_.below(bytes.size() + 1);
  file.bytes += bytes.substr(0, cut);
  count_operation();
  if (is_full_ && cut < bytes.size()) throw SystemError("write", ENOSPC);
  file.bytes += bytes.substr(cut);
}

void SimulatedDisk::count_operation() {
  if (--until_death_ == 0) throw Death{};
  if (--until_full_ == 0) is_full_ = true;
}

void SimulatedDisk::cut_power(Node& node) {
  if (node.bytes.starts_with(node.synced_bytes)) {
    const std::size_t unsynced = node.bytes.size() - node.synced_bytes.size();
    node.bytes.resize(node.synced_bytes.size() + (random_.below(2) * random_.below(unsynced + 1)));
  } else if (random_.below(2) == 0) {
    node.bytes = node.synced_bytes;
  }
  node.synced_bytes = node.bytes;

  // Each name that was added or removed since the last sync may or may not have reached the disk.
  std::erase_if(node.entries, [&](const auto& entry) {
    return !node.synced_entries.contains(entry.first) && random_.below(2) == 0;
  });
  for (const auto& entry : node.synced_entries) {
    if (random_.below(2) == 0) node.entries.insert(entry);
  }
  node.synced_entries = node.entries;
  for (const auto& entry : node.entries) cut_power(*entry.second);
}

}  // namespace tune::simulation
