// Keeps a monitor's page fresh.

const PATIENCE_MS = 30_000;

let lastHeard = new Date();
let lastSource = null;
let title = document.title;

// Worked out here, so that the server need not make the page again as time passes.
function drawAges() {
  for (const age of document.querySelectorAll("[data-since]")) {
    const minutes = Math.floor((Date.now() / 1000 - age.dataset.since) / 60);
    const [size, unit] =
      minutes >= 2880 ? [1440, "days"] : minutes >= 120 ? [60, "hours"] : [1, "min"];
    age.textContent = minutes < 1 ? "" : `${Math.floor(minutes / size)} ${unit} ago`;
  }
}

function adopt(page) {
  const [old, fresh] = [sectionsOf(document), sectionsOf(page)];
  const freshSources = fresh.map((section) => section.outerHTML);
  // The first section in sight stays where it is, though alerts above it come and go.
  const anchor = scrollY
    ? old.findIndex((section) => section.getBoundingClientRect().bottom > 0)
    : -1;
  const top = () => sectionsOf(document)[anchor]?.getBoundingClientRect().top ?? 0;
  const before = top();
  data = dataOf(page);
  const opened = [...document.querySelectorAll("details[open]")].map(({ id }) => id);
  keepingFocus(() => {
    old.forEach((section, i) => {
      if (freshSources[i] === sources[i]) return;
      section.querySelectorAll(".chart").forEach((chart) => Plotly.purge(chart));
      section.replaceWith(fresh[i]);
    });
    for (const id of opened) byId(id)?.setAttribute("open", "");
    draw();
  });
  drawAges();
  document.title = title = page.title;
  sources = freshSources;
  scrollBy(0, top() - before);
}

// Null unless the answer is a report: a proxy's error page, say, is not.
async function fetchSource() {
  try {
    const signal = AbortSignal.timeout(PATIENCE_MS);
    const source = await (await fetch(location.href, { cache: "no-store", signal })).text();
    return source.includes('id="data"') ? source : null;
  } catch {
    return null;
  }
}

async function refresh() {
  const source = await fetchSource();
  byId("unreachable").hidden = source !== null;
  if (source === null) {
    const time = lastHeard.toISOString().slice(0, 19).replace("T", " ");
    byId("unreachable").textContent =
      `The monitor cannot be reached. These figures are from ${time} UTC. Still trying.`;
    const verdict = [element("h2", {}, "Unknown"), element("p", {}, "The monitor does not answer.")];
    document.querySelector(".stale").replaceChildren(...verdict);
    return;
  }
  lastHeard = new Date();
  // Redrawing under a pressed button would swallow the click.
  if (source === lastSource || document.querySelector("main:active")) return;
  lastSource = source;
  adopt(new DOMParser().parseFromString(source, "text/html"));
}

function refreshLater() {
  drawAges();
  // A tab in the background shows only its title, which must not go on saying OK.
  document.title = byId("unreachable").hidden ? title : "Unreachable · streamevals";
  setTimeout(() => refresh().finally(refreshLater), data.refresh * 1000);
}

if (data.refresh) addEventListener("DOMContentLoaded", refreshLater);
