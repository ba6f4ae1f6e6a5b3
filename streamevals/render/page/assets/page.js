// Draws the page from its data.

const byId = (id) => document.getElementById(id);
const dataOf = (page) => JSON.parse(page.getElementById("data").textContent);
const sectionsOf = (page) => [...page.querySelector("main").children];

let data = dataOf(document);
document.documentElement.classList.add("js");

// `options` are pairs of a value and its text. The first stands in for one that is not offered.
const offered = (options, value) => (options.find(([own]) => own === value) ?? options[0])[0];

function drawTabs(id, options, current, pick) {
  const buttons = options.map(([value, text]) =>
    element(
      "button",
      { id: `${id}-${value}`, ariaPressed: value === current, onclick: () => pick(value) },
      text,
    ),
  );
  keepingFocus(() => byId(id).replaceChildren(...(buttons.length > 1 ? buttons : [])));
}

function drawPicker(id, options, current, pick) {
  const picker = byId(id);
  picker.onchange = () => pick(picker.value);
  // A refresh must not change a list that may be open.
  if (picker.matches(":focus") && picker.value === current) return;
  picker.replaceChildren(...options.map(([value, text]) => new Option(text, value)));
  picker.value = current;
}

// Until the reader chooses, the chart is of the oldest alert that fires, or else of the headline.
function chartedView() {
  const { panes, both } = data.groups;
  const find = (name) => panes.numbers.find((column) => column.name === name);
  const firing = data.incidents.find(({ end, metric }) => !end && find(metric));
  const wanted = choices.metric || choices.slice ? choices : (firing ?? {});
  const headline = data.leading.filter((name) => name !== "predictions");
  const drawable = headline.filter((name) => hasValues(panes, name));
  // A monitor lists what it watches first.
  const usual = drawable.find((name) => data.refresh || hasBand(panes, name)) ?? drawable[0];
  const metric = find(wanted.metric) ?? find(usual) ?? panes.numbers[0];
  if (!both) return { metric, slice: "all" };
  const slices = sliceOptions(data.groups, wanted.slice);
  return { metric, slices, slice: offered(slices, sliceId(wanted.slice)) };
}

function drawTime() {
  const { panes } = data.groups;
  if (!panes) return;
  const { metric, slice, slices } = chartedView();
  // The address gets both, so that a link shows this chart whatever fires by then.
  const pick = (change) => {
    choose({ metric: metric.name, slice: slices && slice, ...change });
    drawTime();
  };
  const metrics = panes.numbers.map(({ name, title }) => [name, title]);
  drawTabs("time-metric", metrics, metric.name, (name) => pick({ metric: name }));
  if (slices) drawPicker("time-slice", slices, slice, (id) => pick({ slice: id }));

  const lines = trendLines(data.groups, slice, metric.name);
  const marks = trendMarks(data, metric.name, slice);
  const zoom = chosenZoom();
  const keys = [...(slice === "all" ? [] : lines), ...marks].map(({ name, tone, kind = "" }) =>
    element("span", {}, element("i", { className: kind, style: `background: ${tone}` }), name),
  );
  byId("trend-legend").replaceChildren(...keys);
  const unzoom = () => pick({ from: null, to: null });
  byId("trend-note").replaceChildren(
    trendNote(panes, metric, data.time),
    zoom ? element("button", { id: "unzoom", onclick: unzoom }, "Zoom out") : "",
  );
  plot("trend", () => trendChart(data.time, lines, metric, marks, zoom));

  const chart = byId("trend");
  chart.removeAllListeners?.("plotly_relayout");
  chart.on?.("plotly_relayout", (change) => {
    const [from, to] = [change["xaxis.range[0]"], change["xaxis.range[1]"]];
    if (from || change["xaxis.autorange"]) pick({ from, to });
  });
}

function drawGroups() {
  const titles = { slices: "By slice", panes: `By ${data.time?.noun}`, both: "By both" };
  const views = Object.keys(data.groups).map((view) => [view, titles[view]]);
  if (!views.length) return;
  const pick = (change) => {
    choose(change);
    drawGroups();
  };
  const view = offered(views, choices.table);
  drawTabs("group-view", views, view, (table) => pick({ table }));
  const [input, filter] = [byId("group-filter"), choices.filter ?? ""];
  if (input.value !== filter) input.value = filter;
  input.oninput = () => pick({ filter: input.value });
  const grid = data.groups[view];
  const first = view === "both" ? 1 : 0; // of the columns that name the slice
  const toChart = (row, column) =>
    column >= first && addressOf({ slice: JSON.stringify(row.slice(first, grid.names.length)) });
  const linkOf = view !== "panes" && data.groups.both ? toChart : undefined;
  drawGrid(byId("group-grid"), grid, { sortChoice: "sort", filter, linkOf });
}

// A link to a chart keeps the rest of the view, but for a zoom that might hide what it leads to.
function followLink(event) {
  const link = event.target.closest("a[href^='#']");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  const metric = chartedView().metric.name;
  choose({ metric, from: null, to: null, ...choicesIn(link.hash) }, "pushState");
  drawTime();
  byId("time").scrollIntoView();
}

function drawScores() {
  const classes = data.scores;
  const chosen = classes.find(({ name }) => name === choices.class) ?? classes[0];
  if (byId("class")) {
    const options = classes.map((of) => [of.name, `${of.name} (AUC ${of.auc})`]);
    drawPicker("class", options, chosen.name, (name) => {
      choose({ class: name });
      drawScores();
    });
  }
  plot("roc", () => rocChart(classes, chosen));
  plot("pr", () => precisionRecallChart(classes, chosen));
  plot("scores", () => scoreChart(chosen));
}

function drawErrors() {
  const chosen = data.errors.find(({ name }) => name === choices.output) ?? data.errors[0];
  if (byId("output")) {
    const options = data.errors.map(({ name }) => [name, name]);
    drawPicker("output", options, chosen.name, (output) => {
      choose({ output });
      drawErrors();
    });
  }
  plot("errors", () => errorChart(chosen));
}

function draw() {
  drawGroups();
  const grids = { class: data.classes, output: data.outputs, predicted: data.predicted };
  for (const [metric, grid] of Object.entries(data.ratios)) grids[`${metric}-ratio`] = grid;
  for (const [name, grid] of Object.entries(grids)) {
    if (grid) drawGrid(byId(`${name}-grid`), grid, { sortChoice: `${name}-sort` });
  }
  drawTime();
  drawScores();
  drawErrors();
  plot("calibration", () => calibrationChart(data.calibration));
  plot("predictions", () => predictionChart(data.predictions));
}

// As the server wrote them. A section that comes back the same keeps its charts and its focus.
let sources = sectionsOf(document).map((section) => section.outerHTML);

draw();
addEventListener("DOMContentLoaded", draw); // again, once Plotly is there
addEventListener("click", followLink);
addEventListener("hashchange", () => {
  choices = choicesIn(location.hash);
  draw();
});
matchMedia("(prefers-color-scheme: dark)").onchange = draw;
