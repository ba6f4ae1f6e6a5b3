// Keeps a monitor's page fresh.

const PATIENCE_MS = 30_000;

let lastHeard = new Date();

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
    const answer = await fetch(location.href, {
      cache: "no-store",
      signal: AbortSignal.timeout(PATIENCE_MS),
    });
    const page = new DOMParser().parseFromString(await answer.text(), "text/html");
    return page.getElementById("data") ? page : null;
  } catch {
    return null;
  }
}

async function refresh() {
  const page = await fetchPage();
  setTimeout(refresh, data.refresh * 1000);
  byId("unreachable").hidden = page !== null;
  if (page) {
    lastHeard = new Date();
    adopt(page);
  } else {
    const time = lastHeard.toISOString().slice(0, 19).replace("T", " ");
    byId("unreachable").textContent =
      `The monitor cannot be reached. These figures are from ${time} UTC. Still trying.`;
  }
}

if (data.refresh) setTimeout(refresh, data.refresh * 1000);
