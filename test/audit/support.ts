import { onTestFinished } from 'vitest';
import { systemClock } from '../../src/base/clock.ts';
import { openDatabase } from '../../src/kernel/stores/open.ts';
import { Sql } from '../../src/kernel/stores/sql.ts';
import { byStep, calling, openAgent, testTool } from '../support/harness.ts';

export const [ANA, BOB] = [{ id: 'ana' }, { id: 'bob' }];

/** An agent that calls `lookup` once in each run. */
export const openDesk = (store, config = {}) =>
  openAgent(byStep(calling('lookup'), 'Done.'), { store, tools: [testTool('lookup', 'write')], ...config });

/** Plain SQL on the store, as somebody would have who holds the database and not the key. */
export async function openSql(store) {
  const database = await openDatabase(store, systemClock);
  onTestFinished(() => database.close());
  return Object.assign((text, ...values) => database.query(new Sql(text, values)), { database });
}

export const recordsOf = (harness, filter) => Array.fromAsync(harness.audit.records(filter));

export const brief = ({ who, action, object, verdict }) => `${who.id ?? who} ${action} ${object} ${verdict}`;
