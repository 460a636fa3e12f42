import type { Delta } from '../model.ts';

const [OPEN, CLOSE] = ['<think>', '</think>'];

/** Some servers leave a model's reasoning at the start of its text, in tags that may be cut between chunks. */
export class ThinkTags {
  readonly #say: (type: Delta['type'], text: string) => void;
  #place: 'start' | 'inside' | 'after' | 'text' = 'start';
  #held = '';

  constructor(say: (type: Delta['type'], text: string) => void) {
    this.#say = say;
  }

  add(piece: string): void {
    if (this.#place === 'text') return this.#say('text.delta', piece);
    const text = this.#held + piece;
    const trimmed = text.trimStart();
    this.#held = '';
    if (this.#place === 'inside') {
      const end = text.indexOf(CLOSE);
      const cut = text.lastIndexOf('<');
      if (end < 0 && cut >= 0 && CLOSE.startsWith(text.slice(cut))) this.#held = text.slice(cut);
      this.#say('reasoning.delta', text.slice(0, end < 0 ? text.length - this.#held.length : end));
      if (end >= 0) this.#enter('after', text.slice(end + CLOSE.length));
    } else if (this.#place === 'after') {
      if (trimmed) this.#enter('text', trimmed);
    } else if (trimmed.startsWith(OPEN)) this.#enter('inside', trimmed.slice(OPEN.length));
    else if (OPEN.startsWith(trimmed) && text.length < 100) this.#held = text;
    else this.#enter('text', text);
  }

  end(): void {
    this.#say(this.#place === 'inside' ? 'reasoning.delta' : 'text.delta', this.#held);
  }

  #enter(place: 'inside' | 'after' | 'text', rest: string): void {
    this.#place = place;
    this.add(rest);
  }
}
