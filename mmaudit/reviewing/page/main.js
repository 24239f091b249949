// The actions, and the keys and buttons that start them.

import { Form } from "./form.js";
import { List, UNDECIDED, request } from "./list.js";
import { $, drawCard, drawEnd, drawFrame, drawVerdicts, formatted, main, say } from "./view.js";

const CARDS_AHEAD = 3;
const FILTERS = ["", UNDECIDED, "a", "r"];
const KEYS = {
  a: "accept", r: "reject", c: "clear", u: "undo", n: "undecided",
  ArrowRight: "next", j: "next", ArrowLeft: "previous", k: "previous",
  g: "goTo", f: "filter", v: "group", z: "zoom", "?": "help", Q: "finish",
};
const PAIR_KEYS = { e: "write", Enter: "write", s: "swap", d: "draft", p: "reuse" };

const overview = await (await request("findings")).json();
const list = new List(overview);
const form = overview.kind === "pair" ? new Form(overview.patterns) : null;
const history = [];
let current = 0;
let lastQuestion = null;

async function show(number) {
  const card = await list.card(number);
  current = number;
  drawCard(card, number);
  drawVerdicts(list, number);
  form?.show(card, number);
  for (let n = number, ahead = 0; ahead < CARDS_AHEAD && (n = list.seek(n, 1)) >= 0; ahead++) {
    list.card(n);
  }
}

async function showOrSay(number, otherwise) {
  say(number < 0 ? otherwise : "");
  if (number >= 0) await show(number);
}

async function decide(letter) {
  const number = current;
  const before = [number, list.verdicts[number], (await list.card(number)).question];
  const question = letter === "a" ? (form?.question ?? null) : before[2];
  try {
    await list.save(number, letter, question);
  } catch (error) {
    if (letter === "a" && question) form.focusMissing();
    throw new Error(`Not saved. ${error.message}`);
  }
  history.push(before);
  form?.unsaved.delete(number);
  document.activeElement.blur();
  if (letter === "a") lastQuestion = question ?? lastQuestion;

  let next = letter === UNDECIDED ? number : list.seek(number, 1);
  if (next < 0) next = list.seekAround(number, UNDECIDED);
  await show(next < 0 ? number : next);
  const done = { a: "Accepted", r: "Rejected", [UNDECIDED]: "Cleared" }[letter];
  const lacking = form && letter === "a" && !question ? ", with no question yet" : "";
  const last = list.count(UNDECIDED) ? "" : " All are decided: Shift+Q finishes.";
  say(`${done} ${formatted(number + 1)}${lacking}.${last}`);
}

async function refilter() {
  [list.filter, list.group] = [$("filter").value, Number($("group").value)];
  await showOrSay(list.seekAround(current - 1), "Nothing fits this filter.");
}

function focus(id) {
  main.classList.remove("zoomed");
  $(id).focus();
}

const actions = {
  accept: () => decide("a"),
  reject: () => decide("r"),
  clear: () => decide(UNDECIDED),
  async undo() {
    if (!history.length) return say("There is nothing to undo.");
    const [number, ...before] = history.at(-1);
    const undone = (await list.card(number)).question;
    await list.save(number, ...before);
    history.pop();
    if (undone) form.unsaved.set(number, undone);
    await show(number);
    say(`Undid the decision on ${formatted(number + 1)}.`);
  },
  next: () => showOrSay(list.seek(current, 1), "This is the last."),
  previous: () => showOrSay(list.seek(current, -1), "This is the first."),
  undecided: () => showOrSay(list.seekAround(current, UNDECIDED), "None is undecided."),
  goTo() {
    $("position").focus();
    $("position").select();
  },
  async jump() {
    const number = Number($("position").value.replace(/[ ,]/g, "")) - 1;
    $("position").blur();
    $("position").value = current + 1;
    await showOrSay(list.verdicts[number] ? number : -1, "No finding has that number.");
  },
  filter() {
    $("filter").value = FILTERS[(FILTERS.indexOf(list.filter) + 1) % FILTERS.length];
    return refilter();
  },
  group: () => $("group").focus(),
  zoom: () => main.classList.toggle("zoomed"),
  help: () => $("help").showModal(),
  async finish() {
    if (form?.unsaved.size && !confirm("Some questions were written but not accepted. Finish?")) {
      return;
    }
    await request("finish", {});
    document.onkeydown = window.onbeforeunload = null;
    drawEnd(overview.next_step);
  },
  write: () => focus("text"),
  swap: () => form.swap(),
  draft: () => form.nextDraft() || say("This pair has no draft."),
  reuse: () => (lastQuestion ? form.fill(lastQuestion) : say("No question has been accepted yet.")),
};

// Actions run one at a time and in order, so each key applies to what the one before left shown.
let queue = Promise.resolve();
let waiting = 0;
let failures = 0;

function perform(action) {
  main.ariaBusy = "true";
  waiting++;
  const failuresBefore = failures;
  queue = queue
    .then(() => failures === failuresBefore && action())
    .catch((error) => {
      // Keys pressed ahead were meant for the findings that would have followed.
      failures++;
      say(error.message, true);
    })
    .finally(() => (main.ariaBusy = String(--waiting > 0)));
}

function actionFor({ key, target, repeat }) {
  if (target.closest("#form")) {
    if (key === "Enter") return repeat ? () => {} : () => form.advance() || decide("a");
    if (!target.closest("#patterns")) return null;
    if (key.startsWith("Arrow")) return () => form.step(/Right|Down/.test(key) ? 1 : -1);
  }
  if (target === $("position")) return key === "Enter" ? actions.jump : null;
  if (target.matches("select")) return key === "Enter" ? () => target.blur() : null;
  if (target.matches("button") && key === "Enter") return null;
  if (form && /^[1-9]$/.test(key)) return () => form.choose(key - 1);
  const name = KEYS[key] ?? (form && PAIR_KEYS[key]);
  // A held key only moves, and no faster than the findings appear.
  if (name && repeat && (waiting || !["next", "previous"].includes(name))) return () => {};
  return actions[name];
}

document.onkeydown = (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  if ($("help").open) return event.key === "?" ? $("help").close() : undefined;
  if (event.key === "Escape") {
    event.target.blur();
    return main.classList.remove("zoomed");
  }
  const action = actionFor(event);
  if (action) {
    event.preventDefault();
    perform(action);
  }
};

for (const button of document.querySelectorAll("[data-action]")) {
  button.onclick = () => {
    button.blur();
    perform(actions[button.dataset.action]);
  };
}
$("filter").onchange = () => {
  $("filter").blur();
  perform(refilter);
};
$("group").onchange = () => perform(refilter);
$("help").onclick = () => $("help").close();
window.onbeforeunload = (event) => {
  if (form?.unsaved.size) event.preventDefault();
};

drawFrame(overview);
perform(() => show(Math.max(0, list.seek(-1, 1, UNDECIDED))));
