// What the reader chose lives after the # of the address, so that a reload or a link keeps it.

const choicesIn = (hash) => Object.fromEntries(new URLSearchParams(hash.slice(1)));

let choices = choicesIn(location.hash);

const addressOf = (view) =>
  `#${new URLSearchParams(Object.entries(view).filter(([, value]) => value))}`;

// An empty value takes a choice back.
function choose(change, how = "replaceState") {
  const address = addressOf({ ...choices, ...change });
  choices = choicesIn(address);
  try {
    history[how](null, "", address);
  } catch {
    // A page inside a notebook's frame has no address of its own.
  }
}

function chosenZoom() {
  const ends = [choices.from, choices.to];
  return ends.every((end) => /^\d{4}-\d\d-\d\d[ \d:.]*$/.test(end)) ? ends : null;
}
