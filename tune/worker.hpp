#pragma once

// Everything that a trainable needs. Link tune::worker.

#include "tune/worker/lane.hpp"
#include "tune/worker/serve.hpp"
#include "tune/worker/trainable.hpp"
#include "tune/worker/trial.hpp"
