// The filters and the list of mutants. Only the rows in view are drawn.

const ROW_HEIGHT = 50;
const SPARE_ROWS = 10;
const FIELDS = ["search", "path", "operator"];
const SHORTEST_ID = 6;
const isNarrow = () => matchMedia("(max-width: 800px)").matches;

class MutantList {
  #box = byId("list");
  #chips = [...byId("verdicts").children];
  #usualVerdicts = this.#verdicts;
  #source = new SourceView((id) => this.#change(() => this.#open(id)));
  #all = report.mutants;
  #found = [];
  #listed = [];
  #index = -1;
  #lastInput = null;

  constructor() {
    for (const mutant of this.#all) {
      const { id, operator, path, line, original, replacement, by } = mutant;
      const words = [id, operator, `${path}:${line}`, mutant.function, original, replacement, by];
      if (mutant.verdict === "ignored") words.push(mutant.reason);
      mutant.text = words.join("\n").toLowerCase();
    }
    for (const key of ["path", "operator"]) {
      const names = [...new Set(this.#all.map((mutant) => mutant[key]))].sort();
      byId(key).append(...names.map((name) => element("option", { value: name }, name)));
      byId(key).addEventListener("change", () => this.narrow(key, byId(key).value));
    }
    byId("search").addEventListener("input", () => {
      this.#change(() => this.#filter(), "typing");
      // On a narrow screen the results lie under the filters.
      if (isNarrow()) byId("mutants").scrollIntoView();
    });
    byId("search").addEventListener("keydown", ({ key }) => key === "Enter" && this.focus());
    for (const chip of this.#chips) {
      chip.addEventListener("click", () => {
        chip.ariaPressed = chip.ariaPressed !== "true";
        this.#change(() => this.#filter());
      });
    }
    byId("hidden").lastElementChild.addEventListener("click", () => this.#change(() => this.#showHidden()));
    this.#box.addEventListener("scroll", () => this.#drawRows());
    this.#box.addEventListener("keydown", (event) => this.#onKey(event));
    this.#box.addEventListener("click", ({ target }) => {
      const row = target.closest(".row");
      if (!row) return;
      this.#change(() => this.#choose(row.ariaPosInSet - 1));
      this.#revealDetail();
    });
    addEventListener("resize", () => this.#drawRows());
    this.restore({ id: "" });
  }

  // Shows what an address holds.
  restore({ id, verdicts = this.#usualVerdicts, ...fields }) {
    this.#lastInput = null;
    for (const name of FIELDS) byId(name).value = fields[name] ?? "";
    for (const chip of this.#chips) chip.ariaPressed = verdicts.split(",").includes(chip.dataset.verdict);
    this.#filter(this.#all.find((mutant) => mutant.new) ?? null);
    if (id) this.#open(id);
  }

  // Shows the mutants of one file or operator. Other filters give way until some are listed.
  narrow(key, name) {
    this.#change(() => {
      byId(key).value = name;
      this.#filter();
      if (!name || this.#listed.length) return;
      const others = FIELDS.filter((field) => field !== key);
      if (!this.#found.length) for (const field of others) byId(field).value = "";
      this.#filter();
      if (!this.#listed.length) this.#pressEveryChip();
    });
  }

  step(rows) {
    const index = Math.max(0, Math.min(this.#listed.length - 1, this.#index + rows));
    this.#change(() => this.#choose(index), "keys");
  }

  focus() {
    byId("mutants").scrollIntoView();
    this.#box.focus({ preventScroll: true });
    this.#revealDetail();
  }

  get #verdicts() {
    const pressed = this.#chips.filter((chip) => chip.ariaPressed === "true");
    return pressed.map((chip) => chip.dataset.verdict).join() || "none";
  }

  // Does what the user asked for, and puts the result in the address. A run of one kind of `input`,
  // such as typing, is one step in the browser's history.
  #change(action, input = null) {
    const isStep = !input || input !== this.#lastInput;
    this.#lastInput = input;
    action();
    const fields = Object.fromEntries(FIELDS.map((name) => [name, byId(name).value]));
    const verdicts = this.#verdicts === this.#usualVerdicts ? "" : this.#verdicts;
    writeAddress({ id: this.#listed[this.#index]?.id ?? "", ...fields, verdicts }, isStep);
  }

  // Shows one mutant, and clears the filters if they hide it.
  #open(id) {
    const named = this.#all.filter((one) => one.id.startsWith(id));
    const mutant = named.find((one) => one.id === id) ?? named[0];
    if (!mutant) this.#choose(-1, `This report has no mutant ${id}. Its code may have changed since.`);
    else if (named.length > 1 && mutant.id !== id) this.#choose(-1, `${number(named.length)} mutants have an id that starts ${id}.`);
    else if (this.#listed.includes(mutant)) this.#choose(this.#listed.indexOf(mutant));
    else {
      this.#clearFields();
      this.#chips.find((chip) => chip.dataset.verdict === mutant.verdict).ariaPressed = true;
      this.#filter(mutant);
    }
  }

  // On a narrow screen the source lies under the list.
  #revealDetail() {
    if (isNarrow()) document.querySelector("#detail, #source .empty")?.scrollIntoView({ block: "nearest" });
  }

  #showHidden() {
    byId("path").value = byId("operator").value = "";
    this.#pressEveryChip();
  }

  #pressEveryChip() {
    for (const chip of this.#chips) chip.ariaPressed = true;
    this.#filter();
  }

  #clearFields() {
    for (const name of FIELDS) byId(name).value = "";
  }

  #onKey(event) {
    const page = Math.floor(this.#box.clientHeight / ROW_HEIGHT);
    const steps = { ArrowDown: 1, ArrowUp: -1, PageDown: page, PageUp: -page, Home: -Infinity, End: Infinity };
    if (!(event.key in steps)) return;
    event.preventDefault();
    this.step(steps[event.key]);
  }

  #filter(keep = this.#listed[this.#index]) {
    const [search, path, operator] = FIELDS.map((name) => byId(name).value);
    const [query, matches] = [search.trim(), matcher(search)];
    const matching = this.#all.filter((mutant) => matches(mutant.text));
    const found = matching.filter(
      (mutant) => (!path || mutant.path === path) && (!operator || mutant.operator === operator),
    );
    this.#found = found;
    const byVerdict = Map.groupBy(found, (mutant) => mutant.verdict);
    const wanted = new Set();
    for (const chip of this.#chips) {
      chip.lastElementChild.textContent = number(byVerdict.get(chip.dataset.verdict)?.length ?? 0);
      if (chip.ariaPressed === "true") wanted.add(chip.dataset.verdict);
    }
    // No filter hides a mutant that is asked for by its id.
    const named = query.length < SHORTEST_ID ? [] : matching.filter(({ id }) => id.startsWith(query));
    const passing = found.filter((mutant) => wanted.has(mutant.verdict));
    // Nor do the verdicts that were chosen for the user hide all that a search finds.
    const isAllHidden = query && !passing.length && this.#verdicts === this.#usualVerdicts;
    this.#listed = named.length ? named : isAllHidden ? found : passing;
    const hidden = query && !named.length ? matching.length - this.#listed.length : 0;
    byId("hidden").hidden = !hidden;
    byId("hidden").firstChild.textContent = `The filters hide ${number(hidden)} that the search finds.`;
    byId("count").textContent = `${number(this.#listed.length)} of ${number(this.#all.length)}`;
    byId("rows").style.height = `${this.#listed.length * ROW_HEIGHT}px`;
    this.#choose(Math.max(0, this.#listed.indexOf(keep)));
  }

  #choose(index, ifNone = "No mutant matches these filters.") {
    const box = this.#box;
    const mutant = this.#listed[(this.#index = index)];
    const top = index * ROW_HEIGHT;
    box.scrollTop = Math.min(top, Math.max(box.scrollTop, top + ROW_HEIGHT - box.clientHeight));
    this.#drawRows();
    if (mutant) {
      box.setAttribute("aria-activedescendant", `row-${index}`);
      this.#source.show(mutant, this.#listed);
    } else {
      box.removeAttribute("aria-activedescendant");
      this.#source.clear(ifNone);
    }
  }

  #drawRows() {
    const first = Math.max(0, Math.floor(this.#box.scrollTop / ROW_HEIGHT) - SPARE_ROWS);
    const count = Math.ceil(this.#box.clientHeight / ROW_HEIGHT) + 2 * SPARE_ROWS;
    const rows = this.#listed.slice(first, first + count);
    byId("rows").replaceChildren(...rows.map((mutant, offset) => this.#row(mutant, first + offset)));
  }

  #row(mutant, index) {
    const place = `${mutant.path.split("/").at(-1)}:${mutant.line}`;
    return element(
      "div",
      {
        id: `row-${index}`,
        class: "row",
        role: "option",
        style: `top:${index * ROW_HEIGHT}px`,
        title: `${mutant.path}:${mutant.line} in ${mutant.function}`,
        "data-verdict": mutant.verdict,
        "aria-selected": index === this.#index,
        "aria-posinset": index + 1,
        "aria-setsize": this.#listed.length,
      },
      element(
        "div",
        {},
        element("span", {}, place, " ", element("span", { class: "muted" }, mutant.operator)),
        element("span", { class: "verdict" }, mutant.new && "new, ", mutant.verdict),
      ),
      element("code", {}, mutant.brief),
    );
  }
}
