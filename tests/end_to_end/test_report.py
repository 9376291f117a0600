"""`tune report`, in a headless Chromium that has no network."""

import shutil

import moocore
import pytest
from playwright.sync_api import sync_playwright
from populations import UNIT, population

HOSTILE = [
    "</script><script>window.owned=1</script>",
    '<img src=x onerror="window.owned=1">',
    '<a href="javascript:window.owned=1">x</a>',
    "<!--<script>",
    "{{data}} %{x} $x$ &amp; \u2028\x00",
    "__proto__",
]
EVERY = ["best-so-far", "curves", "parallel", "slices", "importance", "timeline"]
DRAWN = """plots => plots.map(plot => [...plot.querySelectorAll('.trace path')]
    .some(path => path.getBBox().width > 0))"""


@pytest.fixture(scope="module")
def browser():
    if not shutil.which("chromium"):
        pytest.skip("there is no chromium")
    with sync_playwright() as playwright:
        offline = ["--host-resolver-rules=MAP * ~NOTFOUND"]
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=offline)


@pytest.fixture
def open_report(browser):
    page = browser.new_page(viewport={"width": 1300, "height": 900}, offline=True)
    complaints = []
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", lambda error: complaints.append(error))
    page.on(
        "request", lambda request: request.url.startswith("file:") or complaints.append(request)
    )

    def open_it(lab, sections):
        assert lab.tune("report", lab.dir).stdout == f"{lab.dir}/report.html\n"
        page.goto(f"file://{lab.dir}/report.html")
        assert (
            page.eval_on_selector_all("main section", "all => all.map(each => each.id)") == sections
        )
        for name in sections:
            drawn = page.eval_on_selector_all(f"#{name} .plot", DRAWN)
            assert set(drawn) == {True}, name
        return page

    yield open_it
    assert complaints == []
    assert page.evaluate("window.owned") is None
    assert page.locator("body img, .plot a:not(.modebar-btn)").count() == 0
    page.close()


def column(page, index):
    return page.locator(f"#trials td:nth-child({index})").all_text_contents()


def test_an_asha_report_draws_every_plot_and_shows_hostile_text_as_text(lab, open_report):
    params = {"x": UNIT, HOSTILE[0]: {"choice": HOSTILE}, "steps": 9, "step_s": 0.002}
    params["o"] = {"choice": [{"m": {"loguniform": [1e-5, 1]}}, {"list": [1, None]}]}
    params |= {"fault": HOSTILE[1], "fault_trials": [7]}
    lab.configure("walk", params, name=HOSTILE[1], num_samples=60, scheduler="asha").run(status=1)
    page = open_report(lab, EVERY)
    assert page.text_content("h1") == HOSTILE[1]
    assert set(HOSTILE[:4]) < set(column(page, 7))
    assert page.locator("#importance .ytick").all_text_contents()[0] == "x"
    assert any(
        text.startswith("<img src=x") for text in page.locator("#slices .xtick").all_text_contents()
    )
    page.evaluate(
        "Plotly.Fx.hover(document.querySelector('#slices .plot'), "
        "[{curveNumber: 0, pointNumber: 0}])"
    )
    assert "</script>" in page.text_content("#slices .hovertext")

    assert column(page, 1)[0] == str(lab.best()["trial"])
    page.click("#trials tbody tr")
    assert page.evaluate("document.querySelector('#curves .plot').data.at(-1).x.length") > 1
    page.click("#trials th")
    assert column(page, 1) == [str(trial) for trial in range(50)]
    page.click("#next")
    assert page.text_content("#page") == "51 to 60 of 60"
    page.fill("#filter", "error")
    assert "7" in column(page, 1)


def test_a_pbt_report_shows_the_lineage_and_the_schedules(lab, open_report):
    domains = {"lr": {"loguniform": [1e-5, 0.1]}, "mix": UNIT, HOSTILE[0]: HOSTILE}
    population(lab, {}, domains, trainable="drift", members=12, steps=20, synch=True).run()
    page = open_report(lab, [*EVERY[:2], "lineage", "schedules", *EVERY[2:]])
    assert page.locator("#schedules .plot").count() == 3
    winner = page.evaluate("data.population.winner.map(stretch => stretch.trial)")
    assert winner == [stretch["trial"] for stretch in lab.best()["schedule"]]


def test_a_report_of_ten_thousand_trials_stays_small_in_the_page(lab, open_report):
    lab.configure(
        "noop", {"x": UNIT, "steps": 2}, None, num_samples=10_000, tensorboard=False
    ).run()
    page = open_report(lab, EVERY)
    assert page.text_content("#page") == "1 to 50 of 10000"
    assert page.evaluate("document.querySelectorAll('*').length") < 20_000
    bars = page.eval_on_selector_all(
        "#timeline .trace path", "all => all.map(bar => bar.getBBox().width)"
    )
    assert min(bars) > 0


def test_a_report_opens_when_no_trial_has_a_score(lab, open_report):
    lab.configure("walk", {"curve": ["NaN", "Infinity"], "step_s": 0.01}).run()
    assert "No trial has a finite score" in open_report(lab, ["timeline"]).text_content("#best")


def test_a_report_shows_the_confirmation(lab, open_report):
    lab.configure("walk", {"x": UNIT, HOSTILE[0]: {"choice": HOSTILE}, "steps": 3}, num_samples=12)
    lab.run()
    lab.tune("confirm", lab.dir, "--seeds", 3)
    page = open_report(lab, ["confirmation", *EVERY])
    outcome = lab.best()["confirmation"]
    assert page.text_content("#confirmation p") == outcome["verdict"]
    shown = page.locator("#confirmation td:first-child").all_text_contents()
    assert shown == [str(each["trial"]) for each in outcome["trials"]]


def test_several_experiments_are_set_side_by_side(new_lab, browser):
    params = {"x": UNIT, "steps": 9, "note": HOSTILE[0]}
    labs = [
        new_lab().configure("walk", params, num_samples=9),
        new_lab().configure("walk", {**params, "note": HOSTILE[1]}, num_samples=9, scope="last"),
        new_lab().configure("walk", params, num_samples=9, mode="min", scheduler="asha"),
    ]
    for each in labs:
        each.run()
    lab, dirs = labs[0], [each.dir for each in labs]
    lab.tune("report", *dirs, status=2)
    lab.tune("report", *dirs, "--out", "both.html")
    page = browser.new_page(offline=True)
    page.goto(f"file://{lab.folder}/both.html")

    assert page.eval_on_selector_all("main .plot", DRAWN) == [True] * 4
    assert len(set(page.locator("#by-training-0 .legendtext").all_text_contents())) == 2
    ends = page.evaluate("data.experiments.map(each => each.records.at(-1).value)")
    assert ends == [each.best()["metrics"]["score"] for each in labs]
    rows = [row.locator("td").all_text_contents() for row in page.locator("#differences tr").all()]
    assert ["param_space.note", HOSTILE[0], HOSTILE[1], HOSTILE[0]] in rows
    assert ["scheduler.type", "fifo", "fifo", "asha"] in rows
    assert "num_samples" not in page.text_content("#differences")
    assert page.evaluate("window.owned") is None


@pytest.mark.parametrize("goals", [2, 3])
def test_a_report_plots_the_front_and_its_hypervolume(lab, open_report, goals):
    source = """
        def train(trial):
            x, y = trial.config["x"], trial.config["y"]
            for step in (1, 2):
                trial.report({"score": x * step - y, trial.config["name"]: x, "y": -y, "c": x + y})
        """
    names = ["score", HOSTILE[1], "y"][:goals]
    settings = {"metric": names, "mode": ["max", "min", "min"][:goals], "num_samples": 30}
    params = {"x": UNIT, "y": UNIT, "name": HOSTILE[1]}
    lab.configure_source(source, params, **settings, constraints={"c": {"below": 1.3}}).run()
    page = open_report(lab, ["front", "hypervolume", *EVERY[1:]])
    front = [[each["metrics"][name] for name in names] for each in lab.best()["trials"]]
    assert f"a Pareto front of {len(front)} results" in page.text_content("#best")
    assert {"front", "infeasible"} <= set(column(page, 4 + goals))
    growth = page.evaluate("data.tradeoff.hypervolume")
    maximise = [True, False, False][:goals]
    volume = moocore.hypervolume(front, ref=growth["reference"], maximise=maximise)
    assert growth["records"][-1]["value"] == pytest.approx(volume)
