"""`tune.run` in a real Jupyter kernel."""

import os
import shutil

import pytest
from driving import COUNTING, PRELUDE, expect_counted_once, is_waiting
from harness import PATIENCE_S, wait_for
from jupyter_client.manager import KernelManager
from playwright.sync_api import sync_playwright

RUN = "results = run(train, {'text': '<b>$x$</b>'}, num_samples=2, quiet=False)\nresults"


class Notebook:
    def __init__(self, lab):
        environment = {
            **os.environ,
            **lab.environment,
            "PYTHONPATH": str(lab.build / "share/tune/python"),
            "IPYTHONDIR": str(lab.folder / "ipython"),
        }
        self.kernel = KernelManager(connection_file=str(lab.folder / "kernel.json"))
        self.kernel.start_kernel(cwd=lab.folder, env=environment)
        self.client = self.kernel.client()
        self.client.start_channels()
        self.client.wait_for_ready(PATIENCE_S)
        self.outputs = []

    def start(self, cell):
        self.outputs, self.request = [], self.client.execute(cell, stop_on_error=False)

    def read_until(self, words):
        while words not in str(self.outputs[-1:]):
            message = self.client.get_iopub_msg(timeout=PATIENCE_S)
            if message["parent_header"].get("msg_id") == self.request:
                self.outputs.append((message["msg_type"], message["content"]))

    def finish(self):
        self.read_until("'execution_state': 'idle'")

    def run(self, cell):
        self.start(cell)
        self.finish()
        assert not self.shown("error")

    def shown(self, kind):
        return [content for each, content in self.outputs if each == kind]

    def close(self):
        self.client.stop_channels()
        self.kernel.shutdown_kernel(now=True)


@pytest.fixture
def new_notebook(lab):
    notebooks = []

    def start():
        notebooks.append(Notebook(lab))
        notebooks[-1].run(PRELUDE)
        notebooks[-1].run(COUNTING)
        return notebooks[-1]

    yield start
    for each in notebooks:
        each.close()


def test_a_cell_is_interrupted_and_resumes_in_another_kernel(lab, new_notebook):
    notebook = new_notebook()
    notebook.start(RUN)
    wait_for(lambda: is_waiting(lab))
    notebook.read_until("best score 5")
    notebook.kernel.interrupt_kernel()
    notebook.read_until("stopping")
    (lab.folder / "go").touch()
    notebook.finish()
    assert [error["ename"] for error in notebook.shown("error")] == ["KeyboardInterrupt"]
    assert lab.trials("status") == ["PAUSED"] * 2
    # The progress is one display, which is updated.
    (first,) = notebook.shown("display_data")
    assert notebook.shown("update_display_data")[-1]["transient"] == first["transient"]

    notebook = new_notebook()
    notebook.run(RUN)
    expect_counted_once(lab)
    assert {stream["name"] for stream in notebook.shown("stream")} == {"stdout"}
    # A run that ends before its first tick draws only once.
    frames = notebook.shown("display_data") + notebook.shown("update_display_data")
    assert "2/2 trials" in frames[-1]["data"]["text/html"]
    expect_a_table_and_plots(notebook.shown("execute_result")[0]["data"]["text/html"])


def expect_a_table_and_plots(html):
    if not shutil.which("chromium"):
        pytest.skip("there is no chromium")
    with sync_playwright() as playwright:
        offline = ["--host-resolver-rules=MAP * ~NOTFOUND"]
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=offline)
        page = browser.new_page(offline=True)
        page.set_content(html)
        cells = page.locator("tbody tr").first.locator("td").all_inner_texts()
        assert cells == ["0", "10", "<b>$x$</b>", "10", "TERMINATED"]
        page.frame_locator("iframe").locator("#curves .trace path").first.wait_for(state="attached")


def test_a_traceback_shows_the_cells_lines(lab, new_notebook):
    notebook = new_notebook()
    notebook.start("def broken(trial):\n    return {}['score']\nrun(broken)")
    notebook.finish()
    assert "return {}['score']" in notebook.shown("error")[0]["evalue"]
