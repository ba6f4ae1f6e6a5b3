// A metric over time, above each pane's rows and labelled share.

const SLICE_COLORS = [
  "#e0603a",
  "#1fa187",
  "#d9a21b",
  "#a463d6",
  "#3aa6dd",
  "#d6609b",
  "#7f9a2d",
  "#96735a",
];
const MOST_SLICES_OFFERED = 500;
const MOST_MARKERS = 60;
const MOST_STARTS_NAMED = 3;
const FEW_STARTS = 8;
const FEWEST_STEADY_ROWS = 50;
const WIDEST_BAND = 3; // in heights of the lines

const isCount = (name) => name === "predictions" || name === "n";
const isDated = (row) => /^\d/.test(row[0]); // the remainder has no place in time

const hasBand = (grid, name) => someCell(grid, name, (cell) => cell.length > 2);
const hasValues = (grid, name) => someCell(grid, name, ([value]) => value !== null);

function someCell(grid, name, test) {
  const column = columnOf(grid, name);
  return grid.rows.some((row) => test(row[column]));
}

// A slice's id is the list of its values in JSON, which a refresh does not change.
const sliceOf = (key) => ({ id: JSON.stringify(key), name: key.map(nameText).join(" · ") });

// Null unless the id is a slice's: it may be "all", or anything that was typed in the address.
function keyOf(id) {
  try {
    const key = JSON.parse(id);
    return key.every((value) => value === null || typeof value === "string") ? key : null;
  } catch {
    return null;
  }
}

// JSON can spell one list in many ways.
const sliceId = (id) => (keyOf(id) ? JSON.stringify(keyOf(id)) : id);

function largestSlices({ slices }, most) {
  const width = slices.names.length;
  const largest = sorted(slices, slices.rows, { column: width, rising: false }).slice(0, most);
  return largest.map((row) => sliceOf(row.slice(0, width)));
}

const byName = (a, b) => collator.compare(a.name, b.name);

// The first is the default. Slices come first only where their lines would be more than noise.
// The `wanted` one is offered however small it is, and though it has no rows.
function sliceOptions(groups, wanted) {
  const { slices, panes, both } = groups;
  const count = slices.rows.length;
  const rows = panes.rows.reduce((sum, row) => sum + row[1][0], 0);
  const few = count <= SLICE_COLORS.length;
  const alone = ["all", "All rows"];
  const together = ["largest", few ? "Each slice" : `The ${SLICE_COLORS.length} largest slices`];
  const clear =
    few &&
    count > 1 &&
    panes.rows.length <= MOST_MARKERS &&
    rows / both.rows.length >= FEWEST_STEADY_ROWS;
  const listed = largestSlices(groups, MOST_SLICES_OFFERED);
  if (keyOf(wanted)?.length === slices.names.length) listed.push(sliceOf(keyOf(wanted)));
  const each = new Map(listed.sort(byName).map(({ id, name }) => [id, name]));
  return [...(clear ? [together, alone] : [alone, together]), ...each];
}

// The first line is the bold one, with the band.
function trendLines(groups, choice, metric) {
  const { panes, both } = groups;
  const byStart = (rows) => new Map(rows.map((row) => [row[0], row]));
  const all = { name: "All rows", tone: color("accent"), grid: panes, rows: byStart(panes.rows) };
  if (!both || choice === "all") return [all];
  const ids = both.rows.map((row) => JSON.stringify(row.slice(1, both.names.length)));
  const line = ({ id, name }, i) => {
    return {
      name,
      tone: SLICE_COLORS[i],
      grid: both,
      rows: byStart(both.rows.filter((_, j) => ids[j] === id)),
    };
  };
  if (choice === "largest")
    return [all, ...largestSlices(groups, SLICE_COLORS.length).sort(byName).map(line)];
  const own = line(sliceOf(keyOf(choice)), 0);
  // The count of all rows would flatten that of one slice.
  return isCount(metric) ? [own] : [own, all];
}

// One closed shape for each run of panes that have an interval.
function band(x, cells, tone) {
  const runs = [[]];
  cells.forEach((cell, i) => (cell.length > 2 ? runs.at(-1).push(i) : runs.push([])));
  const edge = (run, end) => run.map((i) => [x[i], figure(cells[i][end])]);
  const points = runs.flatMap((run) =>
    run.length ? [...edge(run, 2), ...edge(run, 3).reverse(), [null, null]] : [],
  );
  return {
    x: points.map(([at]) => at),
    y: points.map(([, value]) => value),
    mode: "lines",
    fill: "toself",
    fillcolor: `${tone}26`,
    line: { width: 2, color: `${tone}14` },
    hoverinfo: "skip",
  };
}

// A band needs two panes in a row, so a lone one's interval is a bar.
function loneIntervals(x, cells, tone) {
  const has = (i) => cells[i]?.length > 2;
  const lone = [...x.keys()].filter((i) => has(i) && !has(i - 1) && !has(i + 1));
  return {
    x: lone.flatMap((i) => [x[i], x[i], null]),
    y: lone.flatMap((i) => [figure(cells[i][2]), figure(cells[i][3]), null]),
    mode: "lines",
    line: { width: x.length > MOST_MARKERS ? 2 : 12, color: `${tone}33` },
    hoverinfo: "skip",
  };
}

function series({ starts: x, open }, cells, name, tone, width) {
  const y = cells.map(([value]) => value);
  const crowded = x.length > MOST_MARKERS;
  const isAlone = (i) => (y[i - 1] ?? y[i + 1] ?? null) === null; // so that no line would show it
  const size = y.map((_, i) => (x[i] === open ? 7 : !crowded || isAlone(i) ? width * 2.4 : 0));
  return {
    x,
    y,
    name: plain(name),
    text: cells.map(([, text, low, high]) => (low ? `${text} (${low} to ${high})` : text)),
    mode: size.some((each, i) => each && y[i] !== null) ? "lines+markers" : "lines",
    line: { color: tone, width: crowded ? width * 0.6 : width },
    marker: {
      size,
      opacity: 1,
      color: x.map((start) => (start === open ? color("card") : tone)),
      line: { color: tone, width: x.map((start) => (start === open ? 1.5 : 0)) },
    },
    hovertemplate: "%{text}",
  };
}

function trendNote(panes, metric, { noun, zone, starts, open }) {
  return [
    `Each point is one ${noun}, placed at its start in ${zone}.`,
    starts.includes(open) && "The hollow one is still filling.",
    hasBand(panes, metric.name) && "The band is the 95% interval.",
    !panes.rows.every(isDated) && "Earlier rows count in the other figures.",
    metric.assumes,
  ]
    .filter(Boolean)
    .join(" ");
}

// Left to itself, Plotly gives a lone point an axis of one millisecond.
function around(start, seconds) {
  const middle = Date.parse(`${start.replace(" ", "T")}${start.includes(" ") ? "Z" : ""}`);
  const text = (side) => new Date(middle + side * seconds * 1000).toISOString().slice(0, 19);
  return [text(-1), text(1)];
}

// Null, unless the wide interval of a thin pane would flatten all the lines.
function rangeOfValues(drawn, cells) {
  const values = drawn.flatMap(({ y }) => y).filter((value) => value !== null);
  const ends = cells.filter((cell) => cell.length > 2).map((cell) => cell.slice(2, 4).map(figure));
  if (ends.length < 3) return null;
  const widths = ends.map(([low, high]) => high - low).sort((a, b) => a - b);
  const [least, most] = [Math.min, Math.max].map((pick) => values.reduce((a, b) => pick(a, b)));
  const room = Math.max((most - least) / 4, widths[widths.length >> 1]);
  const isSquashed = widths.at(-1) > WIDEST_BAND * (most - least + 2 * room);
  return isSquashed && room ? [least - room, most + room] : null;
}

function trendChart(time, lines, metric, marks, zoom) {
  const x = time.starts;
  const cells = ({ grid, rows }, name) => {
    const column = columnOf(grid, name);
    const silent = name === "predictions" ? [0, "0"] : [null, "-"];
    return x.map((start) => rows.get(start)?.[column] ?? silent);
  };
  const [bold] = lines;
  const [counted] = bold.grid.numbers;
  const drawn = lines.map((line) =>
    series(time, cells(line, metric.name), line.name, line.tone, line === bold ? 3 : 1.4),
  );
  if (metric.assumes) for (const { line } of drawn) line.dash = "dot";
  const counts = {
    type: "bar",
    x,
    y: cells(bold, counted.name).map(([n]) => n),
    yaxis: "y2",
    width: x.length === 1 ? 0.2 * 1000 * time.seconds : undefined,
    name: counted.title,
    marker: { color: color("faint"), opacity: 0.6, line: { width: 0 } },
    hovertemplate: "%{y:,}",
  };
  const traces = [
    band(x, cells(bold, metric.name), bold.tone),
    loneIntervals(x, cells(bold, metric.name), bold.tone),
    ...drawn.slice(1),
    drawn[0],
    counts,
  ];
  const most = counts.y.reduce((a, b) => Math.max(a, b), 0);
  const range = zoom ?? (x.length === 1 ? around(x[0], time.seconds) : null);
  const heights = rangeOfValues(drawn, cells(bold, metric.name));
  const layout = {
    xaxis: axis("", {
      type: "date",
      showgrid: false,
      anchor: "y2",
      fixedrange: matchMedia("(pointer: coarse)").matches,
      ...(range ? { range, autorange: false } : { autorange: true }),
      // Between so few panes, Plotly would mark times that none starts at.
      ...(x.length <= MOST_STARTS_NAMED && { tickvals: x, ticktext: x }),
      nticks: x.length < FEW_STARTS ? x.length + 1 : 0,
    }),
    yaxis: axis(metric.title, {
      domain: [0.22, 1],
      rangemode: isCount(metric.name) ? "tozero" : "normal",
      ...(heights ? { range: heights, autorange: false } : { autorange: true }),
    }),
    yaxis2: axis("Rows", { domain: [0, 0.14], tickvals: [0, most], tickformat: ".3~s" }),
    hovermode: "x unified",
    hoversubplots: "axis",
    shapes: marks.flatMap(({ shapes }) => shapes),
    uirevision: String(zoom), // the address has the say, and not what Plotly remembers
  };
  if (metric.name !== "labelled_share" && columnOf(bold.grid, "labelled_share") >= 0) {
    const shares = cells(bold, "labelled_share");
    traces.push({ ...series(time, shares, "Labelled", color("soft"), 1.5), yaxis: "y3" });
    layout.yaxis.domain = [0.44, 1];
    layout.yaxis3 = axis("Labelled", {
      domain: [0.2, 0.37],
      range: [-0.1, 1.1],
      tickvals: [0, 1],
      tickformat: ".0%",
    });
  }
  return [traces, layout];
}
