import { codeOf, LongreinError } from './errors.ts';

/** Loads an optional peer dependency, as in `importOptional('vega', 'Charts', () => import('vega'))`. */
export async function importOptional<Module>(
  packages: string,
  purpose: string,
  load: () => Promise<Module>,
): Promise<Module> {
  try {
    return await load();
  } catch (cause) {
    if (!String(codeOf(cause)).endsWith('MODULE_NOT_FOUND')) throw cause;
    throw new LongreinError(
      'missing_package',
      `${purpose} needs a package that is not installed.`,
      `Run \`npm install ${packages}\`.`,
      { cause },
    );
  }
}
