import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { ROOT } from '../support/needs.ts';
import { freePort } from '../support/ports.ts';
import { tempFolder } from '../support/stores.ts';

/** With the shipped config and rules. Only the target and the pace differ. */
export async function startPrometheus(target: string, token: string) {
  const folder = tempFolder();
  cpSync(join(ROOT, 'deploy/prometheus'), folder, { recursive: true });
  const config = join(folder, 'prometheus.yaml');
  const shipped = readFileSync(config, 'utf8');
  writeFileSync(
    config,
    shipped.replace('127.0.0.1:7340', target).replace('scrape_interval: 15s', 'scrape_interval: 1s'),
  );
  writeFileSync(join(folder, 'longrein.token'), `${token}\n`);
  const address = `127.0.0.1:${await freePort()}`;
  const flags = [`--config.file=${config}`, `--storage.tsdb.path=${folder}/data`, `--web.listen-address=${address}`];
  const child = spawn(
    join(process.env.PROMETHEUS_BIN!, 'prometheus'),
    [...flags, '--scrape.discovery-reload-interval=100ms', '--enable-feature=exemplar-storage'],
    {
      stdio: 'ignore',
    },
  );
  const exited = once(child, 'exit');
  onTestFinished(async () => {
    child.kill('SIGKILL');
    await exited;
  });
  return async (route: 'query' | 'query_exemplars', query: string) =>
    (await (await fetch(`http://${address}/api/v1/${route}?${new URLSearchParams({ query })}`)).json()).data;
}
