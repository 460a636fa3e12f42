import { compactForm } from './detection/detect.ts';
import { KnownValues } from './detection/known-values.ts';
import { PlainView } from './detection/plain-view.ts';
import type { MaskingState, MaskedValue } from './events.ts';

export const identify = (kind: string, value: string): string => `${kind}/${compactForm(kind, value)}`;

const vaults = new WeakMap<MaskingState, Vault>();

/** An index of the values that a session has masked. */
export class Vault {
  readonly known = new KnownValues();
  readonly byPlaceholder = new Map<string, MaskedValue>();
  readonly byIdentity = new Map<string, MaskedValue>();
  /** By field, the marked values that would not be recognised anywhere else, such as a PIN. */
  readonly byField = new Map<string, Set<string>>();
  /** The pieces by which a mangled placeholder is known: `CARD`, `CARD_1111`, `_1111` and `#kxabqwer`. */
  readonly parts = new Set<string>();
  #indexed = 0;

  /** Nothing while the session has masked nothing. */
  static of(state: MaskingState | undefined): Vault | undefined {
    if (!state?.masked.length) return undefined;
    const vault = vaults.get(state) ?? new Vault();
    vaults.set(state, vault);
    for (; vault.#indexed < state.masked.length; vault.#indexed++) vault.#index(state.masked[vault.#indexed]!);
    return vault;
  }

  #index(entry: MaskedValue): void {
    const { placeholder, kind, value, field } = entry;
    if (field !== undefined) this.byField.set(field, (this.byField.get(field) ?? new Set<string>()).add(value));
    const [, name = '', tail = '', id = ''] = /^\[(.+?)(_\w{4})?(#\w+)\]$/.exec(placeholder) ?? [];
    for (const part of [name, name + tail, tail, id]) this.parts.add(part);
    this.byPlaceholder.set(placeholder, entry);
    this.byIdentity.set(identify(kind, value), entry);
    this.known.add(new PlainView(value).text, kind);
    this.known.add(compactForm(kind, value), kind);
  }
}
