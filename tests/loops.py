"""The trainables of loop_worker.cpp and loop_worker.py."""

import pytest
from harness import PROGRAMS

LANGUAGES = ["C++", "Python"]
EACH_LANGUAGE = pytest.mark.parametrize("language", LANGUAGES)


def loop(lab, language, name, params=None, **settings):
    if language == "C++":
        return lab.configure(name, params, "loop_worker", **settings)
    if language == "Python without source":
        (lab.folder / "bare.py").write_text(f"exec({(PROGRAMS / 'loop_worker.py').read_text()!r})")
        return lab.configure({"python": f"bare.py:{name}"}, params, None, **settings)
    return lab.configure_python(name, params, "loop_worker.py", **settings)
