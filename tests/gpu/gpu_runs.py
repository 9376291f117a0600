"""What the GPU tests do with a lab."""

LANGUAGES = ["C++", "Python"]


def configure_in(language, lab, name, params=None, gpu=0.5, **settings):
    """The trainable of that name in torch_worker.cpp or gpu_worker.py."""
    settings["resources_per_trial"] = {"gpu": gpu}
    if language == "C++":
        return lab.configure(name, params, "torch_worker", **settings)
    return lab.configure_python(name, params, "gpu_worker.py", **settings)


def move(lab, gpu, steps):
    """Extends the experiment, with this share of a GPU."""
    changes = [f"stop.training_iteration={steps}", f"resources_per_trial.gpu={gpu}"]
    lab.resume(*(word for change in changes for word in ("--set", change)))
