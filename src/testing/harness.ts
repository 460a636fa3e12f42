import type { Harness } from '../app/api.ts';
import type { Config } from '../app/config/config.ts';
import { loadConfig } from '../app/config/load.ts';
import { deployLoaded, openHarness } from '../app/harness.ts';
import { isRecord } from '../base/json.ts';

/** Through these, a test would read a real mailbox, or write to what the real nodes share. */
// prettier-ignore
const SERVICES: readonly (keyof Config)[] = [
  'store', 'key', 'erasures', 'artifacts', 'archive', 'redis', 'kafka', 'neo4j', 'channels', 'alerts', 'telemetry',
];

/**
 * Opens the project's own config on an empty store in memory, without its shared services and channels. Each key of
 * `changes` takes the place of the config's, but for `models`, which replaces only those that it names. It needs no API
 * key until a real model is called.
 */
export async function testHarness(config: string | Config, changes: Config = {}): Promise<Harness> {
  const { value, source } = await loadConfig(config, SERVICES);
  const changed = isRecord(value) && {
    ...value,
    ...Object.fromEntries(SERVICES.map((key) => [key, undefined])),
    store: ':memory:',
    ...changes,
    models: { ...(value.models as object), ...changes.models },
  };
  return openHarness(await deployLoaded({ value: changed, source }, { deferKeys: true }));
}
