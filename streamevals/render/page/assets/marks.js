// What a monitor marks on the chart of time: incidents, and the limits of rules.

// Cut to the chart, and joined where they overlap, so that a hundred look no darker than one.
function spansOf(incidents, time) {
  const spans = [];
  for (const incident of incidents) {
    const start = [incident.start, time.starts[0]].sort()[1];
    const end = incident.end ?? [incident.start, time.end].sort()[1];
    const last = spans.at(-1);
    if (end < start) continue;
    if (last && start <= last.end) last.end = [last.end, end].sort()[1];
    else spans.push({ start, end });
  }
  return spans;
}

// Each has a key for the legend, and Plotly's shapes.
function trendMarks({ incidents, limits, time }, metric, slice) {
  if (!time.starts.length) return [];
  const isOwn = (incident) => !keyOf(slice) || sliceId(incident.slice) === slice;
  const isCharted = (incident) => incident.metric === metric && isOwn(incident);
  const isBeside = (incident) =>
    !isCharted(incident) && (isOwn(incident) || incident.slice === "all");
  const shaded = (name, kind, tone, y0, some) => {
    const box = { type: "rect", yref: "paper", y0, y1: 1, layer: "below", fillcolor: tone };
    const line = { color: tone, width: 2 }; // so that a moment's incident shows too
    const spans = spansOf(some, time);
    const shapes = spans.map(({ start, end }) => ({ ...box, line, x0: start, x1: end }));
    return { name, kind, tone, shapes };
  };
  const own = incidents.filter(isCharted);
  const isOfSlices = !keyOf(slice) && own.some((incident) => incident.slice !== "all");
  const line = { color: color("bad"), width: 1, dash: "dash" };
  return [
    shaded(`Incident${isOfSlices ? ", in any slice" : ""}`, "area", `${color("bad")}22`, 0, own),
    shaded("Other incident", "", color("warn"), 0.99, incidents.filter(isBeside)),
    {
      name: "Limit",
      kind: "dashed",
      tone: color("bad"),
      shapes: limits
        .filter(([name]) => name === metric)
        .map(([, limit]) => dashed(0, limit, 1, limit, { xref: "paper", line })),
    },
  ].filter(({ shapes }) => shapes.length);
}
