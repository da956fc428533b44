// The grid of scenarios by world, with the unstable and failing ones first.

const FIRST_SCENARIOS = 20;

// Returns the label for an index: A, B ... Z, AA, AB and so on.
function letters(index) {
  const last = String.fromCharCode(65 + (index % 26));
  return index < 26 ? last : letters(Math.floor(index / 26) - 1) + last;
}

// Returns a scenario's hashes by column. A world that it ran in twice takes two columns.
function hashesByColumn({ worlds, hashes }) {
  const columns = new Map();
  hashes.forEach((hash, run) => {
    let column = worlds[run] ?? `run ${run}`;
    while (columns.has(column)) column += "\u2032";
    columns.set(column, hash);
  });
  return columns;
}

function scenarioRow(scenario, columns) {
  const { name, verdict, diagnosis } = scenario;
  const hashes = hashesByColumn(scenario);
  const distinct = [...new Set(scenario.hashes)];
  // Runs that agree are good news only if the verdict does not come from somewhere else.
  const usual = verdict === "stable" || distinct.length > 1 ? "stable" : scenario.fails ? "changed" : "skipped";
  const tone = (index) => (verdict === "accepted" ? verdict : index ? "unstable" : usual);
  const cells = columns.map((column) => {
    if (!hashes.has(column)) return element("td", {});
    const index = distinct.indexOf(hashes.get(column));
    const look = { class: "cell", "data-verdict": tone(index), title: `${column}  ${distinct[index]}` };
    return element("td", {}, element("span", look, letters(index)));
  });
  const remarks = [scenario.causes.join(", "), verdict === "accepted" ? scenario.accepted : verdict !== "skipped" && scenario.trust];
  const remark = remarks.filter(Boolean).join("; ");
  const label = [name, remark && element("small", {}, remark)];
  const heading = diagnosis
    ? element("details", {}, element("summary", {}, label), element("pre", {}, diagnosis))
    : label;
  return element("tr", {}, element("th", { scope: "row" }, heading), element("td", {}, pill(verdict)), cells);
}

function setUpGrid() {
  const rank = ({ fails, verdict }) => (fails ? 0 : { accepted: 1.5, stable: 2, skipped: 3, "not replayed": 3 }[verdict] ?? 1);
  const scenarios = report.scenarios.toSorted((one, other) => rank(one) - rank(other));
  let limit = FIRST_SCENARIOS;

  function draw() {
    const matches = matcher(byId("scenario-search").value);
    const found = scenarios.filter(({ name, verdict, causes, accepted }) =>
      matches([name, verdict, causes, accepted].join(" ").toLowerCase()),
    );
    const shown = found.slice(0, limit);
    const columns = [...new Set(shown.flatMap((scenario) => [...hashesByColumn(scenario).keys()]))];
    const titles = ["Scenario", "Verdict", ...columns].map((title) => element("th", { scope: "col" }, title));
    byId("grid").replaceChildren(
      element("thead", {}, element("tr", {}, titles)),
      element("tbody", {}, shown.map((scenario) => scenarioRow(scenario, columns))),
    );
    const stable = found.filter(({ verdict }) => verdict === "stable").length;
    byId("scenario-count").textContent =
      `${number(shown.length)} of ${number(found.length)} shown; ${number(stable)} stable`;
    byId("more").hidden = shown.length === found.length;
  }

  byId("scenario-search").addEventListener("input", () => {
    limit = FIRST_SCENARIOS;
    draw();
  });
  byId("more").addEventListener("click", () => {
    limit *= 5;
    draw();
  });
  draw();
}
