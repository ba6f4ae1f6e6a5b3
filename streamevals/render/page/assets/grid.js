// Sortable tables. Only the rows on show are in the document, however many there are.

const MORE_ROWS = 200;
const rowsShown = {}; // by the id of the grid
const collator = new Intl.Collator("en", { numeric: true });

// Strings among the children become text nodes, never markup.
function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const nameText = (name) => name ?? "(missing)";
const figure = (text) => Number(text.replaceAll(",", ""));
// As the address names the columns. A slice's may be called "n" too, so it has a prefix.
const columnKeys = ({ names, numbers }) => [
  ...names.map((name) => `by:${name}`),
  ...numbers.map(({ name }) => name),
];
const columnOf = (grid, key) => columnKeys(grid).indexOf(key);

// The first click on a metric puts the worst on top, and on a count the largest.
function firstOrder(grid, column) {
  const about = grid.numbers[column - grid.names.length];
  return { column, rising: !about || about.better === "higher" };
}

// In the address, a minus before the column puts the largest first.
function orderOf(grid, sort) {
  const column = columnOf(grid, (sort ?? "").replace(/^-/, ""));
  return column < 0 ? null : { column, rising: !sort.startsWith("-") };
}

function sorted(grid, rows, { column, rising }) {
  const isName = column < grid.names.length;
  // As in the terminal, a metric with no good direction, such as bias, goes by its size.
  const bySize = !grid.numbers[column - grid.names.length]?.better;
  const numberKey = ([value]) => (bySize && value !== null ? Math.abs(value) : value);
  const key = (row) => (isName ? row[column] : numberKey(row[column]));
  const compare = isName ? collator.compare : (a, b) => a - b;
  const known = rows.filter((row) => key(row) !== null);
  known.sort((a, b) => (rising ? 1 : -1) * compare(key(a), key(b)));
  return known.concat(rows.filter((row) => key(row) === null));
}

// A name must contain each word. What is in quotes must be the whole of a name.
function matcherOf(filter) {
  const tests = [...filter.matchAll(/["“]([^"”]*)["”]|["“]?(\S+)/g)].map(([, exact, word]) =>
    word
      ? (names) => names.join(" ").toLowerCase().includes(word.toLowerCase())
      : (names) => names.includes(exact),
  );
  return (names) => tests.every((test) => test(names));
}

function nameCell(name, href) {
  const className = name === null ? "name missing" : "name";
  const link = href && element("a", { href, title: "Chart this slice" }, nameText(name));
  return element("td", { className }, link || element("span", {}, nameText(name)));
}

function numberCell([, text, low, high, worse], { isText }) {
  if (isText) return element("td", { className: "text" }, element("span", {}, text));
  if (low === undefined) return element("td", {}, text);
  const value = element("span", { className: worse ? "worse" : "" }, text);
  return element("td", {}, value, element("small", {}, `${low} to ${high}`));
}

// `sortChoice` is the name that its order has in the address. `linkOf` gives a name's link, if any.
function drawGrid(holder, grid, options) {
  const { sortChoice, filter = "", linkOf = () => null } = options;
  const names = grid.names.length;
  const matches = matcherOf(filter);
  let rows = grid.rows.filter((row) => matches(row.slice(0, names).map(nameText)));
  const chosen = orderOf(grid, choices[sortChoice]);
  if (chosen) rows = sorted(grid, rows, chosen);
  const inUse = chosen ?? orderOf(grid, grid.sort);
  const shown = rowsShown[holder.id] ?? (isPrinting() ? data.stillRows : data.openingRows);
  const redraw = () => drawGrid(holder, grid, options);

  const titles = [...grid.names, ...grid.numbers.map((column) => column.title)];
  const headings = titles.map((title, column) => {
    const current = inUse?.column === column;
    const order = current ? { column, rising: !inUse.rising } : firstOrder(grid, column);
    const button = element("button", { id: `${holder.id}-${column}` }, title);
    button.onclick = () => {
      choose({ [sortChoice]: (order.rising ? "" : "-") + columnKeys(grid)[column] });
      redraw();
    };
    const ariaSort = current ? (inUse.rising ? "ascending" : "descending") : null;
    const className = column < names ? "name" : grid.numbers[column - names].isText ? "text" : "";
    return element("th", { className, ariaSort }, button);
  });
  const lines = rows.slice(0, shown).map((row) => {
    const cells = row.map((cell, column) =>
      column < names
        ? nameCell(cell, linkOf(row, column))
        : numberCell(cell, grid.numbers[column - names]),
    );
    return element("tr", {}, ...cells);
  });
  const head = element("thead", {}, element("tr", {}, ...headings));
  const table = element("table", {}, head, element("tbody", {}, ...lines));

  const notes = [];
  if (table.querySelector(".worse")) {
    notes.push([element("span", { className: "worse" }), data.worseNote]);
  }
  const estimate = grid.numbers.find((column) => column.assumes);
  if (estimate) notes.push([estimate.assumes]);
  if (!rows.length) notes.push(["Nothing matches the filter."]);
  if (rows.length > shown) {
    const more = element("button", { id: `${holder.id}-more` }, "Show more");
    more.onclick = () => {
      rowsShown[holder.id] = shown + MORE_ROWS;
      redraw();
    };
    notes.push([`${shown.toLocaleString("en")} of ${rows.length.toLocaleString("en")}`, more]);
  }
  const scrolled = holder.firstElementChild?.scrollLeft ?? 0;
  keepingFocus(() =>
    holder.replaceChildren(
      element("div", { className: "scroll" }, table),
      ...notes.map((parts) => element("p", { className: "note" }, ...parts)),
    ),
  );
  holder.firstElementChild.scrollLeft = scrolled;
}

function keepingFocus(redraw) {
  const focused = document.activeElement?.id;
  redraw();
  if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
}
