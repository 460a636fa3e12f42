import type { Harness } from '../app/api.ts';
import type { Config } from '../app/config/config.ts';
import { loadConfig } from '../app/config/load.ts';
import { deployLoaded, openHarness } from '../app/harness.ts';
import { isRecord } from '../base/json.ts';

/**
 * Opens the project's own config on an empty store in memory. Each key of `changes` takes the place of the config's, but
 * for `models`, which replaces only those that it names. It needs no API key until a real model is called.
 */
export async function testHarness(config: string | Config, changes: Config = {}): Promise<Harness> {
  const { value, source } = await loadConfig(config);
  const changed = isRecord(value) && {
    ...value,
    store: ':memory:',
    ...changes,
    models: { ...(value.models as object), ...changes.models },
  };
  return openHarness(await deployLoaded({ value: changed, source }, { deferKeys: true }));
}
