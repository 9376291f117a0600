#include "tune/config/registry.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "tune/core/json_text.hpp"
#include "tune/core/text.hpp"

namespace tune {
namespace {

std::string normalised_type(std::string_view type) {
  constexpr std::string_view suffix = "scheduler";
  std::string plain = folded(type);
  if (plain.size() > suffix.size() && plain.ends_with(suffix)) {
    plain.resize(plain.size() - suffix.size());
  }
  return plain;
}

}  // namespace

template <class Algorithm>
void Catalogue<Algorithm>::add(const std::string& name, Factory<Algorithm> factory,
                               std::vector<std::string> aliases) {
  aliases.push_back(name);
  entries_.insert(entries_.begin(),
                  {.name = name, .factory = std::move(factory), .aliases = std::move(aliases)});
}

template <class Algorithm>
std::unique_ptr<Algorithm> Catalogue<Algorithm>::make(Options& options,
                                                      const std::string& default_type,
                                                      const Problem& problem) const {
  const std::string type = options.text("type", default_type);
  const std::string wanted = normalised_type(type);
  std::vector<std::string> names;
  for (const Entry& entry : entries_) {
    if (std::ranges::find(entry.aliases, wanted, normalised_type) != entry.aliases.end()) {
      options.resolve("type", entry.name);
      return entry.factory(options, problem);
    }
    names.push_back(entry.name);
  }
  std::ranges::sort(names);
  options.fail("type",
               fmt::format("unknown type {}. {}", to_excerpt(type), suggestion(wanted, names)));
}

// Each built-in trainable is a program of its name, so that the controller links no libtorch.
void Registry::use_installation(const std::filesystem::path& prefix) {
  installation = std::filesystem::absolute(prefix);
  std::error_code none;
  for (const auto& entry : std::filesystem::directory_iterator(installation / "libexec/tune", none))
    trainables.emplace(entry.path().filename(), entry.path());
}

template class Catalogue<Scheduler>;
template class Catalogue<Searcher>;

}  // namespace tune
