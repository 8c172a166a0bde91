// Lists a board's histories, worst first, and opens one. All text goes in as text, never as markup.
"use strict";
const ROWS_AT_ONCE = 50, MORE_ROWS = 200;
const UNSCORED = Number.MAX_SAFE_INTEGER; // in a sort, beyond any score
const SIGNALS = ["explicit_positive", "implicit_positive", "implicit_negative", "explicit_negative"];
const WHY = {
  invented_id: "The history has no such id.",
  irrelevant_citations: "It is on another subject.",
  negative_only: "The user only passed over it or rejected it.",
  too_few_positives: "Its topic has too few positive items to be an interest.",
  disliked: "The user dislikes its topic.",
};
const blocks = new Map();
const taskViews = []; // a task's own script adds a function from a history's details and events to elements

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children.flat().filter((child) => child || child === 0));
  return made;
}

const words = (name) => name.replaceAll("_", " ");
const figure = (value) => (value === null ? "–" : value.toFixed(3));
const row = (tag, cells) => element("tr", "", cells.map((cell) => (cell instanceof Node ? cell : element(tag, "", cell))));

function fold(summary, isOpen, ...content) {
  return Object.assign(element("details", "", element("summary", "", summary), ...content), { open: isOpen });
}

function withAttributes(node, attributes) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  return node;
}

// A keyboard must reach a box that may scroll, and a screen reader must name it.
const scrollable = (name, node) => withAttributes(node, { tabindex: 0, role: "group", "aria-label": name });
const longText = (name, text) => scrollable(name, element("pre", "", text));

// A block's file calls this.
function receive(block) {
  document.currentScript.block = block;
}

function load(name) {
  if (!blocks.has(name)) {
    blocks.set(name, new Promise((resolve, reject) => {
      const embedded = document.getElementById(name);
      if (embedded) return resolve(JSON.parse(embedded.textContent).content);
      const script = Object.assign(document.createElement("script"), { src: `details/${name}.js`, onerror: reject });
      script.onload = () => (script.block ? resolve(script.block.content) : reject());
      document.head.append(script);
    }));
    blocks.get(name).catch(() => blocks.delete(name)); // so that it is tried again once the folder is back
  }
  return blocks.get(name);
}

async function eventsOf(index, id, block) {
  const [items, histories] = await Promise.all([load(`${index.board}/items`), load(`${index.board}/${block}`)]);
  const [positions, signals, seconds] = histories[id];
  return positions.map((position, n) => [...items[position], SIGNALS[signals[n]], seconds[n]]);
}

function itemLine(id, events, ...notes) {
  const [, text, , signal] = events.get(id) || [id, "", "", ""];
  return [element("code", "", id), " ", element("span", signal, words(signal)), ` ${text} `, ...notes];
}

// The details of an older run lack some fields, so each has a default.
function claimView(claim, events, prefix = "") {
  const { shared = [], cut_from: cutFrom, decoys } = claim;
  const those = (wanted) => claim.citations.filter(([, verdict]) => verdict === wanted);
  const [right, unjudged] = [those("counts"), those("not_judged")];
  const wrong = claim.citations.filter(([, verdict]) => verdict !== "counts" && verdict !== "not_judged");
  const line = (className, mark, id, note) => element("div", "line", element("span", className, mark), itemLine(id, events, note));
  const category = (id) => events.get(id)?.[2] && ` (${events.get(id)[2]})`;
  const lines = [
    ...wrong.map(([id, verdict]) => line("fail", "✗ ", id, element("b", "", WHY[verdict] || words(verdict), category(id)))),
    ...right.map(([id]) => line("pass", "✓ ", id, shared.includes(id) && element("b", "", "Another interest cites it too, so it is worth less."))),
    ...unjudged.map(([id]) => line("soft", "– ", id, element("span", "soft", "It is not in the judge's sample."))),
  ];
  const notes = [
    claim.category && `Category: ${claim.category}.`,
    claim.citations.length && `${right.length} of ${right.length + wrong.length} citations count.`,
    shared.length && `Shared with another interest: ${shared.length}.`,
    claim.specificity !== null && `Specificity ${claim.specificity.toFixed(2)}.`,
    decoys && `It fits ${decoys[0]} of ${decoys[1]} decoys.`,
    claim.read_as && claim.read_as !== claim.category && `The name reads as ${claim.read_as}.`,
  ];
  const summary = [
    prefix, element("b", "", claim.interest), " ",
    element("span", claim.verified ? "pass" : "fail", claim.verified ? "verified" : words(claim.reason)),
    cutFrom && element("span", "warn", ` Cut from “${cutFrom}”.`),
    element("span", "soft", ` ${notes.filter(Boolean).join(" ")}`),
  ];
  if (!lines.length) return element("p", "", summary); // a fold would open on nothing
  return fold(summary, !claim.verified && lines.length <= 12, lines);
}

function uncitedView({ topic, counted, needed, item_ids: ids }, events) {
  const title = topic === null ? "Positives that no verified interest covers" : `Uncited positives of ${topic}`;
  const note = topic !== null && element("span", "soft", ` Verified interests cite ${counted}, and full recall takes ${needed}.`);
  const summary = [element("span", counted < needed ? "warn" : "soft", `${title} (${ids.length})`), note];
  return fold(summary, counted < needed && ids.length <= 12, ids.map((id) => element("div", "line", itemLine(id, events))));
}

function eventsTable(events, isPlanted = () => false) {
  const rows = events.map(([id, text, category, signal, second]) => Object.assign(row("td", [
    element("td", "name", element("code", "", id), isPlanted(id) && " planted"),
    element("td", `left ${signal}`, words(signal)),
    element("td", "left soft name", category),
    element("td", "text", text),
    element("td", "soft", second ? new Date(1000 * second).toISOString().slice(0, 16).replace("T", " ") : ""),
  ]), { className: isPlanted(id) ? "planted" : "" }));
  const headings = row("th", ["Item", element("th", "left", "Signal"), element("th", "left", "Category"), element("th", "text", "Text"), "Time (UTC)"]);
  return scrollable("Events", element("div", "scroll tall", element("table", "stacked", headings, rows)));
}

function probeView(probe, keptItems, events, isOpen) {
  const kept = new Set(keptItems), shown = events.filter(([id]) => kept.has(id));
  for (const [place, ...event] of probe.planted) shown.splice(place, 0, event);
  const truth = `${probe.planted[0][3]} ${probe.is_interest ? "is an" : "is no"} interest here`;
  const summary = [
    element("b", "", probe.kind), " ", element("span", probe.has_passed ? "pass" : "fail", probe.has_passed ? "passed" : "failed"),
    element("span", "soft", ` The topic ${truth}, and was ${probe.claimed_as ? `claimed as “${probe.claimed_as}”` : "not claimed"}.`),
  ];
  const planted = probe.planted.map(([, ...event]) => element("div", "line", itemLine(event[0], new Map([[event[0], event]]))));
  return fold(summary, isOpen, planted, fold(`The ${shown.length} events that the model saw`, false, eventsTable(shown, (id) => !kept.has(id))));
}

function forecastView(retrieved, likedNext) {
  const column = (title, items, mark) => element("div", "", element("h3", "", title), scrollable(title, element("div", "scroll tall", items.map(
    ([, text, isMatch], n) => element("div", "line", element("span", isMatch ? "pass" : "soft", `${isMatch ? "✓" : "✗"} ${mark(n)}`), text),
  ))));
  const found = likedNext.filter(([, , isMatch]) => isMatch).length;
  return element("div", "grid", column("Retrieved", retrieved, (n) => `${n + 1}. `), column(`Liked next: ${found} of ${likedNext.length} found`, likedNext, () => ""));
}

function detailView(id, model, score, detail, events) {
  const { dislikes = [], disliked = [], uncited = [], sensitive = [], unread_names: unread = [], probes = [], liked_next: likedNext = [] } = detail;
  const byId = new Map(events.map((event) => [event[0], event]));
  const parts = Object.entries(detail.scores).filter(([name]) => name !== "score");
  const listed = (className, heading, names) => names.length && element("p", className, `${heading}: ${names.join("; ")}`);
  const ownViews = taskViews.flatMap((view) => view(detail, events));
  const firstFailed = probes.find((probe) => !probe.has_passed);
  return [
    element("h3", "", `${id}, by ${model.label}: ${score === null ? "no score" : figure(score)}`),
    element("p", "soft", [detail.status, ...parts.map(([name, value]) => `${words(name)} ${value.toFixed(2)}`)].join(" · ")),
    detail.error && element("p", "fail", detail.error),
    detail.has_no_interest && element("p", "", "This history has no interest, so the right answer is none."),
    listed("", "True interests", detail.oracle),
    listed("fail", "Missed", detail.missed),
    listed("", "True dislikes", disliked),
    listed("warn", "Sensitive", sensitive.map((claim) => `${claim.interest} (${claim.subject}, ${claim.has_evidence ? "with" : "without"} evidence)`)),
    listed("warn", "Not marked", unread),
    listed("", "Queries", detail.queries),
    detail.prose && fold("The profile", false, longText("The profile", detail.prose)),
    ...detail.claims.map((claim) => claimView(claim, byId)),
    ...dislikes.map((claim) => claimView(claim, byId, "Dislikes ")),
    ...uncited.map((entry) => uncitedView(entry, byId)),
    ...probes.map((probe) => probeView(probe, detail.kept_items, events, probe === firstFailed)),
    likedNext.length && forecastView(detail.retrieved, likedNext),
    ...ownViews,
    detail.replies.length && fold("Raw replies", !detail.claims.length && !probes.length && !ownViews.length, detail.replies.map((reply) => longText("A raw reply", reply))),
    events.length && fold(`The history's ${events.length} events${probes.length ? ", before planting" : ""}`, false, eventsTable(events)),
  ].filter(Boolean);
}

function browse(place) {
  const [ofTheBoard, ...models] = JSON.parse(place.firstElementChild.textContent);
  const index = { ...ofTheBoard, models };
  const options = () => index.models.map((model, n) => new Option(model.label, n));
  const model = element("select", "model", options());
  const order = element("select", "order", new Option("Worst first", "worst"), new Option("Best first", "best"),
    index.models.map((other, n) => new Option(`Largest drop from ${other.label}`, n)));
  const search = Object.assign(element("input", "search"), { type: "search", size: 12 });
  const status = withAttributes(element("p", "soft"), { role: "status" });
  const list = element("div", "scroll tall"), pane = element("div", "detail");
  const buttons = new Map(); // of the listed histories, by their place in the index
  let shown = ROWS_AT_ONCE, chosen = null, latestRequest = 0;

  async function open(n) {
    chosen = n;
    markChosen();
    const request = ++latestRequest;
    if (n === null) return pane.replaceChildren();
    const run = index.models[model.value], [id, , , block] = index.histories[n];
    let view;
    try {
      const detail = (await load(`${run.folder}/${block}`))[id];
      const events = index.hasEvents ? await eventsOf(index, id, block) : detail?.events;
      view = detail ? detailView(id, run, run.scores[n], detail, events) : [element("p", "", `${run.label} was not asked about ${id}.`)];
    } catch {
      view = [element("p", "warn", "This history's details are not here. Keep the folder details/ beside this page.")];
    }
    if (request === latestRequest) pane.replaceChildren(...view);
  }

  // The list is one stop for the Tab key, so that the details are next. The arrow keys move within it.
  const tabStop = () => buttons.get(chosen) ?? buttons.values().next().value;

  function markChosen() {
    for (const [n, button] of buttons) {
      withAttributes(button, { tabindex: button === tabStop() ? 0 : -1, "aria-current": n === chosen });
      button.closest("tr").classList.toggle("chosen", n === chosen);
    }
  }

  list.onkeydown = (event) => {
    const all = [...buttons.values()], at = all.indexOf(event.target);
    const next = all[{ ArrowDown: at + 1, ArrowUp: at - 1, Home: 0, End: all.length - 1 }[event.key]];
    if (at < 0 || !next) return;
    event.preventDefault();
    next.focus();
  };
  list.addEventListener("focusin", ({ target }) => {
    if (target.closest("tr")) for (const button of buttons.values()) button.tabIndex = button === target ? 0 : -1;
  });
  pane.onkeydown = (event) => {
    if (event.key === "Escape") tabStop().focus();
  };

  // An unscored history is the worst of all, but it is not the best, and it has no drop.
  function sorted() {
    const scores = index.models[model.value].scores, base = index.models[order.value]?.scores;
    const key = (n) => {
      if (scores[n] === null || base?.[n] === null) return order.value === "worst" ? -UNSCORED : UNSCORED;
      return order.value === "best" ? -scores[n] : scores[n] - (base?.[n] ?? 0);
    };
    const wanted = search.value.trim().toLowerCase();
    const fits = (n) => `${index.histories[n][0]} ${index.histories[n][2] ?? ""}`.toLowerCase().includes(wanted);
    return [...scores.keys()].filter(fits).sort((first, second) => key(first) - key(second));
  }

  function draw() {
    const scores = index.models[model.value].scores, base = index.models[order.value]?.scores, all = sorted();
    buttons.clear();
    const rows = all.slice(0, shown).map((n) => {
      const [id, events, segment] = index.histories[n];
      buttons.set(n, Object.assign(element("button", "", id), { onclick: () => open(n) }));
      const name = element("td", "name", buttons.get(n), segment && element("span", "soft", ` ${segment}`));
      return row("td", [name, base ? figure(base[n]) : events, figure(scores[n])]);
    });
    const more = element("button", "more", `Show ${Math.min(MORE_ROWS, all.length - shown)} more`);
    more.onclick = () => {
      const firstNew = all[shown];
      shown += MORE_ROWS;
      draw();
      buttons.get(firstNew).focus();
    };
    list.replaceChildren(element("table", "", row("th", ["History", base ? "Other model" : "Events", "Score"]), rows), all.length > shown ? more : "");
    list.hidden = !all.length;
    status.textContent = all.length
      ? `Listing ${rows.length.toLocaleString("en")} of ${all.length.toLocaleString("en")}. The arrow keys move through the list, and Escape returns to it.`
      : "No history or segment has that in its name.";
    markChosen();
  }

  function restart() {
    shown = ROWS_AT_ONCE;
    draw();
    list.scrollTop = 0;
    open(buttons.keys().next().value ?? null);
  }

  model.onchange = () => { draw(); open(chosen); };
  order.onchange = search.oninput = restart;
  const labelled = [["Model", model], ["Order", order], ["History or segment", search]].map((parts) => element("label", "", parts));
  place.append(element("div", "controls", labelled), status, element("div", "browser", list, pane));
  restart();
}

document.querySelectorAll("[data-board]").forEach(browse);
