// What the plots and the table share. Users' text reaches the page only through `textContent`, and
// Plotly only through `label`.
"use strict";

const data = JSON.parse(document.getElementById("data").textContent);
const colours = { main: "#2563eb", faint: "#c3c9d4", marked: "#ea580c", good: "#16a34a", bad: "#dc2626" };
// From the best trials to the worst.
const shades = ["#1e3a8a", "#2563eb", "#60a5fa", "#a5c8f5", "#d3dae5"];

function element(parent, tag, text = "", className = "") {
  return parent.appendChild(Object.assign(document.createElement(tag), { textContent: text, className }));
}

function show(value) {
  if (value === null) return "";
  if (typeof value === "number") {
    const rounded = Number.isInteger(value) ? value : Number(value.toPrecision(5));
    return rounded !== 0 && Math.abs(rounded) < 1e-3 ? rounded.toExponential() : String(rounded);
  }
  return value.replace(/[\x00-\x1f\x7f]/g, (letter) => `\\x${letter.charCodeAt(0).toString(16).padStart(2, "0")}`);
}

// Plotly reads some HTML in any text that it is given.
function label(value, longest = 40) {
  const letters = [...show(value)];
  const text = letters.length > longest ? `${letters.slice(0, longest).join("")}…` : letters.join("");
  return text.replace(/[&<>%]/g, (letter) => `&#${letter.charCodeAt(0)};`);
}

function section(id, title, note, isWide = false) {
  const box = element(document.getElementById("plots"), "section", "", isWide ? "wide" : "");
  box.id = id;
  element(box, "h2", title);
  element(box, "p", note);
  return box;
}

function draw(parent, traces, { xaxis, yaxis, ...layout }) {
  const plot = element(parent, "div", "", "plot");
  const axis = { automargin: true, gridcolor: "#eef0f3", zeroline: false, exponentformat: "e" };
  // Only once the grid is whole does a plot know its width.
  queueMicrotask(() => Plotly.newPlot(
    plot,
    traces.map((trace) => ({ hoverinfo: trace.text ? "text" : "skip", ...trace })),
    {
      margin: { t: 12, r: 12, b: 40, l: 50 }, showlegend: false, hovermode: "closest",
      font: { family: "system-ui, sans-serif", size: 12, color: "#1f2937" },
      xaxis: { ...axis, ...xaxis }, yaxis: { ...axis, ...yaxis }, ...layout,
    },
    { responsive: true, displaylogo: false, modeBarButtons: [["toImage", "zoom2d", "pan2d", "autoScale2d"]] },
  ));
  return plot;
}

const titled = (text) => ({ title: { text: label(text), standoff: 6 } });

// Many lines as one trace, which draws far faster. A line is a list of [x, y, text].
function bundle(lines, color, width, more = {}, stroke = {}) {
  const points = lines.flatMap((line) => [...line, [null, null, null]]);
  const [x, y, text] = [0, 1, 2].map((part) => points.map((point) => point[part]));
  return { x, y, text: text.some(Boolean) ? text : undefined, mode: "lines", line: { color, width, ...stroke }, ...more };
}

// How some values lie along an axis: as numbers, on a log scale if that spreads them better, or as categories.
function scaleOf(values, isDeclaredLog = null) {
  const present = [...new Set(values)].filter((value) => value !== null);
  if (present.some((value) => typeof value !== "number")) {
    const index = new Map(present.sort().map((value, place) => [value, place]));
    const ticks = present.filter((_, place) => place % Math.ceil(present.length / 12) === 0);
    return {
      ticks,
      at: (value) => index.get(value) ?? null,
      unit: (value) => (index.get(value) + 0.5) / present.length,
      axis: { tickvals: ticks.map((tick) => index.get(tick)), ticktext: ticks.map((tick) => label(tick, 16)), range: [-0.5, present.length - 0.5] },
    };
  }
  present.sort((a, b) => a - b);
  const [low, middle, high] = [present[0], present[present.length >> 1], present.at(-1)];
  const isLog = low > 0 && (isDeclaredLog ?? (high / low > 20 && middle - low < (high - low) / 4));
  const warp = isLog ? Math.log : (value) => value / 2;
  const between = (share) => (isLog ? low * (high / low) ** share : low * (1 - share) + high * share);
  return {
    ticks: present.length <= 6 ? present : [0, 0.25, 0.5, 0.75, 1].map((share) => Number(between(share).toPrecision(3))),
    at: (value) => value,
    unit: (value) => (high > low ? (warp(value) - warp(low)) / (warp(high) - warp(low)) : 0.5),
    axis: isLog ? { type: "log", dtick: high / low > 300 ? Math.ceil(Math.log10(high / low) / 5) : "D2", tickformat: low < 1e-3 ? "~e" : "~g", tickangle: 0 } : {},
  };
}

// Of many, the first and an even sample of the rest.
function atMost(count, items) {
  const stride = Math.ceil(items.length / count) * 2 - 1;
  return items.filter((_, place) => place < count / 2 || place % stride === 0);
}

// One diverged trial would flatten all the others, so the metric's axis leaves out the far worst.
function metricAxis(values, { metric, maximise } = data) {
  const { axis } = scaleOf(values);
  const sorted = values.toSorted((a, b) => (maximise ? b - a : a - b));
  const [best, usual, worst] = [sorted[0], sorted[Math.floor(sorted.length * 0.75)], sorted.at(-1)];
  const place = axis.type === "log" ? Math.log10 : (value) => value;
  const span = place(usual) - place(best);
  if (!span || Math.abs(place(worst) - place(best)) < 8 * Math.abs(span)) return { ...titled(metric), ...axis };
  const range = [place(best) - 0.15 * span, place(best) + 2 * span].sort((a, b) => a - b);
  return { ...titled(metric), type: axis.type, range };
}

// The first row is the heading.
function plainTable(parent, [heading, ...rows]) {
  const table = element(element(parent, "div", "", "scroller"), "table", "", "plain");
  const top = element(element(table, "thead"), "tr");
  for (const cell of heading) element(top, "th", show(cell));
  const body = element(table, "tbody");
  for (const cells of rows) {
    const row = element(body, "tr");
    for (const cell of cells) element(row, "td", cell === null ? "-" : show(cell));
  }
}

// Each two of so many metrics, as [x, y]. The first objective is always on the y axis.
const pairsOf = (count) => Array.from({ length: count }, (_, y) => Array.from({ length: count - y - 1 }, (_, i) => [y + 1 + i, y])).flat();

const aboutPoint = ({ metrics }, point) =>
  [`trial ${point.trial} at iteration ${point.iteration}`, ...metrics.map((name, k) => `${label(name)} = ${label(point.values[k])}`)].join("<br>");

// With two objectives, a staircase joins the dots: what lies behind it is dominated.
function frontTrace(tradeoff, [x, y], color, name) {
  const { front, maximise } = tradeoff;
  return {
    name, x: front.map((point) => point.values[x]), y: front.map((point) => point.values[y]), text: front.map((point) => aboutPoint(tradeoff, point)),
    mode: maximise.length === 2 && x === 1 ? "lines+markers" : "markers", marker: { color, size: 9 }, line: { color, width: 1.5, shape: "vh" },
  };
}
