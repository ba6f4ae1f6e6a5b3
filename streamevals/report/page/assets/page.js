// Draws the page from its data, and keeps a monitor's page fresh.

const VIEW_TITLES = { slices: "By slice", panes: "By pane", both: "By both" };
const PATIENCE_MS = 30_000;

const byId = (id) => document.getElementById(id);
const dataOf = (page) => JSON.parse(page.getElementById("data").textContent);
const sectionsOf = (page) => [...page.querySelector("main").children];

// What the reader chose. A refresh replaces the data and leaves this.
const choices = { metric: null, view: null, filter: "", label: null, grids: { slices: {}, panes: {}, both: {}, classes: {} } };
let data = dataOf(document);

function drawTabs(id, choice, titles, redraw) {
  if (!(choices[choice] in titles)) choices[choice] = Object.keys(titles)[0];
  const buttons = Object.entries(titles).map(([name, title]) => {
    const onclick = () => {
      choices[choice] = name;
      redraw();
    };
    return element("button", { id: `${id}-${name}`, ariaPressed: name === choices[choice], onclick }, title);
  });
  keepingFocus(() => byId(id).replaceChildren(...(buttons.length > 1 ? buttons : [])));
}

function drawTime() {
  const { panes, slices } = data.groups;
  if (!panes) return;
  const metrics = panes.numbers.filter((column) => "overall" in column);
  drawTabs("time-metric", "metric", Object.fromEntries(metrics.map((m) => [m.name, m.title])), drawTime);
  const metric = metrics.find(({ name }) => name === choices.metric);
  const banded = panes.rows.some((row) => row[columnOf(panes, metric.name)].length > 2);
  byId("trend-note").textContent = [
    `Each point is a pane of ${data.every}, placed at its start in UTC.`,
    banded && "The band is the 95% interval.",
    slices?.rows.length > MOST_SLICE_LINES && `Thin lines are the ${MOST_SLICE_LINES} largest slices.`,
  ].filter(Boolean).join(" ");
  plot("trend", () => trendChart(data.groups, metric));
}

function drawGroups() {
  const views = Object.keys(data.groups);
  if (!views.length) return;
  drawTabs("group-view", "view", Object.fromEntries(views.map((view) => [view, VIEW_TITLES[view]])), drawGroups);
  const filter = byId("group-filter");
  if (filter.value !== choices.filter) filter.value = choices.filter;
  filter.oninput = () => {
    choices.filter = filter.value;
    drawGroups();
  };
  drawGrid(byId("group-grid"), data.groups[choices.view], choices.grids[choices.view], choices.filter);
}

function drawScores() {
  const classes = data.scores;
  const chosen = classes.find(({ name }) => name === choices.label) ?? classes[0];
  const picker = byId("class");
  if (picker) {
    choices.label = chosen.name;
    picker.replaceChildren(...classes.map((of) => new Option(`${of.name} (AUC ${of.auc})`, of.name, false, of === chosen)));
    picker.onchange = () => {
      choices.label = picker.value;
      drawScores();
    };
  }
  plot("roc", () => rocChart(classes, chosen));
  plot("pr", () => precisionRecallChart(classes, chosen));
  plot("scores", () => scoreChart(chosen));
}

function draw() {
  drawGroups();
  if (data.classes) drawGrid(byId("class-grid"), data.classes, choices.grids.classes);
  drawTime();
  drawScores();
  plot("calibration", () => calibrationChart(data.calibration));
  plot("errors", () => errorChart(data.errors));
}

// As the server wrote them. A section that comes back the same keeps its charts and its focus.
let sources = sectionsOf(document).map((section) => section.outerHTML);
let lastHeard = new Date();

function adopt(page) {
  const [old, fresh] = [sectionsOf(document), sectionsOf(page)];
  const freshSources = fresh.map((section) => section.outerHTML);
  // The first section in sight stays where it is, though alerts above it come and go.
  const anchor = scrollY ? old.findIndex((section) => section.getBoundingClientRect().bottom > 0) : -1;
  const top = () => sectionsOf(document)[anchor]?.getBoundingClientRect().top ?? 0;
  const before = top();
  data = dataOf(page);
  document.title = page.title;
  keepingFocus(() => {
    old.forEach((section, i) => {
      if (freshSources[i] === sources[i]) return;
      section.querySelectorAll(".chart").forEach((chart) => Plotly.purge(chart));
      section.replaceWith(fresh[i]);
    });
    draw();
  });
  sources = freshSources;
  scrollBy(0, top() - before);
}

async function fetchPage() {
  try {
    const answer = await fetch(location.href, { cache: "no-store", signal: AbortSignal.timeout(PATIENCE_MS) });
    const page = new DOMParser().parseFromString(await answer.text(), "text/html");
    return page.getElementById("data") ? page : null;
  } catch {
    return null;
  }
}

async function refresh() {
  const page = document.hidden ? undefined : await fetchPage();
  setTimeout(refresh, data.refresh * 1000);
  if (page === undefined) return;
  byId("unreachable").hidden = page !== null;
  if (page) {
    lastHeard = new Date();
    adopt(page);
  } else {
    const time = lastHeard.toISOString().slice(0, 19).replace("T", " ");
    byId("unreachable").textContent = `The monitor cannot be reached. These figures are from ${time} UTC. Still trying.`;
  }
}

draw();
matchMedia("(prefers-color-scheme: dark)").onchange = draw;
if (data.refresh) setTimeout(refresh, data.refresh * 1000);
