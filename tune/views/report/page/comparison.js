// Several experiments side by side.
"use strict";

// Okabe and Ito's colours, which the colour-blind can tell apart. Further experiments get dashes.
const inks = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000"];
const dashes = ["solid", "dash", "dot"];
const { experiments } = data;
const labels = experiments.map((each) => each.label);
const goalOf = (experiment) => experiment.tradeoff?.goals ?? `${experiment.maximise ? "highest" : "lowest"} ${experiment.metric}`;

function overview() {
  document.title = `${show(labels.join(", "))} · tune`;
  document.getElementById("name").textContent = `${experiments.length} experiments`;
  for (const each of experiments) {
    for (const warning of each.warnings) element(document.getElementById("warnings"), "li", `${show(each.label)}: ${warning}`);
  }
  const rows = [
    ["goal", goalOf],
    ["best", (each) => each.records.at(-1)?.value ?? null],
    ["from trial", (each) => each.best_trial],
    ["results on the front", (each) => (each.tradeoff?.hypervolume ? each.tradeoff.front.length : null)],
    ["confirmation", (each) => each.verdict],
    ["trials", (each) => each.trials],
    ["iterations", (each) => each.iterations],
    ["time", (each) => each.duration],
  ].map(([name, cell]) => [name, ...experiments.map(cell)]);
  plainTable(
    section("overview", "Overview", "The best of more trials is also luckier. To compare close scores, confirm each winner on fresh seeds.", true),
    [["", ...labels], ...rows.filter((row) => row.slice(1).some((cell) => cell !== null))],
  );
}

// `group` has one goal. `axis` is a field of each record, and of each experiment for its end.
function bestSoFar(id, group, axis, title, note) {
  const traces = group.flatMap((experiment) => {
    const place = experiments.indexOf(experiment);
    const color = inks[place % inks.length];
    const records = atMost(2000, experiment.records.toReversed()).reverse();
    const points = records.map((each) => [each[axis], each.value, `${label(experiment.label)}<br>trial ${each.trial}: ${label(each.value)}`]);
    const stroke = { shape: "hv", dash: dashes[Math.floor(place / inks.length) % dashes.length] };
    return [
      bundle([[...points, [experiment[axis], points.at(-1)[1]]]], color, 2, { name: label(experiment.label), legendgroup: place, text: undefined }, stroke),
      bundle([points], color, 2, { mode: "markers", marker: { color, size: 5 }, legendgroup: place, showlegend: false }),
    ];
  });
  const yaxis = metricAxis(group.flatMap((each) => each.records.map((record) => record.value)), group[0]);
  // The axis may leave out poor early results, but never an experiment's best.
  const place = yaxis.type === "log" ? Math.log10 : (value) => value;
  const bests = group.map((each) => place(each.records.at(-1).value));
  if (yaxis.range && bests.some((best) => best < yaxis.range[0] || best > yaxis.range[1])) delete yaxis.range;
  draw(section(id, `${title}: ${show(goalOf(group[0]))}`, note), traces, {
    xaxis: { ...titled(axis), rangemode: "tozero" }, yaxis, showlegend: true, legend: { orientation: "h", y: 1, yanchor: "bottom" },
  });
}

// `group` has the same objectives.
function fronts(id, group) {
  const { metrics, maximise } = group[0].tradeoff;
  const grid = element(section(id, `Pareto fronts: ${show(goalOf(group[0]))}`, "A dot is a result on an experiment's front.", true), "div", "", "pairs");
  for (const pair of pairsOf(maximise.length)) {
    const traces = group.map((experiment) =>
      frontTrace(experiment.tradeoff, pair, inks[experiments.indexOf(experiment) % inks.length], label(experiment.label)));
    const [xaxis, yaxis] = pair.map((k) => ({ ...titled(metrics[k]), ...scaleOf(group.flatMap((each) => each.tradeoff.front.map((point) => point.values[k]))).axis }));
    draw(grid, traces, { xaxis, yaxis, showlegend: true, legend: { orientation: "h", y: 1, yanchor: "bottom" } });
  }
}

overview();
[...Map.groupBy(experiments.filter((each) => each.tradeoff?.hypervolume), goalOf).values()].forEach((group, index) => fronts(`fronts-${index}`, group));
// Only experiments with the same metric and mode share a plot.
[...Map.groupBy(experiments.filter((each) => each.records.length), goalOf).values()].forEach((group, index) => {
  bestSoFar(`by-training-${index}`, group, "iterations", "Best so far against training", "Iterations are counted over all trials.");
  bestSoFar(`by-time-${index}`, group, "seconds", "Best so far against time", "This depends on the machine, and on how many trials ran at a time.");
});
const differences = section("differences", "What differs in their configs", data.differences.length ? "Defaults are filled in." : "Nothing.", true);
if (data.differences.length) plainTable(differences, [["key", ...labels], ...data.differences]);
if (data.best_configs.length) plainTable(section("best-configs", "Their best configs", "", true), [["parameter", ...labels], ...data.best_configs]);
