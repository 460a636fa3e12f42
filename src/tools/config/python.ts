// The keys of a `python` entry.
import * as z from 'zod';
import * as field from '../../base/config/fields.ts';
import { isRecord } from '../../base/json.ts';
import type { SourceKind } from '../kinds/kind.ts';
import type { PythonEntry } from '../kinds/python.ts';
import { type SandboxConfig, sandboxSchema } from './sandbox.ts';

const withInterpreter = z.strictObject({ path: field.name, interpreter: field.name.optional() });
const path = field.readAs<z.output<typeof withInterpreter>>('the path of a .py file', (value) =>
  typeof value === 'string' && value !== '' ? { path: value } : undefined,
);

export const pythonKeys = {
  python: field.oneOf([withInterpreter, path], (value) => (isRecord(value) ? withInterpreter : path)),
  sandbox: sandboxSchema.optional(),
};

export const pythonSource: SourceKind<PythonEntry> = async (...given) =>
  (await import('../kinds/python.ts')).openPythonFile(...given);

export type PythonConfig = {
  /** `interpreter` is by default that of the nearest `.venv`. */
  python:
    | string
    | {
        /** The file that holds the tools. */
        path: string;
        /** The Python that runs it. */
        interpreter?: string;
      };
  sandbox?: SandboxConfig;
};
