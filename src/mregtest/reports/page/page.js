// Sets up the page: its theme, sortable tables, links and keyboard shortcuts.

function setUpTheme() {
  const button = byId("theme");
  button.ariaPressed = matchMedia("(prefers-color-scheme: dark)").matches;
  button.addEventListener("click", () => {
    const dark = button.ariaPressed !== "true";
    button.ariaPressed = dark;
    document.documentElement.dataset.theme = dark ? "dark" : "light";
  });
}

function sortBy(heading) {
  const body = heading.closest("table").tBodies[0];
  const column = heading.cellIndex;
  const ascending = heading.ariaSort ? heading.ariaSort === "descending" : column === 0;
  for (const other of heading.parentNode.cells) other.ariaSort = null;
  heading.ariaSort = ascending ? "ascending" : "descending";
  const compare = (one, other) =>
    column ? one.dataset.value - other.dataset.value : one.textContent.localeCompare(other.textContent);
  const sign = ascending ? 1 : -1;
  body.append(...[...body.rows].sort((one, other) => sign * compare(one.cells[column], other.cells[column])));
}

// A link to a section only scrolls, so that the address keeps the mutant and the filters.
function setUpSectionLinks() {
  document.addEventListener("click", (event) => {
    const section = event.target.matches("a[href^='#']") && byId(event.target.hash.slice(1));
    if (!section) return;
    event.preventDefault();
    section.tabIndex = -1;
    section.focus({ preventScroll: true });
    section.scrollIntoView();
  });
}

function setUpMutants() {
  const list = new MutantList();
  const follow = () => {
    const state = readAddress();
    if (state) list.restore(state);
    if (state?.id) list.focus();
  };
  addEventListener("hashchange", follow);
  follow();
  document.addEventListener("click", ({ target }) => {
    if (target.matches(".breakdown thead button")) sortBy(target.parentNode);
    else if (target.matches("a") && target.hash === location.hash) follow();
    else if (target.dataset.filter) {
      list.narrow(target.dataset.filter, JSON.parse(target.dataset.name));
      list.focus();
    }
  });
  document.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input, select")) return;
    if (event.key === "/") {
      event.preventDefault();
      byId("search").focus();
    } else if (event.key === "j" || event.key === "k") {
      list.step(event.key === "j" ? 1 : -1);
      list.focus();
    }
  });
}

setUpTheme();
setUpSectionLinks();
if (report.mutants.length) setUpMutants();
if (report.scenarios.length) setUpGrid();
