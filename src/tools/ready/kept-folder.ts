// `run_code`'s folder between calls: its files are artifacts, and a session variable has their ids by name.
import * as z from 'zod';
import { ToolError } from '../../base/errors.ts';
import type { Implementation } from '../kinds/kind.ts';

type Ids = Record<string, string>;
/** `undo` takes back the last call's changes, for when a crash has lost its result and it runs again. */
type Kept = { files: Ids; undo?: { call: string; files: Record<string, string | null> } };

const MOST_KEPT = 40;

const resultSchema = z.looseObject({ kept: z.array(z.tuple([z.string().max(255), z.string().max(30)])) });

const patched = (files: Ids, changes: Record<string, string | null>): Ids =>
  Object.fromEntries(Object.entries({ ...files, ...changes }).filter((entry): entry is [string, string] => !!entry[1]));

export const keepingFolder =
  (tool: string, execute: Implementation['execute']): Implementation['execute'] =>
  async (args, call) => {
    const key = `${tool}_folder`;
    function current(): Ids {
      const { files = {}, undo } = call.state.get<Kept>(key) ?? {};
      return undo?.call === call.callId ? patched(files, undo.files) : files;
    }
    const before = new Map(Object.entries(current()));
    const { kept, ...result } = resultSchema.parse(await execute({ ...args, kept: [...before] }, call));
    const after = new Map(kept);
    const changed = [...before.keys(), ...after.keys()].filter((name) => before.get(name) !== after.get(name));
    if (changed.length === 0) return result;
    const idsIn = (ids: Map<string, string>) =>
      Object.fromEntries(changed.map((name) => [name, ids.get(name) ?? null]));
    // Only this call's changes, since others may have ended meanwhile.
    const files = patched(current(), idsIn(after));
    if (Object.keys(files).length > MOST_KEPT)
      throw new ToolError(
        `The folder keeps ${MOST_KEPT} files at most, so it is as it was before. Use /tmp for the rest.`,
      );
    call.state.set(key, { files, undo: { call: call.callId, files: idsIn(before) } } satisfies Kept);
    return result;
  };
