// One source file, with a marker for each mutant and the chosen one opened in place.

const KEYWORDS =
  "False|None|True|and|as|assert|async|await|break|class|continue|def|del|elif|else|except|" +
  "finally|for|from|global|if|import|in|is|lambda|nonlocal|not|or|pass|raise|return|try|while|" +
  "with|yield";
const TOKEN = new RegExp(
  String.raw`(?<comment>#.*)|(?<keyword>\b(?:${KEYWORDS})\b)|(?<number>\b\d[\w.]*)|` +
    String.raw`(?<string>(?<quotes>"""|''')(?:\\[^]|[^\\])*?\k<quotes>|` +
    String.raw`(?<quote>["'])(?:\\[^]|[^\\\n])*?\k<quote>)`,
  "g",
);
const WORST_FIRST = ["error", "survived", "inert", "unreached", "timeout", "flagged"];

// Returns each line as a list of [text, kind of token].
function tokenLines(source) {
  const lines = [[]];
  const add = (text, kind) =>
    text.split("\n").forEach((piece, index) => {
      if (index) lines.push([]);
      if (piece) lines.at(-1).push([piece, kind]);
    });
  let end = 0;
  for (const found of source.matchAll(TOKEN)) {
    add(source.slice(end, found.index), null);
    add(found[0], ["comment", "keyword", "number", "string"].find((kind) => found.groups[kind]));
    end = found.index + found[0].length;
  }
  add(source.slice(end).replace(/\n$/, ""), null);
  return lines;
}

// Returns a line of code, marked between two columns. Columns count code points, as Python's do.
function codeLine(tokens, from = 0, to = 0) {
  const styled = (text, kind) => (text && kind ? element("span", { class: kind }, text) : text);
  if (from === to) return element("span", { class: "code" }, tokens.map((token) => styled(...token)));
  const [before, inside, after] = [[], [], []];
  let column = 0;
  for (const [text, kind] of tokens) {
    const chars = [...text];
    const [start, end] = [Math.max(0, from - column), Math.max(0, to - column)];
    before.push(styled(chars.slice(0, start).join(""), kind));
    inside.push(styled(chars.slice(start, end).join(""), kind));
    after.push(styled(chars.slice(end).join(""), kind));
    column += chars.length;
  }
  return element("span", { class: "code" }, before, element("mark", {}, inside), after);
}

// Returns the changed lines of a diff. Where one line became one, the part that differs is marked.
function changedLines(diff) {
  const lines = diff.split(/\r?\n/);
  const hunks = lines.slice(lines.findIndex((line) => line.startsWith("@@")));
  const changed = hunks.filter((line) => /^[-+]/.test(line));
  const swapped = changed.findIndex((line) => line[0] === "-");
  const paired = swapped === changed.length - 2 && changed.at(-1)?.[0] === "+" && swapped >= 0;
  const words = changed.map((line) => line.slice(1).match(/\w+|[^]/gu) ?? []);
  let [head, tail] = [0, 0];
  if (paired) {
    const [was, now] = words.slice(-2);
    const shortest = Math.min(was.length, now.length);
    while (head < shortest && was[head] === now[head]) head++;
    while (head + tail < shortest && was.at(-1 - tail) === now.at(-1 - tail)) tail++;
  }
  return changed.map((line, index) => {
    const side = { class: line[0] === "-" ? "removed" : "added" };
    if (!paired || index < swapped) return element("div", side, `${line[0]} ${line.slice(1)}`);
    const part = (start, end) => words[index].slice(start, end).join("");
    const end = words[index].length - tail;
    return element("div", side, `${line[0]} `, part(0, head), element("mark", {}, part(head, end)), part(end));
  });
}

function evidence({ divergence, baseline_hash, hash }) {
  const facts = [];
  const fact = (label, value, tone = null) =>
    facts.push(element("dt", {}, label), element("dd", {}, element("code", { class: tone }, value)));
  if (divergence) {
    const field = divergence.field ? `, field ${divergence.field}` : "";
    fact("First difference", `run ${divergence.run}, event ${divergence.event}${field}`);
    fact("Expected", divergence.expected, "good");
    fact("Actual", divergence.actual, "bad");
  }
  if (baseline_hash && hash) fact("Hash", `${baseline_hash.slice(0, 16)} became ${hash.slice(0, 16)}`, "muted");
  return facts.length > 0 && element("dl", { class: "facts" }, facts);
}

function acceptCommand({ id }) {
  const command = element("code", {}, `mregtest accept ${id} --reason "..."`);
  const button = element("button", { class: "control" }, "Copy");
  button.addEventListener("click", async () => {
    // Where the clipboard is closed to pages, the selection is ready for Ctrl-C.
    getSelection().selectAllChildren(command);
    await navigator.clipboard?.writeText(command.textContent).then(() => (button.textContent = "Copied"), () => {});
  });
  return element("p", { id: "accept" }, element("span", { class: "muted" }, "If it does not matter:"), command, button);
}

// Backticks in a sentence mark code.
function prose(sentence) {
  return sentence.split(/`([^`\n]+)`/).map((piece, index) => (index % 2 ? element("code", {}, piece) : piece));
}

function detail(mutant) {
  return element(
    "div",
    { id: "detail", "data-verdict": mutant.verdict },
    element(
      "div",
      { class: "title" },
      pill(mutant.verdict),
      mutant.new && element("b", { class: "bad" }, "new"),
      element("b", {}, mutant.operator),
      element("span", { class: "muted" }, report.operators[mutant.operator]?.split("\n")[0]),
      element("a", { href: `#mutant-${mutant.id}`, title: "Link to this mutant" }, mutant.id),
    ),
    element("div", { class: "diff" }, changedLines(mutant.diff)),
    element("p", { class: "reason" }, prose(mutant.reason)),
    mutant.step && element("p", { class: "reason muted" }, mutant.step),
    mutant.suggestion && element("p", { class: "reason" }, prose(mutant.suggestion)),
    evidence(mutant),
    mutant.missed && acceptCommand(mutant),
    element(
      "details",
      {},
      element("summary", {}, "Patch"),
      element("pre", {}, mutant.diff.replaceAll("\r\n", "\n")),
    ),
  );
}

class SourceView {
  #pane = byId("source");
  #path = null;
  #tokens = [];
  #lines = [];
  #marked = null;
  #opened = null;

  constructor(choose) {
    this.#pane.addEventListener("click", ({ target }) => {
      if (target.matches(".marker")) choose(target.dataset.id);
    });
  }

  clear(message) {
    this.#path = null;
    byId("file").textContent = "";
    this.#pane.replaceChildren(element("p", { class: "empty" }, message));
  }

  show(mutant, listed) {
    const fresh = this.#path !== mutant.path;
    if (fresh) this.#load(mutant.path);
    if (this.#marked !== listed) this.#mark(listed);
    if (this.#opened) this.#drawSpan(this.#opened, false);
    this.#drawSpan((this.#opened = mutant), true);
    this.#pane.querySelector("[aria-current]")?.removeAttribute("aria-current");
    this.#pane.querySelector(`[data-id="${CSS.escape(mutant.id)}"]`)?.setAttribute("aria-current", "true");
    byId("detail")?.remove();
    const card = detail(mutant);
    const last = this.#lines[mutant.end_line - 1];
    if (last) last.after(card);
    else this.#pane.prepend(card);
    this.#reveal(this.#lines[mutant.line - 1] ?? card, card, fresh);
  }

  #load(path) {
    [this.#path, this.#marked, this.#opened] = [path, null, null];
    byId("file").textContent = visible(path);
    this.#tokens = tokenLines(report.sources[path] ?? "");
    this.#lines = this.#tokens.map((tokens, index) =>
      element("div", { class: "line", "data-line": index + 1 }, codeLine(tokens)),
    );
    this.#pane.replaceChildren(element("div", {}, this.#lines));
  }

  #mark(listed) {
    this.#marked = listed;
    for (const markers of this.#pane.querySelectorAll(".markers")) {
      markers.parentNode.removeAttribute("data-verdict");
      markers.remove();
    }
    const here = listed.filter((mutant) => mutant.path === this.#path);
    for (const [line, mutants] of Map.groupBy(here, (mutant) => mutant.line)) {
      const markers = mutants.map(({ id, operator, verdict }) =>
        element("button", {
          class: "marker",
          tabindex: -1,
          "data-id": id,
          "data-verdict": verdict,
          title: `${operator}: ${verdict}`,
        }),
      );
      const worst = WORST_FIRST.find((verdict) => mutants.some((one) => one.verdict === verdict));
      this.#lines[line - 1]?.setAttribute("data-verdict", worst ?? "ignored");
      this.#lines[line - 1]?.append(element("span", { class: "markers" }, markers));
    }
  }

  #drawSpan(mutant, marked) {
    for (let line = mutant.line; line <= Math.min(mutant.end_line, this.#lines.length); line++) {
      const from = line === mutant.line ? mutant.column : 0;
      const to = line === mutant.end_line ? mutant.end_column : Infinity;
      this.#lines[line - 1].firstChild.replaceWith(codeLine(this.#tokens[line - 1], from, marked ? to : from));
    }
  }

  // Scrolls the pane alone, and only when it must, so that the page holds still.
  #reveal(first, card, always) {
    const { scrollTop, clientHeight } = this.#pane;
    const [top, bottom] = [first.offsetTop, card.offsetTop + card.offsetHeight];
    if (!always && top >= scrollTop && bottom <= scrollTop + clientHeight) return;
    const wanted = Math.max(top - clientHeight / 5, bottom + 12 - clientHeight);
    this.#pane.scrollTop = Math.min(wanted, card.offsetTop - 20);
  }
}
