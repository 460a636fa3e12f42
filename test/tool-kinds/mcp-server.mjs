// A server of the current protocol, built with the MCP project's SDK. Run as a program, it serves stdio.
import { Server } from '@modelcontextprotocol/server';
import { serveStdio } from '@modelcontextprotocol/server/stdio';

export const says = (text, more) => ({ content: [{ type: 'text', text }], ...more });

/** `tools` maps names to `{ run, ...definition }`. They are listed one a page. */
export function serverOf(tools, context) {
  const server = new Server({ name: 'test', version: '1' }, { capabilities: { tools: { listChanged: true } } });
  server.setRequestHandler('tools/list', ({ params }) => {
    const all = Object.entries(tools).map(([name, { run: _run, ...rest }]) => ({
      name,
      inputSchema: { type: 'object' },
      ...rest,
    }));
    const page = Number(params?.cursor ?? 0);
    return { tools: [all[page]], ...(all[page + 1] && { nextCursor: String(page + 1) }) };
  });
  server.setRequestHandler('tools/call', ({ params }) => tools[params.name].run({ ...params, ...context, server }));
  return server;
}

if (process.argv[1] === import.meta.filename) {
  const tools = {
    about: { run: ({ era }) => says(JSON.stringify({ era, pid: process.pid, env: process.env })) },
    crash: { run: () => process.exit(1) },
    grow: {
      async run({ server }) {
        tools.grown = { run: () => says('new') };
        await server.sendToolListChanged();
        return says('grew');
      },
    },
  };
  serveStdio((context) => serverOf(tools, context));
}
