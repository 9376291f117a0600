// Gradient descent with momentum on a narrow bowl: a class trainable that needs no data.

#include <array>
#include <fstream>

#include "tune/worker.hpp"

namespace {

class Quadratic final : public tune::Trainable {
 public:
  void setup(const tune::Config& config) override {
    config.allow_only({"lr", "momentum"});
    lr_ = config.get<double>("lr", 0.01);
    momentum_ = config.get<double>("momentum", 0);
    axes_ = {};
  }

  bool reset_config(const tune::Config& config) override {
    setup(config);
    return true;
  }

  tune::Metrics step() override {
    double loss = 0;
    double curvature = 1;
    for (Axis& axis : axes_) {
      axis.velocity = (momentum_ * axis.velocity) - (lr_ * curvature * axis.position);
      axis.position += axis.velocity;
      loss += curvature * axis.position * axis.position / 2;
      curvature *= 10;
    }
    return {{"loss", loss}};
  }

  void save_checkpoint(const std::filesystem::path& dir) override {
    std::ofstream file(dir / "axes.bin", std::ios::binary);
    file.exceptions(std::ios::failbit | std::ios::badbit);
    file.write(reinterpret_cast<const char*>(axes_.data()), sizeof axes_);
    file.close();
  }

  void load_checkpoint(const std::filesystem::path& dir) override {
    std::ifstream file(dir / "axes.bin", std::ios::binary);
    if (!file.read(reinterpret_cast<char*>(axes_.data()), sizeof axes_)) {
      throw tune::Error("cannot read " + (dir / "axes.bin").string());
    }
  }

 private:
  struct Axis {
    double position = 1;
    double velocity = 0;
  };

  double lr_ = 0;
  double momentum_ = 0;
  std::array<Axis, 2> axes_;
};

}  // namespace

int main(int argc, char** argv) {
  return tune::serve(argc, argv, {{"quadratic", tune::trainable<Quadratic>()}});
}
