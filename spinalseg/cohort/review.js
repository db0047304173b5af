// The review sheet's behaviour. A card's data-key names its mask, and data-saved is its mark in marks.csv.
const cards = [...document.querySelectorAll("section")];
const [search, filter, count, file] = ["search", "filter", "count", "file"].map(id => document.getElementById(id));
const header = document.querySelector("header");
const beacon = document.currentScript.dataset.beacon;
const IN_VIEW_SHARE = 0.6;
let current = cards[0];

// Marks stay in the browser, under the batch's identity and the sheet's place, so that a copy has its own.
const prefix = `spinalseg ${beacon} `;
const here = location.href.split(/[?#]/)[0];
const stored = () => JSON.parse(localStorage.getItem(prefix + here)) ?? { marks: {}, history: [] };

// A mark made here gives way once marks.csv says something new of that mask.
function markOf(card, marks) {
  const own = marks[card.dataset.key];
  return own?.over === card.dataset.saved ? own.mark : card.dataset.saved;
}

function setMarks(changes, isUndoing = false) {
  const state = stored();
  if (isUndoing) state.history.pop();
  else state.history.push(changes.map(([card]) => [card.dataset.key, markOf(card, state.marks)]));
  for (const [card, mark] of changes) state.marks[card.dataset.key] = { mark, over: card.dataset.saved };
  localStorage.setItem(prefix + here, JSON.stringify(state));
  showMarks();
}

// If the batch is no longer where it was last reviewed, it has moved here, and its marks come along.
async function followMove() {
  for (const name of Object.keys(localStorage).filter(name => name.startsWith(prefix))) {
    const probe = Object.assign(new Image(), { src: `${new URL(beacon, name.slice(prefix.length))}?${Date.now()}` });
    const isStillThere = await probe.decode().then(() => true, () => false);
    if (!isStillThere && localStorage.getItem(prefix + here) === null) {
      localStorage.setItem(prefix + here, localStorage.getItem(name));
      localStorage.removeItem(name);
    }
  }
  showMarks();
  document.body.dataset.ready = "yes";
}

function showMarks() {
  const { marks } = stored();
  let marked = 0, unsaved = 0;
  for (const card of cards) {
    const mark = markOf(card, marks), badge = card.querySelector(".mark");
    if (badge.textContent !== mark) Object.assign(badge, { className: `mark ${mark}`, textContent: mark });
    marked += mark !== "";
    unsaved += mark !== card.dataset.saved;
  }
  count.textContent = `${marked} of ${cards.length} marked` + (unsaved ? `; ${unsaved} not yet in the tables` : "");
}

function shareInView(card) {
  const box = card.getBoundingClientRect(), top = header.offsetHeight;
  return card.hidden ? 0 : (Math.min(box.bottom, innerHeight) - Math.max(box.top, top)) / Math.min(box.height, innerHeight - top);
}

// The highlighted card for as long as it is in view, and otherwise the one that is most in view.
function inView() {
  if (current && shareInView(current) >= IN_VIEW_SHARE) return current;
  const shown = cards.filter(card => shareInView(card) > 0);
  return shown.reduce((best, card) => (shareInView(card) > shareInView(best) ? card : best), shown[0]);
}

function highlight(card) {
  current?.classList.remove("current");
  current = card;
  current?.classList.add("current");
}

function goTo(card) {
  highlight(card);
  card.style.scrollMarginTop = `${header.offsetHeight + 6}px`;
  card.scrollIntoView();
}

function move(step) {
  const shown = cards.filter(card => !card.hidden), next = shown[shown.indexOf(inView()) + step];
  if (next) goTo(next);
}

function mark(value, card = inView()) {
  if (!card) return;
  highlight(card);
  setMarks([[card, value]]);
  if (value) move(1);
}

function undo() {
  const last = stored().history.at(-1) ?? [];
  const changes = last.map(([key, mark]) => [cards.find(card => card.dataset.key === key), mark]).filter(([card]) => card);
  setMarks(changes, true);
  if (changes.length === 1) {
    changes[0][0].hidden = false;
    goTo(changes[0][0]);
  }
}

function applyFilter() {
  const { marks } = stored(), words = search.value.trim().toLowerCase();
  for (const card of cards) {
    const states = ["", card.dataset.status, markOf(card, marks) || "unmarked"];
    const text = `${card.dataset.case} ${card.querySelector(".views > div").textContent}`.toLowerCase();
    card.hidden = !states.includes(filter.value) || !text.includes(words);
  }
  scrollTo(0, 0);
  highlight(cards.find(card => !card.hidden));
}

function save() {
  // The apostrophe keeps a spreadsheet from running a name as a formula.
  const cell = text => '"' + text.replace(/^[=+\-@\t\r]/, "'$&").replaceAll('"', '""') + '"';
  const { marks } = stored();
  const rows = cards.map(card => [card.dataset.case, markOf(card, marks), card.dataset.image, card.dataset.key].map(cell).join(","));
  const table = new Blob([["case,mark,image,mask_id", ...rows, ""].join("\r\n")], { type: "text/csv" });
  Object.assign(document.createElement("a"), { href: URL.createObjectURL(table), download: "marks.csv" }).click();
}

// A row is known by its mask's key, whatever a spreadsheet has done to its quotes and separators.
async function load() {
  const changes = [];
  for (const line of (await file.files[0].text()).split(/[\r\n]+/)) {
    const key = line.match(/\bm[0-9a-f]{8,16}-\d+\b/)?.[0], card = key && cards.find(card => card.dataset.key === key);
    const verdict = line.match(/[,;\t][" ]*(pass|fail)(ed)?[" ]*([,;\t]|$)/i)?.[1].toLowerCase();
    if (card && verdict) changes.push([card, verdict]);
  }
  file.value = "";
  setMarks(changes);
  count.textContent += `. Loaded ${changes.length}` + (changes.length ? "." : ": the file marks none of these masks.");
}

function zoom(card = inView()) {
  document.body.classList.toggle("large");
  if (card) goTo(card);
}

const actions = {
  pass: card => mark("pass", card), fail: card => mark("fail", card), clear: card => mark("", card), undo, save, zoom,
  next: () => move(1), previous: () => move(-1), load: () => file.click(),
  outline: () => document.body.classList.toggle("bare"),
};
const keys = { p: "pass", f: "fail", c: "clear", u: "undo", j: "next", k: "previous", o: "outline", z: "zoom", s: "save" };

addEventListener("keydown", event => {
  if (event.repeat || event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input, select")) return;
  // On a keyboard without Latin letters, the key's place counts.
  const letter = /^[a-z]$/i.test(event.key) ? event.key : event.code.replace("Key", "");
  actions[keys[letter.toLowerCase()]]?.();
});
addEventListener("click", event => {
  const card = event.target.closest("section") ?? undefined;
  const action = event.target.closest("[data-action]")?.dataset.action ?? (event.target.closest("figure") && "zoom");
  if (card) highlight(card);
  actions[action]?.(card);
});
addEventListener("scroll", () => highlight(inView()), { passive: true });
addEventListener("storage", showMarks);
search.addEventListener("input", applyFilter);
filter.addEventListener("change", () => { applyFilter(); filter.blur(); });
file.addEventListener("change", load);
highlight(current);
showMarks();
followMove();
