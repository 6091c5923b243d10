// Notes: search as you type, and the rendered note with its backlinks.

import { call, newest, subscribe } from "../bus.js";
import { fill, h } from "../dom.js";
import { count } from "../format.js";
import { markdown } from "../markdown.js";
import { link, onRoute, route } from "../route.js";
import { empty, notice, progress, region, wasCancelled } from "../widgets.js";

const RESULTS = 30;
const POLL_MS = 700;
const last = { query: "", hybrid: false }; // The search outlives a visit to another view.

export function notesView(signal, actors) {
  const [results, reader] = [h("ul.list.results", { "aria-label": "Results" }), h(".reader", { tabindex: -1 })];
  const [nextSearch, nextNote] = [newest(signal), newest(signal)];
  let searched;

  async function search() {
    Object.assign(last, { query: input.value, hybrid: meaning.checked });
    try {
      const signal = nextSearch();
      const q = last.query.trim();
      const found = q ? await call("search_notes", { q, limit: RESULTS, hybrid: last.hybrid }, { signal }) : [];
      const none = q ? empty("Nothing matches", "Try fewer words, or other ones.") : searchHelp();
      if (searched !== (searched = JSON.stringify([q, found]))) fill(results, found.length ? found.map(result) : h("li", none));
      markCurrent();
    } catch (error) {
      if (wasCancelled(error)) return;
      searched = undefined;
      fill(results, h("li", notice(error.message, "warn")));
    }
  }

  function markCurrent() {
    for (const anchor of results.querySelectorAll("a")) anchor.setAttribute("aria-current", anchor.hash === location.hash);
  }

  async function open({ path, from, line }) {
    const signal = nextNote();
    element.classList.toggle("reading", Boolean(path));
    markCurrent();
    if (!path) return fill(reader, empty("No note is open", "Search, and choose a result."));
    const back = h("a.back", { href: link("notes") }, "← Results");
    try {
      fill(reader, back, noteCard(await findNote(path, from, signal)));
      const headings = [...reader.querySelectorAll(".markdown > [data-line]:not(:first-child)")];
      reader.scrollTop = 0;
      headings.findLast((heading) => Number(heading.dataset.line) <= Number(line))?.scrollIntoView();
      if (!results.contains(document.activeElement) || !results.checkVisibility()) reader.focus({ preventScroll: true });
    } catch (error) {
      if (!wasCancelled(error)) fill(reader, back, notice(error.message));
    }
  }

  function walk(event) {
    const stops = [input, ...results.querySelectorAll("a")];
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (event.key === "Enter" && event.target === input) stops[1]?.click();
    if (!step) return;
    event.preventDefault();
    stops[stops.indexOf(event.target) + step]?.focus();
  }

  const input = h("input", { type: "search", placeholder: "Search notes", "aria-label": "Search notes", value: last.query, "data-focus": !route().params.path, oninput: search });
  const meaning = h("input", { type: "checkbox", checked: last.hybrid && actors.has("embed"), onchange: search });
  const loadStatus = (signal) => Promise.all([call("notes_status", {}, { signal }), actors.has("embed") && call("embedding_status", {}, { signal })]);
  const showStatus = (data) => {
    search(); // One that was refused while indexing may work now.
    return indexStatus(...data);
  };
  const status = region(signal, loadStatus, showStatus, { everyMs: POLL_MS });
  const finder = h(".finder", { onkeydown: walk }, input, actors.has("embed") && h("label.row", meaning, "Rank by meaning too"), status, results);
  const element = h(".notes", finder, reader);
  subscribe("notes.changed", search, signal);
  onRoute(open, signal);
  return element;
}

const searchHelp = () =>
  empty("Type to search", "You can also use ", ['"a phrase"', "-word", "tag:x", "path:x"].map((each) => [h("code", each), " "]));

function indexStatus({ vault, notes, sections, current, trouble, left_out, problems, done, total }, vectors) {
  const indexing = `Indexing${total ? ` ${done.toLocaleString()} of ${count(total, "note")}` : "…"}`;
  return [
    trouble && notice(trouble),
    left_out > 0 && notice(`${count(left_out, "file")} left out. ${problems[0].path}: ${problems[0].reason}.`, "warn"),
    !current && !trouble && h("div", h("p.muted", indexing), progress("Indexing", done, total)),
    current && h("p.muted", { title: vault }, notes ? `${count(notes, "note")}, ${count(sections, "section")}` : `No notes yet. Put Markdown files in ${vault}.`),
    vectors && vectors.trouble && notice(vectors.trouble, "warn"),
    vectors && vectors.embedded < vectors.sections && h("div", h("p.muted", "Reading for meaning"), progress("Embedding", vectors.embedded, vectors.sections)),
  ];
}

function result({ title, section, path, snippet, line }) {
  const marked = snippet.split(/\*\*(?!\*)(.+?)\*\*/).map((part, index) => (index % 2 ? h("mark", part) : part));
  const heading = h("p", h("strong", title), section !== "" && section !== title && h("span.muted", ` › ${section}`));
  return h("li", h("a", { href: link("notes", { path, line }) }, heading, h("p.muted.clamped", marked)));
}

/** A link means the note beside the one that it is in, if there is such a note. */
async function findNote(path, from, signal) {
  const render = (reference) => call("render_note", { path: reference }, { signal });
  if (!from) return await render(path);
  const beside = path.startsWith("#") ? from + path : from.replace(/[^/\\]*$/, "") + path;
  return await render(beside).catch(() => render(path));
}

function noteCard({ title, section, path, body, truncated, backlinks }) {
  const linkTo = (note) => link("notes", { path: note, from: path });
  const backlink = (other) => h("li", h("a", { href: link("notes", { path: other }) }, other));
  return h(
    "article.card",
    { "aria-label": title },
    h(".row.spread", h("p.muted.path", path), section !== "" && h("a", { href: link("notes", { path }) }, "Show the whole note")),
    h(".markdown", body[0]?.[0] !== "h1" && section === "" && h("h1", title), body.map((node) => markdown(node, linkTo))),
    truncated && notice("This note is too long to show whole. Open the file for the rest.", "warn"),
    h("footer", h("h3", "Backlinks"), backlinks.length ? h("ul.chips", backlinks.map(backlink)) : h("p.muted", "No note links here.")),
  );
}
