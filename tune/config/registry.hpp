#pragma once

#include <concepts>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "tune/config/options.hpp"
#include "tune/core/objective.hpp"
#include "tune/core/scheduler.hpp"
#include "tune/core/searcher.hpp"
#include "tune/core/space.hpp"

namespace tune {

/// What a factory gets to know of the experiment when it makes a scheduler or searcher.
struct Problem {
  Space space{Space::Object{}};
  Objective objective;
  std::uint64_t seed = 0;
  /// `countless` for no limit.
  std::int64_t num_samples = 1;
  /// The scheduler's traits. Set only for a searcher's factory.
  Scheduler::Traits scheduler;
  /// False on a resume. Configs that only look mistaken are refused in a new experiment alone.
  bool is_new = true;
};

/// Makes a scheduler or searcher. It reads and checks its own options.
template <class Algorithm>
using Factory = std::function<std::unique_ptr<Algorithm>(Options& options, const Problem& problem)>;

/// The algorithms of one kind that a config can name as its "type".
template <class Algorithm>
class Catalogue {
 public:
  /// Case, underscores and a trailing "Scheduler" do not matter in `name` or its `aliases`. A later
  /// entry takes the place of an earlier one.
  void add(const std::string& name, Factory<Algorithm> factory,
           std::vector<std::string> aliases = {});

  /// Makes the one that the "type" in `options` names.
  std::unique_ptr<Algorithm> make(Options& options, const std::string& default_type,
                                  const Problem& problem) const;

 private:
  struct Entry {
    std::string name;
    Factory<Algorithm> factory;
    std::vector<std::string> aliases;
  };
  // Latest first.
  std::vector<Entry> entries_;
};

/// A program that serves trainables, and the arguments that its workers are started with.
struct Program {
  Program() = default;
  template <std::convertible_to<std::filesystem::path> Path>
  Program(Path file, std::vector<std::string> words = {})
      : path(std::move(file)), arguments(std::move(words)) {}

  std::filesystem::path path;
  std::vector<std::string> arguments;
};

/// Everything that a config can refer to by name.
struct Registry {
  Catalogue<Scheduler> schedulers;
  Catalogue<Searcher> searchers;
  /// Each trainable's name, and the program that serves it under that name.
  std::map<std::string, Program> trainables;
  /// Where tune is installed; empty until `use_installation`.
  std::filesystem::path installation;

  /// Adds the built-in trainables under that prefix, and lets configs use Python, scripts and the
  /// nodes of a Slurm allocation.
  void use_installation(const std::filesystem::path& prefix);
};

}  // namespace tune
