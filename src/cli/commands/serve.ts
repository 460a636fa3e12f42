import { setFlagsFromString } from 'node:v8';
import { InvalidArgumentError } from 'commander';
import { cancellable } from '../live.ts';
import { command, withHarness } from '../project.ts';
import { printJson } from '../terminal.ts';
import { asWorker, type WorkerOptions } from './worker.ts';

function parsePort(text: string): number {
  if (/^\d+$/.test(text) && Number(text) < 2 ** 16) return Number(text);
  throw new InvalidArgumentError('It must be a whole number from 0 to 65535.');
}

export const serveCommand = asWorker(command('serve', 'serve the HTTP API, and drive queued runs'))
  .option('--port <port>', 'the port; 0 takes a free one', parsePort, 7340)
  .option('--host <host>', 'the address to listen on', '127.0.0.1')
  .action((options: WorkerOptions & { port: number; host: string }) =>
    withHarness(options, 'service', async (harness) => {
      // V8 would let the heap grow to up to four times what is in use before it collects.
      setFlagsFromString('--heap-growing-percent=30');
      const { port, host, concurrency, tag: tags } = options;
      const serving = await harness.serve({ port, host, concurrency, tags });
      const stop = Promise.withResolvers<void>();
      process.on('SIGTERM', () => stop.resolve());
      const stopped = cancellable(stop.resolve, () => stop.promise.then(() => serving.close()));
      const { url } = serving;
      const link = (await harness.consoleLink(url)) ?? url;
      if (options.json) printJson({ url, console: link });
      else process.stdout.write(`Listening on ${url}\nConsole: ${link}\n`);
      await stopped;
    }),
  );
