// Each function turns the page's data into Plotly's traces and layout.

const CONFIG = {
  displayModeBar: false,
  doubleClick: "autosize", // and not back to the zoom that the address opened with
  responsive: true,
  showTips: false,
  typesetMath: false,
};
const UNIT = { range: [-0.02, 1.02], dtick: 0.2 };

const color = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`).trim();

// Plotly reads tags and entities in labels, so every name from the data passes through here.
// A long one wraps, since names may differ anywhere.
function plain(name) {
  const escaped = (line) =>
    line.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
  return (name.match(/.{1,28}/gsu) ?? []).map(escaped).join("<br>");
}

function axis(title, more = {}) {
  const lines = { gridcolor: color("line"), zeroline: false, fixedrange: true };
  return {
    title: { text: title, standoff: 8, font: { size: 12 } },
    ticklabelstandoff: 4,
    ...lines,
    ...more,
  };
}

function dashed(x0, y0, x1, y1, more = {}) {
  return {
    type: "line",
    x0,
    y0,
    x1,
    y1,
    line: { color: color("faint"), width: 1.5, dash: "dash" },
    ...more,
  };
}

function plot(id, build) {
  const holder = document.getElementById(id);
  if (!holder || !window.Plotly) return;
  const [traces, layout] = build();
  const font = {
    family: getComputedStyle(document.body).fontFamily,
    size: 12,
    color: color("soft"),
  };
  const shared = {
    font,
    margin: { l: 58, r: 12, t: layout.showlegend ? 32 : 8, b: 42 },
    paper_bgcolor: color("card"),
    plot_bgcolor: color("card"),
    showlegend: false,
    legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom", traceorder: "normal" },
    hoverlabel: {
      bgcolor: color("card"),
      bordercolor: color("faint"),
      font: { ...font, color: color("ink") },
      namelength: -1,
    },
    uirevision: "kept",
    // Plotly measures again only after a resize, and printing does not wait for that.
    ...(isPrinting()
      ? { width: holder.clientWidth, height: holder.clientHeight }
      : { autosize: true }),
  };
  Plotly.react(holder, traces, { ...shared, ...layout }, CONFIG);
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
    return {
      x: of[kind].x,
      y: of[kind].y,
      mode: "lines",
      line: { width, color: color(name), shape },
    };
  };
  const others = classes.filter((other) => other !== chosen && other[kind]);
  const point = `${xTitle} %{x:.3f}<br>${yTitle} %{y:.3f}<extra></extra>`;
  const text = chosen[kind].thresholds.map((at) =>
    at === null ? "none" : String(Number(at.toPrecision(6))),
  );
  const traces = [
    ...others.map((other) => ({ ...line(other, 1, "faint"), hoverinfo: "skip" })),
    { ...line(chosen, 2.5, "accent"), text, hovertemplate: `Threshold %{text}<br>${point}` },
  ];
  const annotations = [];
  if (kind === "roc") {
    annotations.push({
      ...corner,
      x: 0.97,
      y: 0.06,
      text: `AUC ${chosen.auc}`,
      font: { size: 14, color: color("ink") },
    });
  }
  if (cut && !cut.includes(null)) {
    const marker = { size: 11, color: color("contrast"), line: { width: 2, color: color("card") } };
    traces.push({
      x: [cut[0]],
      y: [cut[1]],
      mode: "markers",
      marker,
      name: "Threshold in use",
      hovertemplate: `Threshold in use<br>${point}`,
    });
  }
  const legend = traces.map((trace) => ({ ...trace, showlegend: Boolean(trace.name) }));
  return [legend, { ...layout, shapes: [chance], annotations, showlegend: Boolean(cut) }];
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
  const [from, to] = ["from %{customdata[0]:.4~g}", "to %{customdata[1]:.4~g}"];
  const reach = (i) =>
    i === 0 ? `up ${to}` : i === weights.length - 1 ? `${from} up` : `${from} ${to}`;
  return {
    type: "bar",
    x: weights.map((_, i) => (edges[i] + edges[i + 1]) / 2),
    y: weights.map((weight) => weight / total),
    customdata: weights.map((_, i) => [edges[i], edges[i + 1]]),
    hovertemplate: weights.map((_, i) => `%{y:.1%} ${reach(i)}`),
    marker: { color: color(tone) },
  };
}

function scoreChart({ scores, name, rest }) {
  const traces = [
    { ...bars(scores.edges, scores.negative, "contrast"), name: plain(rest), opacity: 0.6 },
    { ...bars(scores.edges, scores.positive, "accent"), name: plain(name), opacity: 0.6 },
  ];
  const yaxis = axis("Share of the class", { tickformat: ".1~%" });
  return [
    traces,
    {
      xaxis: axis("Score", { showgrid: false }),
      yaxis,
      barmode: "overlay",
      bargap: 0.08,
      showlegend: true,
    },
  ];
}

const shareAxis = () => axis(`Share of the ${data.unit}`, { tickformat: ".1~%" });

function errorChart({ edges, weight }) {
  const xaxis = axis("Error", { showgrid: false, zeroline: true, zerolinecolor: color("ink") });
  const trace = { ...bars(edges, weight, "accent"), name: "" };
  return [[trace], { xaxis, yaxis: shareAxis(), bargap: 0.08 }];
}

// These predictions as bars, under the outline of the reference's if there is one.
function predictionChart({ edges, now, reference }) {
  const traces = [{ ...bars(edges, now, "accent"), name: reference ? "Now" : "" }];
  if (reference) {
    const line = { shape: "hvh", width: 2, color: color("contrast") };
    const outline = { type: "scatter", mode: "lines", line, name: "Reference" };
    traces.push({ ...bars(edges, reference, "contrast"), ...outline });
  }
  const axes = { xaxis: axis("", { showgrid: false }), yaxis: shareAxis() };
  return [traces, { ...axes, bargap: 0.08, showlegend: Boolean(reference) }];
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
    marker: {
      size: shares.map((share) => 5 + 18 * Math.sqrt(share)),
      opacity: 1,
      line: { color: color("card"), width: 1.5 },
    },
    hovertemplate:
      "Predicted %{x:.3g}<br>Came true %{y:.3g}<br>" +
      `%{customdata:.1%} of the ${data.unit}<extra></extra>`,
  };
  // At click rates every point would lie in one corner of the unit square.
  const top = Math.max(...predicted, ...observed);
  const scale = top > 0 && top < 0.2 ? { range: [0, 1.1 * top] } : UNIT;
  const axes = {
    xaxis: axis("Predicted probability", scale),
    yaxis: axis("Share that came true", scale),
  };
  return [[trace], { ...axes, shapes: [dashed(0, 0, 1, 1)] }];
}
