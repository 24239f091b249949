// The findings by number: their verdicts, which of them are shown, and their cards.

export const UNDECIDED = "-";
export const VERDICTS = { a: "accept", r: "reject", [UNDECIDED]: null };
const CARDS_KEPT = 24;

export async function request(path, body) {
  let response;
  try {
    response = await fetch(path, body && { method: "POST", body: JSON.stringify(body) });
  } catch {
    throw new Error("mmaudit review has stopped. Start it again: earlier decisions are saved.");
  }
  if (!response.ok) throw new Error(await response.text());
  return response;
}

export class List {
  filter = "";
  group = -1;
  #cards = new Map();

  constructor(overview) {
    this.verdicts = [...overview.verdicts];
    this.groups = overview.groups;
  }

  count(letter) {
    return this.verdicts.reduce((sum, verdict) => sum + (verdict === letter), 0);
  }

  /** The nearest number past `from` that the filters show, or -1. */
  seek(from, step, letter = this.filter) {
    for (let n = from + step; n >= 0 && n < this.verdicts.length; n += step) {
      const inGroup = this.group < 0 || this.groups[n] === this.group;
      if (inGroup && (!letter || this.verdicts[n] === letter)) return n;
    }
    return -1;
  }

  /** As `seek` forwards, but going on from the start. */
  seekAround(from, letter = this.filter) {
    const found = this.seek(from, 1, letter);
    return found >= 0 ? found : this.seek(-1, 1, letter);
  }

  /** The card, with a promise of each picture. */
  card(number) {
    const card = this.#cards.get(number) ?? load(number);
    this.#cards.delete(number);
    this.#cards.set(number, card);
    card.catch(() => this.#cards.delete(number));
    if (this.#cards.size > CARDS_KEPT) this.#cards.delete(this.#cards.keys().next().value);
    return card;
  }

  async save(number, letter, question) {
    const card = await this.card(number);
    await request(`findings/${number}`, { verdict: VERDICTS[letter], question });
    this.verdicts[number] = letter;
    card.question = question;
  }
}

async function load(number) {
  const card = await (await request(`findings/${number}`)).json();
  card.images = card.pictures.map((_, which) => picture(`findings/${number}/pictures/${which}`));
  return card;
}

/** A decoded image, or the reason that there is none. */
async function picture(path) {
  const image = new Image();
  try {
    image.src = URL.createObjectURL(await (await request(path)).blob());
    await image.decode();
    return image;
  } catch (error) {
    return error.message;
  } finally {
    URL.revokeObjectURL(image.src);
  }
}
