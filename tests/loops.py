"""The trainables of loop_worker.cpp and loop_worker.py."""

import pytest

LANGUAGES = ["C++", "Python"]
EACH_LANGUAGE = pytest.mark.parametrize("language", LANGUAGES)


def loop(lab, language, name, params=None, **settings):
    if language == "C++":
        return lab.configure(name, params, "loop_worker", **settings)
    return lab.configure_python(name, params, "loop_worker.py", **settings)
