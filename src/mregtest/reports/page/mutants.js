// The filters and the list of mutants. Only the rows in view are drawn.

const ROW_HEIGHT = 50;
const SPARE_ROWS = 10;
const FIELDS = ["search", "path", "operator"];
const SHORTEST_ID = 6;

class MutantList {
  #box = byId("list");
  #chips = [...byId("verdicts").children];
  #usualVerdicts = this.#verdicts;
  #source = new SourceView((id) => this.#change(() => this.#open(id)));
  #all = report.mutants;
  #listed = [];
  #index = -1;

  constructor() {
    for (const mutant of this.#all) {
      const { id, operator, path, line, original, replacement, by } = mutant;
      const words = [id, operator, `${path}:${line}`, mutant.function, original, replacement, by];
      mutant.text = words.join("\n").toLowerCase();
    }
    for (const key of ["path", "operator"]) {
      const names = [...new Set(this.#all.map((mutant) => mutant[key]))].sort();
      byId(key).append(...names.map((name) => element("option", { value: name }, name)));
      byId(key).addEventListener("change", () => this.#change(() => this.#filter()));
    }
    byId("search").addEventListener("input", () => this.#change(() => this.#filter(), false));
    byId("search").addEventListener("keydown", ({ key }) => key === "Enter" && this.#box.focus());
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
    for (const name of FIELDS) byId(name).value = fields[name] ?? "";
    for (const chip of this.#chips) chip.ariaPressed = verdicts.split(",").includes(chip.dataset.verdict);
    this.#filter(this.#all.find((mutant) => mutant.new) ?? null);
    if (id) this.#open(id);
  }

  // Shows the mutants of one file or operator that pass the verdict filters, or all if none does.
  narrow(key, name) {
    this.#change(() => {
      this.#clearFields();
      byId(key).value = name;
      this.#filter();
      if (!this.#listed.length) this.#pressEveryChip();
    });
  }

  step(rows) {
    const index = Math.max(0, Math.min(this.#listed.length - 1, this.#index + rows));
    this.#change(() => this.#choose(index), false);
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

  // Does what the user asked for, and puts the result in the address.
  #change(action, isStep = true) {
    action();
    const fields = Object.fromEntries(FIELDS.map((name) => [name, byId(name).value]));
    const verdicts = this.#verdicts === this.#usualVerdicts ? "" : this.#verdicts;
    writeAddress({ id: this.#listed[this.#index]?.id ?? "", ...fields, verdicts }, isStep);
  }

  // Shows one mutant, and clears the filters if they hide it.
  #open(id) {
    const mutant = this.#all.find((one) => one.id === id);
    if (!mutant) this.#choose(-1, `This report has no mutant ${id}. Its code may have changed since.`);
    else if (this.#listed.includes(mutant)) this.#choose(this.#listed.indexOf(mutant));
    else {
      this.#clearFields();
      this.#chips.find((chip) => chip.dataset.verdict === mutant.verdict).ariaPressed = true;
      this.#filter(mutant);
    }
  }

  // On a narrow screen the source lies under the list.
  #revealDetail() {
    if (matchMedia("(max-width: 800px)").matches) byId("detail")?.scrollIntoView({ block: "nearest" });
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
    const byVerdict = Map.groupBy(found, (mutant) => mutant.verdict);
    const wanted = new Set();
    for (const chip of this.#chips) {
      chip.lastElementChild.textContent = number(byVerdict.get(chip.dataset.verdict)?.length ?? 0);
      if (chip.ariaPressed === "true") wanted.add(chip.dataset.verdict);
    }
    // No filter hides a mutant that is asked for by its id.
    const named = query.length < SHORTEST_ID ? [] : matching.filter(({ id }) => id.startsWith(query));
    this.#listed = named.length ? named : found.filter((mutant) => wanted.has(mutant.verdict));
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
