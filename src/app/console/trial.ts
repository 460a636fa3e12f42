// Trying a declaration's tools before any agent or user has them.
import { randomUUID } from 'node:crypto';
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { LongreinError, messageOf } from '../../base/errors.ts';
import type { User } from '../../base/identity.ts';
import type { ToolCatalog } from '../../tools/config/catalog.ts';
import type { CallContext, Tool } from '../../tools/tool.ts';
import { refuse } from './vetting.ts';

export type Trial = { tool: string; args: unknown; writes?: boolean };

/** The first of `files` holds the entries. The tools are never in the registry, and are closed after `use`. */
export async function withTools<T>(
  catalog: ToolCatalog,
  files: [name: string, content: string | undefined][],
  use: (tools: Tool[]) => T | Promise<T>,
): Promise<T> {
  const folder = await mkdtemp(join(tmpdir(), 'longrein-trial-'));
  try {
    for (const [name, content] of files) if (content !== undefined) await writeFile(join(folder, name), content);
    const opened = await catalog
      .read(join(folder, files[0]![0]), folder)
      .catch((error: unknown) => refuse(messageOf(error).replaceAll(folder, '.'), 'Mend it, and try again.'));
    try {
      return await use(opened.groups.flatMap((group) => group.tools));
    } finally {
      await opened.close();
    }
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}

/** One try, outside of any run. */
export async function tryTool(tools: Tool[], { tool: name, args, writes }: Trial, user: User): Promise<unknown> {
  const tool = tools.find((each) => each.name === name) ?? refuse(`There is no tool "${name}" here.`, 'Preview it.');
  if (tool.effect !== 'read' && !writes)
    refuse(`${name} is a write, and a trial really runs it.`, 'Pass `writes: true` if you mean that.');
  if (Object.keys(tool.bind ?? {}).length > 0)
    refuse(`${name} binds arguments to a run, and a trial has none.`, 'Try it without `bind`.');
  const checked = await tool.validate(args);
  if (checked.issues) return refuse(`The arguments do not fit: ${checked.issues.join('; ')}.`, 'Mend them.');
  // All that an HTTP tool reads of its call. A file in the answer is described, and not kept.
  const call = {
    user,
    signal: AbortSignal.timeout(tool.timeoutMs),
    idempotencyKey: `trial-${randomUUID()}`,
    artifacts: {
      put: async ({ name: file, mediaType }: { name: string; mediaType: string }) => ({ name: file, mediaType }),
    },
  };
  try {
    return await tool.execute(checked.value, call as unknown as CallContext);
  } catch (error) {
    const hint = tool.effect === 'read' ? 'Check the address and the secret.' : 'See whether it took effect.';
    throw new LongreinError('invalid_tool', `The trial of ${name} failed: ${messageOf(error)}`, hint);
  }
}
