// Trainables for PBT, PB2 and `tune verify`, and for their benchmarks.

#include <unistd.h>

#include <array>
#include <chrono>
#include <cmath>
#include <random>
#include <thread>

#include "tune/core/descriptor.hpp"
#include "tune/core/json_text.hpp"
#include "tune/core/random.hpp"
#include "tune/worker.hpp"

namespace {

namespace fs = std::filesystem;
using tune::Json;
using tune::Trial;

void sleep_s(double seconds) {
  std::this_thread::sleep_for(std::chrono::duration<double>(seconds));
}

// Tracks `state`, in a checkpoint of at least "ballast" bytes that takes "load_s" to load.
tune::Tracked track(Trial& trial, Json& state) {
  const auto ballast = trial.config().get<std::size_t>("ballast", 0);
  return trial.track(
      [&state, ballast](const fs::path& dir) {
        tune::write_file(dir / "state", tune::to_text(state) + std::string(ballast, ' '));
      },
      [&](const fs::path& dir) {
        sleep_s(trial.config().get<double>("load_s", 0));
        const std::string text = tune::read_file(dir / "state");
        state = tune::parse_json(std::string_view(text).substr(0, text.find(' ')));
      });
}

// Gains the parameter that "gain" names, by default "x", at each step.
void climb(Trial& trial) {
  const tune::Config& config = trial.config();
  const auto has_role = [&](const char* role) {
    return config.get<std::int64_t>(role, -1) == trial.id();
  };
  Json state{{"score", 0.0}, {"timesteps", 0}, {"path", ""}};
  const auto tracked = track(trial, state);
  while (trial.iteration() < config.get<std::int64_t>("steps", 1'000'000)) {
    if (has_role("crasher") && trial.iteration() == 2) throw std::runtime_error("crash");
    if (has_role("quitter") && trial.iteration() == 3) return;
    while (has_role("sleeper") && !fs::exists("go")) sleep_s(0.005);
    sleep_s(config.get<double>("step_s", 0));
    const auto gain = config.get<double>(config.get("gain", "x"));
    const int draw = std::rand();  // NOLINT(misc-predictable-rand): it is to be predictable
    const double luck = config.get<double>("luck", 0) * (draw % 1000) / 1000;
    state["score"] = state["score"].get<double>() + gain + luck;
    state["timesteps"] = state["timesteps"].get<int>() + config.get<int>("batch", 1);
    if (config.get<bool>("trace", false))
      state["path"].get_ref<std::string&>() += std::to_string(trial.id());
    tune::Metrics metrics(state);
    if (has_role("diverger") && trial.start_reason() == tune::StartReason::fresh)
      metrics.set("score", std::nan(""));
    metrics.set("pid", ::getpid());
    metrics.set("seed", trial.seed());
    trial.report(metrics);
  }
}

// The toy of Jaderberg et al. (2017), section 3.1.
void paper_toy(Trial& trial) {
  const std::array h{trial.config().get<double>("h0"), trial.config().get<double>("h1")};
  Json theta{0.9, 0.9};
  const auto tracked = track(trial, theta);
  while (true) {
    double score = 1.2;
    for (std::size_t i = 0; i < h.size(); ++i) {
      constexpr double step_size = 0.05;
      const double moved = theta[i].get<double>() * (1 - (2 * step_size * h.at(i)));
      theta[i] = moved;
      score -= moved * moved;
    }
    trial.report({{"score", score}});
  }
}

// A step gains up to 1, plus noise, the nearer the config is to a best one that drifts: over 100
// steps from lr 10^-1.5 to 10^-4.5, and from mix 0.2 to 0.8.
void drift(Trial& trial) {
  const double decades = std::log10(trial.config().get<double>("lr"));
  const auto mix = trial.config().get<double>("mix");
  Json score = 0.0;
  const auto tracked = track(trial, score);
  while (trial.iteration() < 100) {
    const double progress = static_cast<double>(trial.iteration()) / 100;
    const double distance = std::hypot((decades - std::lerp(-1.5, -4.5, progress)) / 0.8,
                                       (mix - std::lerp(0.2, 0.8, progress)) / 0.3);
    // A clone has its donor's seed.
    const double noise =
        0.1 * tune::Random(trial.seed()).split(trial.id()).split(trial.iteration()).normal();
    score = score.get<double>() + std::exp(-distance * distance / 2) + noise;
    trial.report({{"score", score}});
  }
}

// Descent with momentum, which has the mistake that "fault" names, and "noise" of its own.
void descend(Trial& trial) {
  const tune::Config& config = trial.config();
  const auto fault = config.get("fault", "");
  static const auto first_lr = config.get<double>("lr");
  static double leftover = 0;
  const double lr = fault == "static_config" ? first_lr : config.get<double>("lr");
  const auto momentum = config.get<double>("momentum", 0.9);
  Json state{{"position", 1.0}, {"velocity", fault == "static_state" ? leftover : 0.0}, {"lr", lr}};
  const auto tracked = track(trial, state);
  if (fault == "untracked_optimizer") state["velocity"] = 0.0;
  if (fault != "overwritten_rate") state["lr"] = lr;
  std::random_device entropy;
  int seconds = 0;
  while (true) {
    const auto position = state["position"].get<double>();
    const double gradient =
        position + (config.get<double>("noise", 0) * std::normal_distribution()(entropy));
    state["velocity"] = leftover = (momentum * state["velocity"].get<double>()) + gradient;
    state["position"] = position - (state["lr"].get<double>() * leftover);
    const bool is_coarse = config.get<bool>("coarse", false);
    // It depends on the rate only at the very start.
    const double coarse_score = static_cast<double>(trial.iteration()) + (position < 1 ? 0 : lr);
    const bool is_scored = trial.iteration() >= config.get<int>("scored_from", 0);
    trial.report({{"score", is_scored ? Json(is_coarse ? coarse_score : -position) : Json()},
                  {"position", is_coarse ? position : 0},
                  {"lr", lr},
                  {"decayed_lr", lr * std::pow(0.9, trial.iteration())},
                  {"seconds", config.get<bool>("clock", false) ? ++seconds : 0},
                  {"pid", ::getpid()}});
  }
}

// Reports when it reports, and whether this is a clone's first result.
void stamp(Trial& trial) {
  Json state = 0;
  const auto tracked = track(trial, state);
  bool is_new_clone = trial.start_reason() == tune::StartReason::cloned;
  while (true) {
    sleep_s(is_new_clone ? 0 : trial.config().get<double>("step_s"));
    const std::chrono::duration<double> now = std::chrono::steady_clock::now().time_since_epoch();
    trial.report({{"score", trial.id()},
                  {"at", now.count()},
                  {"cloned", std::exchange(is_new_clone, false)}});
  }
}

}  // namespace

int main(int argc, char** argv) {
  return tune::serve(argc, argv,
                     {{"climb", climb},
                      {"paper_toy", paper_toy},
                      {"drift", drift},
                      {"descend", descend},
                      {"stamp", stamp}});
}
