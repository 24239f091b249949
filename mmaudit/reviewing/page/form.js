// A pair's question: its text, an answer for each image, and a visual pattern.

import { $, element } from "./view.js";

const EMPTY = { text: "", options: ["", ""], pattern: "" };
const same = (a, b) => JSON.stringify(a) === JSON.stringify(b);

export class Form {
  /** What was typed but not accepted, by finding, so that moving away loses nothing. */
  unsaved = new Map();
  #fields = ["text", "left", "right", "patterns"].map($);
  #pattern = "";
  #number;
  #card;

  constructor(patterns) {
    this.patterns = patterns;
    for (const [n, name] of patterns.entries()) {
      const properties = { type: "button", role: "radio", tabIndex: -1 };
      const button = element("button", properties, element("kbd", {}, n + 1), ` ${name}`);
      button.onclick = () => this.choose(n);
      $("patterns").append(button);
    }
    $("form").oninput = () => this.#changed();
  }

  show(card, number) {
    [this.#card, this.#number] = [card, number];
    this.fill(this.unsaved.get(number) ?? this.#offered());
  }

  /** Null if nothing is written: a pair may be accepted now and get its question later. */
  get question() {
    const { text, options } = this.#values();
    return [text, ...options].join("").trim() ? this.#values() : null;
  }

  fill({ text, options, pattern }) {
    [$("text").value, $("left").value, $("right").value] = [text, ...options];
    this.#pattern = pattern;
    this.#changed();
  }

  choose(n) {
    if (this.patterns[n]) this.fill({ ...this.#values(), pattern: this.patterns[n] });
  }

  step(by) {
    this.choose(this.patterns.indexOf(this.#pattern) + by);
  }

  swap() {
    this.fill({ ...this.#values(), options: this.#values().options.reverse() });
  }

  nextDraft() {
    const drafts = this.#card.drafts;
    if (drafts.length) this.fill(drafts[(this.#draft() + 1) % drafts.length]);
    return drafts.length > 0;
  }

  /** Move to the next field. False after the last. */
  advance() {
    const next = this.#fields[this.#fields.findIndex((f) => f.contains(document.activeElement)) + 1];
    next?.focus();
    if (next !== $("text")) next?.select?.();
    return Boolean(next);
  }

  /** Put the cursor where something is still missing. */
  focusMissing() {
    const { text, options, pattern } = this.#values();
    this.#fields[[text, ...options, pattern].findIndex((value) => !value.trim())]?.focus();
  }

  #values() {
    const options = [$("left").value, $("right").value];
    return { text: $("text").value, options, pattern: this.#pattern };
  }

  #offered() {
    return this.#card.question ?? this.#card.drafts[0] ?? EMPTY;
  }

  #draft() {
    return this.#card.drafts.findIndex((draft) => same(draft, this.#values()));
  }

  #changed() {
    const isEdited = !same(this.#values(), this.#offered());
    if (isEdited) this.unsaved.set(this.#number, this.#values());
    else this.unsaved.delete(this.#number);
    const isDraft = this.#draft() >= 0 && (isEdited || !this.#card.question);
    const drafts = this.#card.drafts.length;
    const others = drafts > 1 ? "; d gives the next" : "";
    $("origin").textContent = isDraft
      ? `Draft ${this.#draft() + 1} of ${drafts}, from the annotations${others}`
      : isEdited ? "Not saved until you accept" : "";
    for (const [n, button] of [...$("patterns").children].entries()) {
      button.ariaChecked = String(this.patterns[n] === this.#pattern);
    }
  }
}
