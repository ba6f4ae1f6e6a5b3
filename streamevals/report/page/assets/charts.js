// Each function turns the page's data into Plotly's traces and layout.

const MOST_SLICE_LINES = 8;
const MOST_MARKERS = 60;
const SLICE_COLORS = ["#e0603a", "#1fa187", "#d9a21b", "#a463d6", "#3aa6dd", "#d6609b", "#7f9a2d", "#96735a"];
const UNIT = { range: [-0.02, 1.02], dtick: 0.2 };

const color = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`).trim();

// Plotly reads tags and entities in labels, so every name from the data passes through here.
function plain(name) {
  const letters = [...name];
  const short = letters.length > 32 ? [...letters.slice(0, 20), "…", ...letters.slice(-10)] : letters;
  return short.join("").replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
}

function axis(title, more = {}) {
  const lines = { gridcolor: color("line"), zeroline: false, automargin: true, fixedrange: true };
  return { title: { text: title, standoff: 8 }, ...lines, ...more };
}

function dashed(x0, y0, x1, y1, more = {}) {
  return { type: "line", x0, y0, x1, y1, line: { color: color("faint"), width: 1.5, dash: "dash" }, ...more };
}

function plot(id, build) {
  const holder = document.getElementById(id);
  if (!holder) return;
  const [traces, layout] = build();
  const font = { family: getComputedStyle(document.body).fontFamily, size: 12, color: color("soft") };
  const shared = {
    font,
    margin: { l: 48, r: 8, t: 8, b: 24 },
    paper_bgcolor: color("card"),
    plot_bgcolor: color("card"),
    showlegend: false,
    legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom", traceorder: "normal" },
    hoverlabel: { bgcolor: color("card"), bordercolor: color("faint"), font: { ...font, color: color("ink") }, namelength: -1 },
    uirevision: "kept",
  };
  Plotly.react(holder, traces, { ...shared, ...layout }, { displayModeBar: false, responsive: true });
}

// The chosen class in color, over the others in grey.
function thresholdCurve(kind, classes, chosen, [xTitle, yTitle], chance, cut) {
  const layout = { xaxis: axis(xTitle, UNIT), yaxis: axis(yTitle, UNIT) };
  const corner = { xref: "paper", yref: "paper", showarrow: false };
  if (!chosen[kind]) {
    return [[{}], { ...layout, annotations: [{ ...corner, text: "Needs rows of both classes" }] }];
  }
  const line = (of, width, name) => {
    const shape = kind === "pr" ? "vh" : "linear";
    return { x: of[kind].x, y: of[kind].y, mode: "lines", line: { width, color: color(name), shape } };
  };
  const others = classes.filter((other) => other !== chosen && other[kind]);
  const point = `${xTitle} %{x:.3f}<br>${yTitle} %{y:.3f}<extra></extra>`;
  const text = chosen[kind].thresholds.map((at) => (at === null ? "none" : String(Number(at.toPrecision(6)))));
  const traces = [
    ...others.map((other) => ({ ...line(other, 1, "faint"), hoverinfo: "skip" })),
    { ...line(chosen, 2.5, "accent"), text, hovertemplate: `Threshold %{text}<br>${point}` },
  ];
  const annotations = [];
  if (kind === "roc") {
    annotations.push({ ...corner, x: 0.97, y: 0.06, text: `AUC ${chosen.auc}`, font: { size: 14, color: color("ink") } });
  }
  if (cut && !cut.includes(null)) {
    const marker = { size: 11, color: color("contrast"), line: { width: 2, color: color("card") } };
    traces.push({ x: [cut[0]], y: [cut[1]], mode: "markers", marker, name: "Threshold in use", hovertemplate: `Threshold in use<br>${point}` });
  }
  const legend = traces.map((trace) => ({ ...trace, showlegend: Boolean(trace.name) }));
  return [legend, { ...layout, shapes: [chance], annotations, showlegend: true }];
}

function rocChart(classes, chosen) {
  const titles = ["False-positive rate", "True-positive rate"];
  const cut = chosen.cut && [chosen.cut.fpr, chosen.cut.recall];
  return thresholdCurve("roc", classes, chosen, titles, dashed(0, 0, 1, 1), cut);
}

function precisionRecallChart(classes, chosen) {
  const chance = dashed(0, chosen.share, 1, chosen.share);
  const cut = chosen.cut && [chosen.cut.recall, chosen.cut.precision];
  return thresholdCurve("pr", classes, chosen, ["Recall", "Precision"], chance, cut);
}

function bars(edges, weights, tone) {
  const total = weights.reduce((sum, weight) => sum + weight, 0);
  return {
    type: "bar",
    x: weights.map((_, i) => (edges[i] + edges[i + 1]) / 2),
    y: weights.map((weight) => weight / total),
    customdata: weights.map((_, i) => [edges[i], edges[i + 1]]),
    hovertemplate: "%{y:.1%} from %{customdata[0]:.4~g} to %{customdata[1]:.4~g}",
    marker: { color: color(tone) },
  };
}

function scoreChart({ scores, name, rest }) {
  const traces = [
    { ...bars(scores.edges, scores.negative, "contrast"), name: plain(rest), opacity: 0.6 },
    { ...bars(scores.edges, scores.positive, "accent"), name: plain(name), opacity: 0.6 },
  ];
  const yaxis = axis("Share of the class", { tickformat: ".1~%" });
  return [traces, { xaxis: axis("Score", { showgrid: false }), yaxis, barmode: "overlay", bargap: 0.08, showlegend: true }];
}

function errorChart({ edges, weight }) {
  const xaxis = axis("Error", { showgrid: false, zeroline: true, zerolinecolor: color("ink") });
  const yaxis = axis("Share of the rows", { tickformat: ".1~%" });
  return [[{ ...bars(edges, weight, "accent"), name: "" }], { xaxis, yaxis, bargap: 0.08 }];
}

function calibrationChart({ predicted, observed, weight }) {
  const total = weight.reduce((sum, part) => sum + part, 0);
  const shares = weight.map((part) => part / total);
  const trace = {
    x: predicted,
    y: observed,
    customdata: shares,
    mode: "lines+markers",
    cliponaxis: false,
    line: { color: color("accent"), width: 2 },
    marker: { size: shares.map((share) => 5 + 18 * Math.sqrt(share)), opacity: 1, line: { color: color("card"), width: 1.5 } },
    hovertemplate: "Predicted %{x:.3f}<br>Came true %{y:.3f}<br>%{customdata:.1%} of the rows<extra></extra>",
  };
  const axes = { xaxis: axis("Predicted probability", UNIT), yaxis: axis("Share that came true", UNIT) };
  return [[trace], { ...axes, shapes: [dashed(0, 0, 1, 1)] }];
}

// The rows of each of the largest slices, by the start of their pane.
function largestSlices({ slices, both }) {
  if (!both || slices.rows.length < 2) return [];
  const width = slices.names.length;
  const largest = new Set(sorted(slices, slices.rows, { column: width, rising: false }).slice(0, MOST_SLICE_LINES));
  const keys = slices.rows.filter((row) => largest.has(row)).map((row) => row.slice(0, width));
  const found = new Map(keys.map((key) => [JSON.stringify(key), { key, rows: new Map() }]));
  for (const row of both.rows) found.get(JSON.stringify(row.slice(1, width + 1)))?.rows.set(row[0], row);
  return [...found.values()];
}

// One closed shape for each run of panes that have an interval.
function band(x, cells) {
  const outline = [];
  let run = [];
  for (const [i, cell] of [...cells, []].entries()) {
    if (cell.length > 2) run.push([x[i], figure(cell[2]), figure(cell[3])]);
    else if (run.length) {
      outline.push(run.map(([at, low]) => [at, low]), run.reverse().map(([at, , high]) => [at, high]), [[null, null]]);
      run = [];
    }
  }
  const points = outline.flat();
  const fill = `${color("accent")}26`;
  return { x: points.map((p) => p[0]), y: points.map((p) => p[1]), mode: "lines", fill: "toself", fillcolor: fill, line: { width: 2, color: `${color("accent")}14` }, hoverinfo: "skip", showlegend: false, legendgroup: "all" };
}

function trendChart(groups, metric) {
  const { panes, both } = groups;
  const rows = panes.rows.filter((row) => /^\d/.test(row[0])); // the remainder has no place in time
  const x = rows.map((row) => row[0]);
  const column = (name) => rows.map((row) => row[columnOf(panes, name)]);
  const line = (name, cells, tone, width) => ({
    x,
    y: cells.map((cell) => cell[0]),
    text: cells.map(([, text, low, high]) => (low ? `${text} (${low} to ${high})` : text)),
    name,
    mode: "lines+markers",
    line: { color: tone, width: x.length > MOST_MARKERS ? width * 0.6 : width },
    // A pane between two gaps has no line, so it needs its marker however many there are.
    marker: { size: cells.map((_, i) => (x.length <= MOST_MARKERS || (cells[i - 1]?.[0] ?? cells[i + 1]?.[0] ?? null) === null ? width * 2.4 : 0)), opacity: 1, line: { width: 0 } },
    hovertemplate: "%{text}",
  });
  const slices = largestSlices(groups).map(({ key, rows: own }, i) => {
    const cells = x.map((start) => own.get(start)?.[columnOf(both, metric.name)] ?? [null, "-"]);
    return line(plain(key.map(nameText).join(" · ")), cells, SLICE_COLORS[i], 1.3);
  });
  const counts = { type: "bar", x, y: column("n").map((cell) => cell[0]), yaxis: "y2", name: "Rows", showlegend: false, marker: { color: color("faint"), opacity: 0.6, line: { width: 0 } }, hovertemplate: "%{y:,}" };
  const all = { ...line("All rows", column(metric.name), color("accent"), 3), legendgroup: "all", legendrank: 1 };
  const traces = [band(x, column(metric.name)), ...slices, all, counts];
  const layout = {
    xaxis: axis("", { type: "date", showgrid: false, anchor: "y2", fixedrange: false }),
    yaxis: axis(metric.title, { domain: [0.22, 1] }),
    yaxis2: axis("Rows", { domain: [0, 0.15], nticks: 3, tickformat: "~s" }),
    hovermode: "x unified",
    showlegend: slices.length > 0,
  };
  if (panes.numbers.some(({ name }) => name === "labelled")) {
    traces.push({ ...line("Labelled", column("labelled"), color("soft"), 1.5), yaxis: "y3", showlegend: false });
    layout.yaxis.domain = [0.42, 1];
    layout.yaxis3 = axis("Labelled", { domain: [0.2, 0.36], range: [-0.1, 1.1], tickvals: [0, 1], tickformat: ".0%" });
  }
  return [traces, layout];
}
