// The heading, and a function for each plot.
"use strict";

const scored = data.trials.filter((trial) => trial.best !== null);
const rankOf = new Map(scored.map((trial, rank) => [trial.id, rank]));
// The shades take the best 2%, 8%, 22%, 50% and all.
const shadeOf = (id) => [0.02, 0.08, 0.22, 0.5, Infinity].findIndex((share) => (rankOf.get(id) ?? 1e9) <= share * scored.length);
const sampled = (shown) => (shown < scored.length ? ` It shows ${shown} of ${scored.length} trials: the best, and an even sample of the rest.` : "");
const about = (trial) => [
  `trial ${trial.id}: ${label(trial.best)}`,
  ...data.parameters.slice(0, 12).flatMap((name, i) => (trial.values[i] === null ? [] : [`${label(name)} = ${label(trial.values[i])}`])),
].join("<br>");

// Each shows a trial in its plot's last trace.
const markers = [];
function markable(plot, traceOf) {
  markers.push((trial) => {
    const { x, y } = traceOf(trial);
    Plotly.restyle(plot, { x: [x], y: [y] }, plot.data.length - 1);
  });
}

function byShade(items, idOf, lineOf, more) {
  return shades.map((colour, shade) =>
    bundle(items.filter((item) => shadeOf(idOf(item)) === shade).map(lineOf), colour, shade === 0 ? 2 : 1, more)).reverse();
}

function heading() {
  document.title = `${show(data.name)} · tune`;
  const best = scored.length ? `Best ${show(data.metric)}: ${show(scored[0].best)}, from trial ${scored[0].id}` : `No trial has a finite ${show(data.metric)} yet.`;
  const texts = { name: show(data.name), summary: data.summary, best: data.tradeoff?.headline ?? best, "best-config": data.best_config, config: data.config };
  for (const [id, text] of Object.entries(texts)) document.getElementById(id).textContent = text;
  document.getElementById("best-config").parentElement.hidden = !data.best_config;
  for (const warning of data.warnings) element(document.getElementById("warnings"), "li", warning);
}

function confirmation({ verdict, rows, trials }) {
  const box = section("confirmation", "Confirmation", verdict, true);
  plainTable(box, rows);
  const places = trials.map((_, place) => place);
  const runs = trials.flatMap((trial, place) => trial.scores.map((score, seed) => [place - 0.12, score, `seed ${seed + 1}: ${label(score)}`]));
  const dots = (name, values, marker, more) => ({ name, x: places, y: values, text: values.map((each) => label(each)), mode: "markers", marker, ...more });
  draw(box, [
    dots("in the search", trials.map((trial) => trial.search_score), { color: colours.marked, symbol: "x", size: 8 }),
    bundle([runs], colours.faint, 1, { name: "a fresh seed", mode: "markers", marker: { color: "#94a3b8" } }),
    dots("mean and standard error", trials.map((trial) => trial.mean), { color: colours.main, size: 9 },
      { error_y: { array: trials.map((trial) => trial.standard_error), color: colours.main } }),
  ], {
    xaxis: { tickvals: places, ticktext: trials.map((trial) => `trial ${trial.trial}`), range: [-0.5, trials.length - 0.5] },
    yaxis: titled(data.metric), showlegend: true, legend: { orientation: "h", y: 1, yanchor: "bottom" },
  });
}

function tradeoffs(tradeoff) {
  const { metrics, maximise, bounds, front } = tradeoff;
  const hasFront = maximise.length > 1;
  const trials = atMost(2000, tradeoff.trials);
  const note = `A dot is a trial's best result. ${hasFront ? "No result beats a blue one in every objective." : "Blue is the best."}${bounds.length ? " A cross breaks a constraint." : ""}`;
  const box = section("front", hasFront ? "Pareto front" : "Constraints", note + sampled(trials.length), metrics.length > 2);
  const grid = element(box, "div", "", "pairs");
  for (const [x, y] of pairsOf(metrics.length).filter(([x, y]) => y === 0 || x < maximise.length)) {
    const dots = (points, marker) => ({
      x: points.map((point) => point.values[x]), y: points.map((point) => point.values[y]), text: points.map((point) => aboutPoint(tradeoff, point)), mode: "markers", marker,
    });
    const [xaxis, yaxis] = [x, y].map((k) => {
      const values = [...trials, ...front].map((point) => point.values[k]);
      const axis = metricAxis(values, { metric: metrics[k], maximise: maximise[k] });
      // The axis may leave out the far worst, but nothing on the front.
      const place = axis.type === "log" ? Math.log10 : (value) => value;
      if (axis.range && (k >= maximise.length || front.some(({ values }) => place(values[k]) < axis.range[0] || place(values[k]) > axis.range[1]))) delete axis.range;
      return axis;
    });
    const line = { color: colours.bad, width: 1, dash: "dash" };
    const shapes = bounds.flatMap(({ metric, value }) => [
      ...(metric === x ? [{ type: "line", x0: value, x1: value, y0: 0, y1: 1, yref: "paper", line }] : []),
      ...(metric === y ? [{ type: "line", y0: value, y1: value, x0: 0, x1: 1, xref: "paper", line }] : []),
    ]);
    const marked = (trial) => dots([...tradeoff.trials, ...front].filter((point) => point.trial === trial?.id), { color: colours.marked, size: 11 });
    markable(draw(grid, [
      dots(trials.filter((point) => !point.feasible), { color: "#f0a3a3", symbol: "x", size: 7 }),
      dots(trials.filter((point) => point.feasible), { color: "#a8b1c0", size: 6 }),
      frontTrace(tradeoff, [x, y], colours.main), marked(),
    ], { xaxis, yaxis, shapes }), marked);
  }
}

function hypervolume({ reference, records }) {
  const corner = reference.map((value, k) => `${show(data.tradeoff.metrics[k])} ${show(value)}`).join(", ");
  const box = section("hypervolume", "Hypervolume", `How much the front dominates, measured from ${corner}. Once it is flat, more trials gain little.`);
  overTime(box, records, () => ({ ...titled("hypervolume"), rangemode: "tozero" }));
}

function bestSoFar() {
  overTime(section("best-so-far", "Best so far", "A dot is a result that beat all before it."), data.records, metricAxis);
}

function overTime(box, all, axisFor) {
  const records = atMost(2000, all.toReversed()).reverse();
  const points = records.map((each) => [each.seconds, each.value, `trial ${each.trial}: ${label(each.value)}`]);
  const line = { color: colours.main, width: 2, shape: "hv" };
  draw(box, [
    bundle([[...points, [data.seconds, points.at(-1)[1]]]], colours.main, 2, { line, text: undefined }),
    bundle([points], colours.main, 2, { mode: "markers", marker: { color: colours.main } }),
  ], { xaxis: titled("seconds"), yaxis: axisFor(records.map((each) => each.value)) });
}

function learningCurves() {
  const curves = data.curves.filter((curve) => curve.x.length);
  const lineOf = (curve) => curve.x.map((x, i) => [x, curve.y[i], `trial ${curve.trial} at ${x}: ${label(curve.y[i])}`]);
  const ends = {
    x: curves.map((curve) => curve.x.at(-1)), y: curves.map((curve) => curve.y.at(-1)), mode: "markers",
    marker: { size: 4, color: curves.map((curve) => shades[shadeOf(curve.trial)]) },
  };
  const marked = (trial) => bundle(curves.filter((curve) => curve.trial === trial?.id).map(lineOf), colours.marked, 3);
  markable(draw(
    section("curves", "Learning curves", `Darker is better.${sampled(curves.length)}`),
    [...byShade(curves, (curve) => curve.trial, lineOf), ends, marked()],
    { xaxis: titled("iteration"), yaxis: metricAxis(curves.flatMap((curve) => curve.y)) },
  ), marked);
}

function parallelCoordinates(indices) {
  const trials = atMost(600, scored);
  // The last axis is the rank, labelled with the metric, so that no outlier squeezes it.
  const height = (rank) => 1 - rank / Math.max(scored.length - 1, 1);
  const scales = indices.map((i) => scaleOf(scored.map((trial) => trial.values[i]), data.log_scales[i]));
  const lineOf = (trial) => [
    ...indices.map((i, axis) => [axis, trial.values[i] === null ? -0.1 : scales[axis].unit(trial.values[i]), about(trial)]),
    [indices.length, height(rankOf.get(trial.id)), about(trial)],
  ];
  const tick = (x, y, value) => ({ x, y, text: label(value, 16), showarrow: false, xanchor: "left", bgcolor: "#fffc", font: { size: 11 } });
  const ranks = [...new Set([0, 0.25, 0.5, 0.75, 1].map((share) => Math.round(share * (scored.length - 1))))];
  const names = [...indices.map((i) => data.parameters[i]), data.tradeoff ? "rank" : data.metric];
  const marked = (trial) => bundle(rankOf.has(trial?.id) ? [lineOf(trial)] : [], colours.marked, 3);
  markable(draw(
    section("parallel", "Parallel coordinates", `A line for each trial; darker is better. The last axis is spaced by rank. An inactive parameter lies below its axis.${sampled(trials.length)}`, true),
    [...byShade(trials, (trial) => trial.id, lineOf), marked()],
    {
      xaxis: { side: "top", tickvals: names.map((_, axis) => axis), ticktext: names.map((name) => label(name, 24)), gridcolor: "#6b7280", ticklabeloverflow: "allow",
        range: [-0.06 * indices.length, 1.08 * indices.length] },
      yaxis: { visible: false }, margin: { t: 30, r: 12, b: 8, l: 12 },
      annotations: [
        ...scales.flatMap((scale, axis) => scale.ticks.map((value) => tick(axis, scale.unit(value), value))),
        ...ranks.map((rank) => tick(indices.length, height(rank), data.tradeoff ? rank + 1 : scored[rank].best)),
      ],
    },
  ), marked);
}

function slices(indices) {
  const trials = atMost(1000, scored).reverse();
  const grid = element(section("slices", "Each parameter against the score", `A dot is a trial's best result.${sampled(trials.length)}`, true), "div", "", "multiples");
  for (const i of indices) {
    const scale = scaleOf(trials.map((trial) => trial.values[i]), data.log_scales[i]);
    draw(grid, [{
      x: trials.map((trial) => scale.at(trial.values[i])), y: trials.map((trial) => trial.best), text: trials.map(about), mode: "markers",
      marker: { size: 6, color: trials.map((trial) => shades[shadeOf(trial.id)]), line: { color: "#64748b", width: 0.4 } },
    }], { xaxis: { ...titled(data.parameters[i]), ...scale.axis }, yaxis: metricAxis(trials.map((trial) => trial.best)) });
  }
}

function importance(indices) {
  if (!data.importances) return section("importance", "Parameter importance", "This needs at least 10 trials.");
  const rows = indices.map((_, row) => row);
  const shares = indices.map((i) => data.importances[i]);
  return draw(
    section("importance", "Parameter importance", "How much of the trials' ranking a random forest loses without each parameter."),
    [{ type: "bar", orientation: "h", x: shares, y: rows, text: shares.map((share) => `${(100 * share).toFixed(1)}%`), textposition: "auto", marker: { color: colours.main } }],
    { xaxis: { tickformat: ".0%", rangemode: "tozero" }, yaxis: { tickvals: rows, ticktext: indices.map((i) => label(data.parameters[i], 24)), autorange: "reversed" } },
  );
}

function timeline() {
  // A lane is a slot: the next attempt takes the one that its process had, or else any that is free.
  const lanes = [];
  // A bar is at least about a pixel long, and one that the last of its kind already covers is left out.
  const pixel = data.seconds / 600;
  const covered = new Map();
  const lines = Map.groupBy(data.attempts.flatMap((attempt) => {
    const isFree = (last) => last.to <= attempt.from;
    const own = lanes.findIndex((last) => isFree(last) && last.pid === attempt.pid);
    const lane = [own, lanes.findIndex(isFree), lanes.length].find((place) => place >= 0);
    lanes[lane] = attempt;
    const place = [attempt.nodes, attempt.gpus && `GPU ${attempt.gpus}`, `process ${attempt.pid}`].filter(Boolean).join(", ");
    const text = `trial ${attempt.trial}, ${attempt.ending}<br>${label(place, 100)}`;
    const kind = `${lane} ${attempt.ending}`;
    if (attempt.to <= covered.get(kind)) return [];
    const to = Math.max(attempt.to - Math.min((attempt.to - attempt.from) / 4, pixel), attempt.from + pixel);
    covered.set(kind, to);
    return [{ ending: attempt.ending, line: [[attempt.from, lane, text], [to, lane, text]] }];
  }), (each) => each.ending);
  const inks = { finished: colours.good, "ended by the scheduler": colours.main, paused: "#a78bfa", failed: colours.bad, "stack failed": "#f59e0b", unfinished: colours.faint };
  const width = Math.max(1, Math.min(28, 170 / lanes.length));
  // Plotly would simplify a bar of about a pixel to a point, which draws nothing.
  const bars = (each, name) => bundle(each.map(({ line }) => line), inks[name], width, { name }, { simplify: false });
  draw(
    section("timeline", "Workers", "A bar is one attempt at a trial. A gap is time spent starting, cleaning up or idle."),
    [...lines].map(([ending, each]) => bars(each, ending)),
    {
      xaxis: titled("seconds"), yaxis: { ...titled("slot"), range: [lanes.length - 0.5, -0.5], dtick: Math.ceil(lanes.length / 10) },
      showlegend: true, legend: { orientation: "h", y: 1, yanchor: "bottom" },
    },
  );
}

function population({ exploits, members, winner }) {
  const path = (place) => winner.flatMap((each) => [each.from, each.to].map((x) => [x, place(each), `trial ${each.trial}`]));
  const arrows = exploits.map((each) => [[each.donor_at, each.donor], [each.at + 0.5, each.trial, `trial ${each.trial} clones ${each.donor}`]]);
  draw(section("lineage", "Lineage", "A blue line leads from a donor to its clone, at the dot. Orange is the descent of the best result.", true), [
    bundle(members.map((stretches) => [[0, stretches[0].trial], [stretches.at(-1).to, stretches[0].trial]]), colours.faint, 2),
    bundle(arrows, colours.main, 1),
    bundle(arrows.map((arrow) => arrow.slice(1)), colours.main, 1, { mode: "markers", marker: { color: colours.main } }),
    bundle([path((each) => each.trial)], colours.marked, 3),
  ], { xaxis: titled("iteration"), yaxis: { ...titled("trial"), autorange: "reversed", showgrid: false, dtick: Math.ceil(members.length / 16) } });

  const grid = element(section("schedules", "Schedules", "Each member's value over time. Orange is the schedule behind the best result.", true), "div", "", "multiples");
  data.parameters.forEach((name, i) => {
    if (members.every((stretches) => stretches.every((each) => each.values[i] === stretches[0].values[i]))) return;
    const scale = scaleOf(members.flat().map((each) => each.values[i]), data.log_scales[i]);
    const steps = (stretches) => stretches.flatMap((each) => [each.from, each.to].map((x) => [x, scale.at(each.values[i]), `trial ${each.trial}: ${label(each.values[i])}`]));
    draw(grid, [bundle(members.map(steps), colours.faint, 1), bundle([steps(winner)], colours.marked, 3)],
      { xaxis: titled("iteration"), yaxis: { ...titled(name), ...scale.axis } });
  });
}

heading();
if (data.confirmation) confirmation(data.confirmation);
const weightOf = (i) => data.importances?.[i] ?? 0;
const weightiest = data.parameters.map((_, i) => i).sort((a, b) => weightOf(b) - weightOf(a)).slice(0, 12);
if (data.tradeoff?.trials.length && data.tradeoff.metrics.length > 1) tradeoffs(data.tradeoff);
if (data.tradeoff?.hypervolume?.records.length) hypervolume(data.tradeoff.hypervolume);
if (data.records.length) bestSoFar();
if (data.curves.some((curve) => curve.x.length)) learningCurves();
if (data.population) population(data.population);
if (scored.length && weightiest.length) {
  parallelCoordinates(weightiest);
  slices(weightiest);
  importance(weightiest);
}
if (data.attempts.length) timeline();
