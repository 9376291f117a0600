// The table of trials, a page at a time.
"use strict";

const rankedValues = new Map(data.tradeoff?.trials.map((point) => [point.trial, point.values]));
const columns = [
  ["trial", (trial) => trial.id],
  ["status", (trial) => trial.status],
  [`${data.scope === "last" ? "final" : "best"} ${data.metric}`, (trial) => trial.best],
  ...(data.tradeoff?.metrics ?? []).map((name, k) => [name, (trial) => rankedValues.get(trial.id)?.[k] ?? null]).slice(1),
  data.tradeoff ? ["standing", (trial) => trial.standing || null] : ["last", (trial) => trial.last],
  ["iterations", (trial) => trial.iterations],
  ["seconds", (trial) => trial.seconds],
  ...data.parameters.map((name, i) => [name, (trial) => trial.values[i]]),
  ...["rerun of", "end", "summary", "error"].filter((key) => data.trials.some((trial) => trial[key])).map((key) => [key, (trial) => trial[key] || null]),
];
const pageSize = 50;
// With no column chosen, the trials stay in the order of their ranks.
const view = { column: data.scope === "last" || data.tradeoff ? null : 2, sign: data.maximise ? -1 : 1, page: 0, marked: null };
const [table, filter, previous, next] = ["trials", "filter", "previous", "next"].map((id) => document.getElementById(id));

// Empty cells come last, in either direction.
function compare(first, second) {
  const [a, b] = [first, second].map(columns[view.column][1]);
  if (a === null || b === null) return (a === null) - (b === null);
  return view.sign * (typeof a === "number" && typeof b === "number" ? a - b : String(a).localeCompare(String(b)));
}

function update(change) {
  Object.assign(view, change);
  const sought = filter.value.toLowerCase();
  const matches = (trial) => !sought || columns.some(([, cell]) => show(cell(trial)).toLowerCase().includes(sought));
  const trials = data.trials.filter(matches);
  if (view.column !== null) trials.sort(compare);
  const first = view.page * pageSize;
  const shown = trials.slice(first, first + pageSize);

  table.tBodies[0].replaceChildren();
  for (const trial of shown) {
    const row = element(table.tBodies[0], "tr", "", trial === view.marked ? "marked" : "");
    for (const [, cell] of columns) element(row, "td", show(cell(trial))).title = cell(trial) ?? "";
    row.onclick = () => {
      update({ marked: trial === view.marked ? null : trial });
      for (const mark of markers) mark(view.marked);
    };
  }
  [...table.tHead.rows[0].cells].forEach((cell, i) => {
    cell.ariaSort = i === view.column ? (view.sign > 0 ? "ascending" : "descending") : null;
  });
  document.getElementById("page").textContent = shown.length ? `${first + 1} to ${first + shown.length} of ${trials.length}` : "no trials";
  previous.disabled = first === 0;
  next.disabled = first + pageSize >= trials.length;
}

const headings = element(table.tHead, "tr");
columns.forEach(([name], column) => {
  element(headings, "th", show(name)).onclick = () => update({ column, sign: column === view.column ? -view.sign : 1, page: 0 });
});
filter.oninput = () => update({ page: 0 });
previous.onclick = () => update({ page: view.page - 1 });
next.onclick = () => update({ page: view.page + 1 });
update({});
