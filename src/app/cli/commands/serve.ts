import { setFlagsFromString } from 'node:v8';
import { InvalidArgumentError } from 'commander';
import { command } from '../../../kernel/cli/command.ts';
import { printJson } from '../../../kernel/cli/terminal.ts';
import { asWorker, type WorkerOptions } from './worker.ts';

function parsePort(text: string): number {
  if (/^\d+$/.test(text) && Number(text) < 2 ** 16) return Number(text);
  throw new InvalidArgumentError('It must be a whole number from 0 to 65535.');
}

export const serveCommand = asWorker(command('serve', 'serve the HTTP API, and drive queued runs'))
  .option('--port <port>', 'the port; 0 takes a free one', parsePort, 7340)
  .option('--host <host>', 'the address to listen on', '127.0.0.1')
  .action(async (options: WorkerOptions & { port: number; host: string }) => {
    // V8 would let the heap grow to up to four times what is in use before it collects.
    setFlagsFromString('--heap-growing-percent=30');
    const { port, host, concurrency, tag: tags } = options;
    const { runNode } = await import('../node/node.ts');
    await runNode(options, { serve: { port, host }, concurrency, tags }, async (first) => {
      const url = first.serving?.url ?? '';
      const link = (await first.host.harness().consoleLink(url)) ?? url;
      if (options.json) printJson({ url, console: link });
      else process.stdout.write(`Listening on ${url}\nConsole: ${link}\n`);
    });
  });
