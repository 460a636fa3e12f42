import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { calling, openAgent, withoutAdvice } from '../support/harness.ts';
import { tempFolder } from '../support/stores.ts';

export function folderWith(files: Record<string, string>) {
  const folder = tempFolder();
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), content, { mode: 0o755 });
  }
  return folder;
}

/** `call` has a scripted model make one call. It gives the run, and what the model was told. */
export async function openTools(tools: unknown[], config = {}) {
  let [next, told] = [];
  const script = ({ messages }) => {
    if (messages.at(-1).role !== 'tool') return next;
    told = messages.at(-1);
    return 'Done.';
  };
  const opened = await openAgent(script, { tools, retry: { attempts: 0 }, ...config });
  async function call(name: string, args = {}, task = {}) {
    [next, told] = [calling([name, args]), undefined];
    const run = await opened.harness.execute({ input: 'Go.', ...task });
    const [text, error] = told?.isError ? [undefined, withoutAdvice(told.content)] : [told?.content, undefined];
    return { run, text, error, json: () => JSON.parse(text ?? JSON.stringify({ error })) };
  }
  const fileOf = async ({ id }) => Buffer.from((await opened.harness.artifacts.get(id)).data);
  return { ...opened, call, fileOf };
}
