// A sandboxed process loads its code when it starts, which may be long after its config revision was accepted. If the
// folder's code has changed by then, the process starts from a copy of the folder with the revision's code in it.
import * as fs from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { ancestorsOf, holds, isFolder, isTooWide, type Needs, needsOfCode } from './view.ts';

const CODE_FILE = /\.([cm]?[jt]s|py)$/i;

/** `version` differs whenever the code may. `needs` are those beyond what `path` itself has. */
export type Script = { path: string; version: string; needs: Needs[] };

type Kept = { stamp: string; content: Buffer; mode: number };

function stampOf(file: string): string {
  const stats = fs.statSync(file, { throwIfNoEntry: false });
  return `${stats?.ino}/${stats?.size}/${stats?.mtimeMs}/${stats?.ctimeMs}`;
}

/** The script as `code` has it, and otherwise as it is on disk now. */
export const scriptOf = (path: string, code?: RevisionCode): Script =>
  code?.find(path) ?? { path, version: stampOf(path), needs: [] };

/** The code of one revision of a config folder. */
export class RevisionCode {
  readonly #folder: string;
  /** Where the folder really was, since a link to it may be swapped. */
  readonly #real: string;
  readonly #files = new Map<string, Kept>();
  #copy: string | undefined;

  constructor(folder: string, files: readonly string[]) {
    this.#folder = resolve(folder);
    this.#real = fs.realpathSync(folder);
    for (const file of files.filter((it) => CODE_FILE.test(it)).map((it) => this.#realOf(resolve(it))))
      this.#files.set(file, { stamp: stampOf(file), content: fs.readFileSync(file), mode: fs.statSync(file).mode });
  }

  #realOf(path: string): string {
    return holds(this.#folder, path) ? this.#real + path.slice(this.#folder.length) : path;
  }

  /** Nothing for a file that is no part of the revision. */
  find(path: string): Script | undefined {
    const file = this.#realOf(path);
    if (!this.#files.has(file)) return undefined;
    const folder = dirname(file);
    const isAsKept = this.#files
      .entries()
      .every(([each, { stamp }]) => !holds(folder, each) || stampOf(each) === stamp);
    if (isAsKept) return { path: file, version: 'in place', needs: [] };
    const copied = join((this.#copy ??= this.#makeCopy()), file);
    // The copy's links lead to the data and the packages that the original could read.
    const around = isTooWide(folder) ? [] : [folder];
    const needs = fs.existsSync(file) ? needsOfCode(file) : { paths: around, codeFolders: around };
    return { path: copied, version: 'copied', needs: [needs] };
  }

  #makeCopy(): string {
    const root = fs.mkdtempSync(join(fs.realpathSync(tmpdir()), 'longrein-code-'));
    process.once('exit', () => fs.rmSync(root, { recursive: true, force: true }));
    const folders = new Set<string>();
    for (const [file, { content, mode }] of this.#files) {
      fs.mkdirSync(join(root, dirname(file)), { recursive: true });
      fs.writeFileSync(join(root, file), content, { mode });
      for (const folder of ancestorsOf(file)) folders.add(folder);
    }
    for (const folder of [...folders].filter(isFolder)) {
      const names = holds(this.#real, folder) ? fs.readdirSync(folder) : ['package.json', 'node_modules'];
      for (const path of names.map((name) => join(folder, name))) {
        const isCode = CODE_FILE.test(path) || path.endsWith('__pycache__') || folders.has(path);
        if (!isCode && fs.existsSync(path)) fs.symlinkSync(path, join(root, path));
      }
    }
    return root;
  }
}
