// Charts have their size and colors drawn in, so they are drawn again for paper.

const isPrinting = () => document.documentElement.matches(".printing");

function usePaper(isOn) {
  byId("paper").media = isOn ? "all" : "print";
  document.documentElement.classList.toggle("printing", isOn);
  draw();
  // Paper does not scroll, so a table that is too wide is made smaller.
  for (const table of document.querySelectorAll(".scroll > table")) {
    table.style.removeProperty("--fit");
    const fit = table.parentElement.clientWidth / table.offsetWidth;
    if (isOn && fit < 1) table.style.setProperty("--fit", 0.98 * fit);
  }
}

addEventListener("beforeprint", () => usePaper(true));
addEventListener("afterprint", () => usePaper(false));
