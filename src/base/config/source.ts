import { LongreinError } from '../errors.ts';

export type Path = readonly PropertyKey[];

/** Where a config came from: it words errors in that source's own spelling, with the file and line. */
export interface Source {
  /** Relative paths start here. */
  readonly folder: string;
  /** YAML writes keys in snake_case. */
  readonly isYaml: boolean;
  /** Such as `longrein.yaml:12`. */
  locate(path: Path): string;
}

export const objectSource = (where: string, folder = process.cwd()): Source => ({
  folder,
  isYaml: false,
  locate: () => where,
});

export const spell = ({ isYaml }: Source, key: string): string =>
  isYaml ? key.replaceAll(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`) : key;

export const showPath = (path: Path): string =>
  path.map((key, index) => (typeof key === 'number' ? `[${key}]` : `${index > 0 ? '.' : ''}${String(key)}`)).join('');

export function configError(
  source: Source,
  path: Path,
  problem: string,
  hint: string,
  code = 'invalid_config',
): LongreinError {
  return new LongreinError(code, `${source.locate(path)}: ${problem}`, hint);
}
