// The address holds the open mutant and the filters, as in #mutant-ID&search=sort&verdicts=inert.

const MUTANT_PREFIX = "#mutant-";

// Returns the state in the address, or null if the address leads to a section of the page.
function readAddress() {
  if (location.hash && !location.hash.startsWith(MUTANT_PREFIX)) return null;
  return Object.fromEntries(new URLSearchParams(`id=${location.hash.slice(MUTANT_PREFIX.length)}`));
}

// A step gets an entry in the browser's history.
function writeAddress({ id, ...filters }, isStep) {
  const given = Object.entries(filters).filter(([, value]) => value);
  const hash = MUTANT_PREFIX + new URLSearchParams([["id", id], ...given]).toString().slice("id=".length);
  if (hash !== location.hash) history[isStep ? "pushState" : "replaceState"](null, "", hash);
}
