// Drawing. The run's text is only ever added as text nodes, never as markup.

import { UNDECIDED, VERDICTS } from "./list.js";

export const $ = (id) => document.getElementById(id);
export const main = document.querySelector("main");
export const formatted = (number) => number.toLocaleString("en");

export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export function say(text, isError = false) {
  $("status").textContent = text;
  $("status").classList.toggle("error", isError);
}

export function drawFrame(overview) {
  document.title = `${overview.run} · Review · mmaudit`;
  $("run").textContent = overview.run;
  $("total").textContent = `of ${formatted(overview.verdicts.length)}`;
  $("accept-label").textContent = overview.accept;
  $("reject-label").textContent = overview.reject;
  $("grouping").hidden = overview.group_names.length < 2;
  $("group").add(new Option("Every category", -1));
  overview.group_names.forEach((name, n) => $("group").add(new Option(name || "(none)", n)));
  $("form").hidden = $("pair-keys").hidden = overview.kind !== "pair";
  main.classList.toggle("stacked", ["pair", "leak"].includes(overview.kind));
}

export function drawCard(card, number) {
  $("position").value = number + 1;
  $("ask").textContent = card.ask;
  $("pictures").replaceChildren(...card.pictures.map((caption, n) => figure(caption, card.images[n])));
  $("passages").replaceChildren(...card.passages.map(passage));
  $("facts").replaceChildren(
    ...card.facts.map(([name, value]) =>
      element("div", {}, element("dt", {}, name), element("dd", {}, value)),
    ),
  );
  $("panel").scrollTop = 0;
  $("passages").querySelector("mark")?.scrollIntoView({ block: "nearest" });
}

function figure(caption, image) {
  const blank = element("div", { className: "blank" });
  image.then((found) => {
    if (typeof found === "string") blank.textContent = `No image: ${found}`;
    else if (blank.isConnected) blank.replaceWith(Object.assign(found, { alt: caption }));
  });
  return element("figure", {}, blank, element("figcaption", { title: caption }, caption));
}

function passage({ label, pieces }) {
  const text = pieces.map(([words, style]) => (style ? element(style, {}, words) : words));
  return element("div", {}, element("h3", {}, label), element("p", { dir: "auto" }, ...text));
}

export function drawVerdicts(list, number) {
  const verdict = VERDICTS[list.verdicts[number]];
  $("verdict").className = verdict ?? "";
  $("verdict").textContent = { accept: "Accepted", reject: "Rejected" }[verdict] ?? "Undecided";
  const [accepted, rejected, left] = ["a", "r", UNDECIDED].map((letter) => list.count(letter));
  $("tally").textContent =
    `${formatted(accepted)} accepted · ${formatted(rejected)} rejected · ${formatted(left)} left`;
  $("accepted").style.width = `${(100 * accepted) / list.verdicts.length}%`;
  $("rejected").style.width = `${(100 * rejected) / list.verdicts.length}%`;
}

export function drawEnd(nextStep) {
  const tally = $("tally").textContent;
  const lines = [tally, nextStep].map((line) => element("p", {}, line));
  const section = element("section", {}, element("h1", {}, "The review is saved"), ...lines);
  document.body.replaceChildren(element("main", {}, section));
}
