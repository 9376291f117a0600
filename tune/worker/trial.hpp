#pragma once

#include <concepts>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <ranges>
#include <source_location>
#include <string>
#include <tuple>
#include <type_traits>
#include <typeindex>
#include <utility>

#include "tune/core/config.hpp"
#include "tune/core/start_reason.hpp"
#include "tune/worker/metrics.hpp"

namespace tune {

namespace worker {
class Attempt;
}
class Trial;
namespace detail {
class ClassRunner;
class Stackable;
/// For a function that has nothing to do after its loop: it is halted at a limit, as a class is.
void mark_endless(Trial& trial);
worker::Attempt& attempt_of(const Trial& trial);

/// Counts the writes to a tensor, or to those in a container, a pair or a tuple.
template <class T>
std::int64_t count_writes(const T& value) {
  if constexpr (requires { value._version(); }) {
    return value.defined() && !value.is_inference() ? value._version() : 0;
  } else if constexpr (std::ranges::forward_range<const T>) {
    using Item = std::ranges::range_value_t<const T>;
    std::int64_t count = 0;
    if constexpr (std::is_class_v<Item> && !std::same_as<Item, T>) {
      for (const auto& item : value) count += count_writes(item);
    }
    return count;
  } else if constexpr (requires {
                         std::tuple_size<T>{};
                         std::get<0>(value);
                       }) {
    return std::apply([](const auto&... items) { return (count_writes(items) + ...); }, value);
  } else {
    return 0;
  }
}

/// How to make a cached value of any type.
struct Recipe {
  std::type_index type;
  std::function<std::shared_ptr<const void>()> make;
  std::int64_t (*count_writes)(const void* value);
};
}  // namespace detail

/// Saves state into a folder, or loads it from one.
using StateCallback = std::function<void(const std::filesystem::path& dir)>;

/// Keeps state tracked. Declare it after the objects that it tracks: when the function returns,
/// its destructor makes the last save while they still live.
class [[nodiscard]] Tracked {
 public:
  Tracked(Tracked&&) noexcept = default;
  Tracked& operator=(Tracked&&) = delete;
  ~Tracked();

 private:
  friend class Trial;
  explicit Tracked(std::shared_ptr<worker::Attempt> attempt) : attempt_(std::move(attempt)) {}

  std::shared_ptr<worker::Attempt> attempt_;
};

/// A trainable's view of the trial that it runs. Use it from the thread that it was handed to.
class Trial {
 public:
  explicit Trial(std::shared_ptr<worker::Attempt> attempt) : attempt_(std::move(attempt)) {}

  [[nodiscard]] const Config& config() const;
  [[nodiscard]] std::int64_t id() const;
  /// Below 2^31. The set-up's generators start from it plus the rank. A clone has its donor's, and
  /// so draws the same split of the data.
  [[nodiscard]] std::uint64_t seed() const;
  /// The number of results this trial has reported, restored ones included. The first read after
  /// the last `track` is where the loop begins, and the generators are restored.
  [[nodiscard]] std::int64_t iteration(
      const std::source_location& place = std::source_location::current()) const;
  /// Which of the trial's workers this is, from 0, and how many it has.
  [[nodiscard]] std::int64_t rank() const;
  [[nodiscard]] std::int64_t world_size() const;
  /// "cuda:0" or "cpu". Workers of one trial on one machine see each other's GPUs, so theirs count
  /// up.
  [[nodiscard]] const std::string& device() const;
  /// The trial's own folder, which this creates.
  [[nodiscard]] std::filesystem::path dir() const;
  [[nodiscard]] StartReason start_reason() const;

  /// Ends an iteration. Checkpoints are saved in here, so call it last in the loop's body. When
  /// the trial is to stop, it unwinds the function with something that is not a std::exception.
  void report(const Metrics& metrics);
  /// The same, with a folder or file that holds the state at this result. tune copies it if it is
  /// to be kept, so it is yours to delete or overwrite afterwards.
  void report(const Metrics& metrics, const std::filesystem::path& checkpoint);

  /// For a trainable that passes its own checkpoints to `report`: the one to start from, if any.
  /// It is a file if a file was passed. Read it before the first `report`, and do not change it.
  [[nodiscard]] std::optional<std::filesystem::path> checkpoint() const;

  /// What `make()` returns, made once per process, key, and value of the parameters that `make`
  /// reads from the config. Put any variable that it depends on into the key. A tensor that an
  /// earlier trial has changed in place is made again. Whichever trial comes first, `make`
  /// finds the generators seeded by the key alone, and the trial finds them untouched.
  template <class Make>
  const auto& cached(const std::string& key, Make&& make) {
    using Value = std::remove_cvref_t<std::invoke_result_t<Make&>>;
    const auto make_shared = [&] { return std::shared_ptr<const void>(new Value(make())); };
    const auto count = [](const void* value) {
      return detail::count_writes(*static_cast<const Value*>(value));
    };
    return *static_cast<const Value*>(
        find_or_make(key, {.type = typeid(Value), .make = make_shared, .count_writes = count}));
  }

  /// Loads the state now if the trial has a checkpoint, and saves it whenever one is due. Each
  /// name gets a folder of its own in the checkpoint. Call it before the first `report`.
  Tracked track(const std::string& name, StateCallback save, const StateCallback& load);

  /// The same, in the checkpoint's top folder.
  Tracked track(StateCallback save, const StateCallback& load) {
    return track("", std::move(save), load);
  }

  /// The same for anything with `save(dir)` and `load(dir)`, such as a TorchState. A temporary is
  /// kept; anything else must outlive the guard.
  template <class State>
    requires requires(State state, const std::filesystem::path& dir) {
      state.save(dir);
      state.load(dir);
    }
  Tracked track(const std::string& name, State&& state) {
    struct Holder {
      State held;
    };
    const auto holder = std::make_shared<Holder>(Holder{std::forward<State>(state)});
    std::function<Json()> generators;
    if constexpr (requires { holder->held.generator_states(); }) {
      generators = [holder] { return holder->held.generator_states(); };
    }
    return track_state(
        name, [holder](const auto& dir) { holder->held.save(dir); },
        [holder](const auto& dir) { holder->held.load(dir); }, std::move(generators));
  }

 private:
  friend worker::Attempt& detail::attempt_of(const Trial& trial);
  friend class TrainFunction;

  Tracked track_state(const std::string& name, StateCallback save, const StateCallback& load,
                      std::function<Json()> generators);
  void run_returning(const std::function<Metrics()>& train);

  const void* find_or_make(const std::string& key, const detail::Recipe& recipe);

  std::shared_ptr<worker::Attempt> attempt_;
};

/// Anything that can be called with a Trial. If it returns Metrics, those are the trial's summary;
/// or its one result, if it has reported none.
class TrainFunction : public std::function<void(Trial&)> {
 public:
  TrainFunction() = default;

  template <std::invocable<Trial&> Function>
    requires(!std::same_as<Function, TrainFunction>)
  TrainFunction(Function train)
      : std::function<void(Trial&)>([train = std::move(train)](Trial& trial) mutable {
          if constexpr (std::same_as<std::invoke_result_t<Function&, Trial&>, Metrics>) {
            trial.run_returning([&] { return train(trial); });
          } else {
            train(trial);
          }
        }) {}

  /// Null unless it comes from `tune::stacked`.
  [[nodiscard]] const detail::Stackable* stackable() const { return stackable_.get(); }

 private:
  friend class detail::Stackable;
  std::shared_ptr<const detail::Stackable> stackable_;
};

}  // namespace tune
