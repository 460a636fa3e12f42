// The files that a tool opens and makes. Each holds its real values, or the tool is refused it.
import { isUtf8 } from 'node:buffer';
import { type Artifacts, isText, mediaTypeOf, type NewArtifact, type OpenedArtifact } from '../../base/artifact.ts';
import { codeOf, ToolError } from '../../base/errors.ts';
import { mapTexts, parseJson } from '../../base/json.ts';
import { repairArguments } from '../../base/messages/repair.ts';
import type { CallState } from '../../kernel/runtime/events.ts';
import type { RunScope } from '../../kernel/runtime/scope.ts';
import type { Readers } from '../../readers/document.ts';
import { readDocument } from '../../readers/read.ts';
import type { Tool } from '../../tools/tool.ts';
import type { MaskedValue } from './events.ts';
import { type Masker, placeholderOf, vaultOf } from './masker.ts';
import { findObjection, isGuarded, isRevealed, recipientOf, runsModelCode } from './policy.ts';
import { swapBack } from './swap-back.ts';
import { identify } from './vault.ts';

type Text = { text: string; encoding: 'utf8' | 'utf16le' | 'latin1' };

/** Text that can be written back byte for byte. Digits and Latin letters are the same in every legacy encoding. */
function textOf(file: NewArtifact): Text | undefined {
  const data = Buffer.from(file.data);
  const mediaType = mediaTypeOf(file);
  if (mediaType === 'application/pdf') return undefined;
  const isWide = data[0] === 0xff && data[1] === 0xfe && data.length % 2 === 0;
  const encoding = isWide ? 'utf16le' : isUtf8(data) ? 'utf8' : 'latin1';
  if (encoding === 'latin1' && !isText(mediaType) && !/\.[ct]sv$/i.test(file.name)) return undefined;
  return { text: data.toString(encoding), encoding };
}

function withText(file: OpenedArtifact, text: string, { encoding }: Text): OpenedArtifact {
  const data = Buffer.from(text, encoding);
  return { ...file, bytes: data.length, data, text: () => data.toString() };
}

const writerFor =
  (file: NewArtifact, valueOf: (entry: MaskedValue) => string) =>
  (entry: MaskedValue): string =>
    /json/.test(mediaTypeOf(file)) ? JSON.stringify(valueOf(entry)).slice(1, -1) : valueOf(entry);

/** `call.artifacts` for one call. */
export class CallFiles implements Artifacts {
  readonly #masker: Masker;
  readonly #scope: RunScope;
  readonly #call: CallState;
  readonly #tool: Tool;
  readonly #stored: Artifacts;
  readonly #readers: Readers | undefined;
  /** By the masked text that code was given, so that a copy is the same to the byte. */
  readonly #originals = new Map<string, Uint8Array>();
  /** By placeholder, how the files that code was given spell the value. */
  readonly #spellings = new Map<string, string>();

  constructor(masker: Masker, scope: RunScope, call: CallState, tool: Tool, stored: Artifacts, readers?: Readers) {
    this.#masker = masker;
    this.#scope = scope;
    this.#call = call;
    this.#tool = tool;
    this.#stored = stored;
    this.#readers = readers;
  }

  get = async (id: string): Promise<OpenedArtifact> => {
    const file = await this.#stored.get(id);
    const tool = this.#tool;
    if (runsModelCode(tool) && !isGuarded(tool)) return this.#maskForCode(file);
    const isChecked = isGuarded(tool) || recipientOf(tool) === 'user';
    const vault = vaultOf(this.#scope);
    if (!isChecked && !vault) return file;
    const plain = textOf(file);
    const objectTo = this.#objectionsTo(file);
    if (isChecked) {
      const objection = [...this.#valuesIn(plain?.text ?? ''), ...(await this.#valuesRead(file, plain))]
        .map(objectTo)
        .find(Boolean);
      if (objection) throw new ToolError(`${file.name} cannot be used: a placeholder in it ${objection}.`);
    }
    // `reveal` lets code on a network have the file, but never its values.
    if (runsModelCode(tool)) return this.#maskForCode(file);
    // A result that was set aside holds the placeholders of its marked fields.
    if (!plain || this.#masker.scanner.placeholdersIn(plain.text).length === 0) return file;
    const write = writerFor(file, ({ value }) => value);
    const { text, fault } = swapBack(this.#masker.scanner, vault, plain.text, objectTo, write);
    if (fault) throw new ToolError(`${file.name} cannot be used: a placeholder in it ${fault}.`);
    return withText(file, text, plain);
  };

  put = async (file: NewArtifact) => this.#stored.put(runsModelCode(this.#tool) ? this.#withValues(file) : file);

  /** `reveal` counts for the fields that hold the file's id. */
  #objectionsTo({ id }: OpenedArtifact): (entry: MaskedValue) => string | undefined {
    const tool = this.#tool;
    const paths: string[][] = [];
    mapTexts(parseJson(repairArguments(this.#call.arguments)), (text, path) => {
      if (text === id) paths.push(path);
      return text;
    });
    return (entry) =>
      paths.some((path) => isRevealed(tool, path, entry.kind)) ? undefined : findObjection(tool, [], entry, true);
  }

  /** Each with its spelling here, and with whether the user may see it. */
  #valuesIn(text: string): MaskedValue[] {
    const vault = vaultOf(this.#scope);
    const found: MaskedValue[] = [];
    const note = (kind: string, value: string): undefined => {
      const held = vault?.byIdentity.get(identify(kind, value));
      found.push({ ...held, placeholder: held?.placeholder ?? placeholderOf(this.#scope, kind, value), kind, value });
    };
    this.#masker.scanner.swap(text, { value: note, placeholder: () => undefined }, vault?.known);
    return found;
  }

  /** Code could print a value in a form that is not recognised, so it reads what the model would. */
  async #maskForCode(file: OpenedArtifact): Promise<OpenedArtifact> {
    const plain = textOf(file);
    const masked = plain && this.#masker.forModel(this.#scope, plain.text);
    const isChanged = plain && masked !== undefined && masked !== plain.text;
    const given = isChanged ? withText(file, masked, plain) : file;
    if ((await this.#valuesRead(given, plain)).length > 0)
      throw new ToolError(
        `${file.name} holds sensitive values, so code cannot open it. Use its text, or a UTF-8 CSV file.`,
      );
    if (!isChanged) return file;
    this.#originals.set(masked, file.data);
    for (const { placeholder, value } of this.#valuesIn(plain.text).toReversed())
      this.#spellings.set(placeholder, value);
    return given;
  }

  /** The values that show only when the file is read as a document, or in its declared encoding. */
  async #valuesRead(file: OpenedArtifact, plain: Text | undefined): Promise<MaskedValue[]> {
    if (plain && plain.encoding !== 'latin1' && !plain.text.includes('\0')) return [];
    try {
      const { text } = await readDocument(file, { readers: this.#readers, signal: this.#scope.stopping });
      return this.#valuesIn(text);
    } catch (error) {
      if (codeOf(error) === 'unreadable_file') return [];
      throw error;
    }
  }

  #withValues(file: NewArtifact): NewArtifact {
    const { scanner } = this.#masker;
    const vault = vaultOf(this.#scope);
    const refuse = (problem: string) => new ToolError(`${file.name} was not kept: ${problem}.`);
    const plain = textOf(file);
    if (swapBack(scanner, vault, file.name, () => 'is there').fault) throw refuse('its name holds a placeholder');
    if (!plain) {
      if (this.#originals.size === 0 && scanner.placeholdersIn(this.#call.arguments).length === 0) return file;
      throw refuse('the code had placeholders, and their values can be put back only into a text file, such as CSV');
    }
    const objectTo = (entry: MaskedValue) => findObjection(this.#tool, ['files'], entry, false);
    const original = this.#originals.get(plain.text);
    if (original) {
      const held = scanner.placeholdersIn(plain.text).flatMap((each) => vault?.byPlaceholder.get(each) ?? []);
      const objection = held.map(objectTo).find(Boolean);
      if (objection) throw refuse(`a placeholder in it ${objection}`);
      return { ...file, data: original };
    }
    const write = writerFor(file, ({ placeholder, value }) => this.#spellings.get(placeholder) ?? value);
    const { text, places, fault } = swapBack(scanner, vault, plain.text, objectTo, write);
    if (fault) throw refuse(`a placeholder in it ${fault}`);
    if (places.length === 0) return file;
    // The model can read the file, so each value must be found in it again.
    const found = scanner.find(text, vault?.known);
    let at = 0;
    for (const { start, end } of places) {
      while (at < found.length && found[at]!.end < end) at++;
      if ((found[at]?.start ?? Infinity) > start) throw refuse('a value in it needs the label that it had');
    }
    return { ...file, data: Buffer.from(text, plain.encoding) };
  }
}
