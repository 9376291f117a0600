#include "tune/formats/safetensors.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <tuple>
#include <utility>

#include "tune/core/descriptor.hpp"
#include "tune/core/json.hpp"
#include "tune/core/json_text.hpp"
#include "tune/core/text.hpp"

namespace tune::safetensors {
namespace {

static_assert(std::endian::native == std::endian::little, "safetensors is little-endian");

constexpr std::size_t word = sizeof(std::uint64_t);
constexpr const char* metadata_key = "__metadata__";

bool is_own_metadata(const std::string& key) {
  return key == "format" || key == "tune" || key == "tune_checksum";
}

std::uint64_t element_size(const std::string& dtype) {
  static const std::map<std::string, std::uint64_t> sizes{
      {"BOOL", 1}, {"U8", 1},  {"I8", 1},   {"F8_E5M2", 1}, {"F8_E4M3", 1}, {"I16", 2},
      {"U16", 2},  {"F16", 2}, {"BF16", 2}, {"I32", 4},     {"U32", 4},     {"F32", 4},
      {"I64", 8},  {"U64", 8}, {"F64", 8},  {"C64", 8}};
  const auto found = sizes.find(dtype);
  if (found == sizes.end()) throw Error(fmt::format("\"{}\" is not a dtype", printable(dtype)));
  return found->second;
}

std::uint64_t size_of(const Tensor& tensor) {
  if (!tensor.source) return tensor.bytes.size();
  std::uint64_t size = element_size(tensor.dtype);
  for (const std::int64_t extent : tensor.shape) size *= static_cast<std::uint64_t>(extent);
  return size;
}

// Each step is one-to-one, so a change to any one word always changes the sum.
class Checksum {
 public:
  void add(std::string_view text) {
    begin(text.size());
    add_piece(text);
  }
  void begin(std::uint64_t size) {
    add_word(size);
    left_ = size;
  }
  // Whole words count as such, wherever the pieces end, and the last few bytes one by one.
  void add_piece(std::string_view bytes) {
    left_ -= bytes.size();
    while (!bytes.empty()) {
      if (partial_.empty() && bytes.size() >= word) {
        add_word(word_at(bytes));
        bytes.remove_prefix(word);
        continue;
      }
      partial_ += bytes.front();
      bytes.remove_prefix(1);
      if (partial_.size() == word) add_word(word_at(std::exchange(partial_, {})));
    }
    if (left_ > 0) return;
    for (const char byte : std::exchange(partial_, {})) add_word(static_cast<unsigned char>(byte));
  }
  [[nodiscard]] std::string text() const { return fmt::format("{:016x}", sum_); }

 private:
  static std::uint64_t word_at(std::string_view bytes) {
    std::uint64_t value = 0;
    std::memcpy(&value, &bytes.front(), word);
    return value;
  }
  void add_word(std::uint64_t value) { sum_ = std::rotl((sum_ ^ value) * 0x9E3779B97F4A7C15U, 29); }

  std::uint64_t sum_ = 0;
  std::uint64_t left_ = 0;
  std::string partial_;
};

// `also` gets each tensor's name, and returns what else to do with its bytes, if anything.
std::string checksum(const Contents& contents,
                     const std::function<Sink(const std::string&)>& also = {}) {
  Checksum sum;
  sum.add(contents.description);
  for (const auto& [name, tensor] : contents.tensors) {
    sum.add(fmt::format("{} {} {}", name, tensor.dtype, fmt::join(tensor.shape, " ")));
    sum.begin(size_of(tensor));
    const Sink sink = [&sum, other = also ? also(name) : Sink()](std::string_view piece) {
      sum.add_piece(piece);
      if (other) other(piece);
    };
    tensor.source ? (*tensor.source)(sink) : sink(tensor.bytes);
  }
  return sum.text();
}

std::vector<std::int64_t> read_counts(const Json& entry, const char* key) {
  const Json* list = find_path(entry, key);
  if (list == nullptr || !list->is_array()) throw Error(fmt::format("it has no {}", key));
  std::vector<std::int64_t> counts;
  for (const Json& item : *list) {
    counts.push_back(as_integer(item).value_or(-1));
    if (counts.back() < 0) throw Error(fmt::format("its {} holds {}", key, to_excerpt(item)));
  }
  return counts;
}

std::string read_text(const Json& object, const char* key) {
  const Json* text = find_path(object, key);
  return text != nullptr && text->is_string() ? text->get<std::string>() : "";
}

Tensor read_tensor(const Json& entry, std::string_view data) {
  Tensor tensor{
      .dtype = read_text(entry, "dtype"), .shape = read_counts(entry, "shape"), .bytes = {}};
  const auto offsets = read_counts(entry, "data_offsets");
  if (offsets.size() != 2 || offsets[0] > offsets[1] || std::cmp_greater(offsets[1], data.size())) {
    throw Error("its data lies outside the file");
  }
  tensor.bytes = data.substr(offsets[0], offsets[1] - offsets[0]);
  std::uint64_t size = element_size(tensor.dtype);
  bool overflows = false;
  for (const std::int64_t extent : tensor.shape) {
    overflows |= __builtin_mul_overflow(size, static_cast<std::uint64_t>(extent), &size);
  }
  if (overflows || size != tensor.bytes.size()) throw Error("its shape does not fit its data");
  return tensor;
}

std::string header_of(const Json& table) {
  std::string header = std::string(word, '\0') + table.dump();
  header.resize((header.size() + word - 1) / word * word, ' ');
  const std::uint64_t length = header.size() - word;
  std::memcpy(header.data(), &length, word);
  return header;
}

void add_tied_names(const Json& metadata, Contents& contents) {
  if (!metadata.is_object()) return;
  for (const auto& [name, stored] : metadata.get_ref<const Json::object_t&>()) {
    if (is_own_metadata(name) || !stored.is_string()) continue;
    const auto found = contents.tensors.find(stored.get<std::string>());
    if (found != contents.tensors.end()) contents.tensors.try_emplace(name, found->second);
  }
}

using Order = std::vector<std::pair<std::string, const Tensor*>>;

// Sorts the tensors widest first. Behind a header of whole words, each is then aligned.
Json lay_out(Order& order, const Json& metadata) {
  std::ranges::stable_sort(order, std::greater(),
                           [](const auto& entry) { return element_size(entry.second->dtype); });
  Json table{{metadata_key, metadata}};
  std::size_t offset = 0;
  for (const auto& [name, tensor] : order) {
    table[name] = {{"dtype", tensor->dtype},
                   {"shape", tensor->shape},
                   {"data_offsets", {offset, offset + size_of(*tensor)}}};
    offset += size_of(*tensor);
  }
  return table;
}

std::shared_ptr<const char> map_file(const Descriptor& file, std::size_t size) {
  void* start = ::mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.number(), 0);
  file.check(start == MAP_FAILED ? -1 : 0, "read");
  return {static_cast<const char*>(start), [start, size](const char*) { ::munmap(start, size); }};
}

}  // namespace

void write(const std::filesystem::path& file, const Contents& contents) {
  Json metadata{
      {"format", "pt"}, {"tune", contents.description}, {"tune_checksum", Checksum().text()}};
  Order order;
  std::map<std::tuple<const void*, std::string, std::vector<std::int64_t>>, std::string> firsts;
  for (const auto& [name, tensor] : contents.tensors) {
    const void* memory = tensor.bytes.data();
    if (tensor.source) memory = tensor.source.get();
    const auto [first, is_first] = firsts.try_emplace({memory, tensor.dtype, tensor.shape}, name);
    if (is_first || size_of(tensor) == 0 || is_own_metadata(name)) {
      order.emplace_back(name, &tensor);
    } else {
      metadata[name] = first->second;
    }
  }
  Json table = lay_out(order, metadata);

  // Each tensor is fetched once, for the checksum and the file alike. So the header comes last.
  Descriptor out(file, O_WRONLY | O_CREAT | O_TRUNC);
  const auto seek = [&out](std::size_t place) {
    out.check(::lseek(out.number(), static_cast<off_t>(place), SEEK_SET), "write to");
  };
  const std::size_t data_start = header_of(table).size();
  const std::string sum = checksum(contents, [&](const std::string& name) -> Sink {
    if (!table.contains(name)) return {};
    seek(data_start + table.at(name).at("data_offsets").at(0).get<std::size_t>());
    return [&out](std::string_view piece) { out.write(piece); };
  });
  table[metadata_key]["tune_checksum"] = sum;
  seek(0);
  out.write(header_of(table));
  out.close();
}

void write_plain(const std::filesystem::path& file, const std::map<std::string, Tensor>& tensors) {
  Order order;
  for (const auto& [name, tensor] : tensors) order.emplace_back(name, &tensor);
  Descriptor out(file, O_WRONLY | O_CREAT | O_TRUNC);
  out.write(header_of(lay_out(order, {{"format", "pt"}})));
  for (const auto& entry : order) out.write(entry.second->bytes);
  out.close();
}

Contents parse(std::string_view bytes) {
  std::uint64_t length = 0;
  if (bytes.size() >= word) std::memcpy(&length, bytes.data(), word);
  if (bytes.size() < word || length > bytes.size() - word) throw Error("it ends inside its header");
  const Json table = parse_json(bytes.substr(word, length));
  if (!table.is_object()) throw Error("its header is not an object");
  const std::string_view data = bytes.substr(word + length);

  Contents contents;
  std::string expected_sum;
  std::size_t covered = 0;
  for (const auto& [name, entry] : table.get_ref<const Json::object_t&>()) {
    if (name == metadata_key) {
      contents.description = read_text(entry, "tune");
      contents.python_description = read_text(entry, "tune_python");
      expected_sum = read_text(entry, "tune_checksum");
      continue;
    }
    try {
      covered += (contents.tensors[name] = read_tensor(entry, data)).bytes.size();
    } catch (const Error& error) {
      throw Error(fmt::format("tensor \"{}\": {}", printable(name), error.what()));
    }
  }
  if (covered != data.size()) throw Error("its tensors do not add up to its size");
  add_tied_names(table.value(metadata_key, Json()), contents);
  const bool is_ours = !contents.description.empty() || !expected_sum.empty();
  if (is_ours && checksum(contents) != expected_sum) throw Error("its checksum does not match");
  return contents;
}

File::File(const std::filesystem::path& file) {
  const Descriptor source(file, O_RDONLY);
  const std::size_t size = std::filesystem::file_size(file);
  if (size > 0) bytes_ = map_file(source, size);
  try {
    contents_ = parse({bytes_.get(), size});
  } catch (const Error& error) {
    throw Error(fmt::format("the file is damaged: {}", error.what()));
  }
}

}  // namespace tune::safetensors
