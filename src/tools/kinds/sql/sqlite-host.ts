// The child process in which SQLite tools run, one job at a time.
import { existsSync } from 'node:fs';
import { DatabaseSync, type SQLInputValue } from 'node:sqlite';
import { Worker } from 'node:worker_threads';
import { messageOf } from '../../../base/errors.ts';
import { type Job, type Outcome, READ_ONLY_HINT } from './database.ts';

export type Reply = { outcome: Outcome } | { problem: string; retryable: boolean; outcomeUnknown: boolean };

const [BUSY, READONLY, CONSTRAINT] = [5, 8, 19];
// Gives up on a lock before the call does, so that the outcome is known.
const SHARE_OF_TIME = 0.5;
const path = process.argv[2] ?? '';

/** A whole number is bound as one: as a float, 17 would not match the text '17'. */
function bindable(value: unknown): SQLInputValue {
  if (typeof value === 'boolean' || Number.isSafeInteger(value)) return BigInt(value as number);
  return typeof value === 'object' && value !== null ? JSON.stringify(value) : (value as SQLInputValue);
}

function runStatements(database: DatabaseSync, job: Job): Outcome {
  const outcome: Outcome = { columns: [], rows: [], changed: 0 };
  const changes = database.prepare('SELECT total_changes() AS total, changes() AS last');
  for (const { text, values } of job.statements) {
    const statement = database.prepare(text);
    statement.setReadBigInts(true);
    statement.setReturnArrays(true);
    outcome.columns = statement.columns().map(({ name }) => name);
    outcome.rows = [];
    const before = changes.get();
    for (const row of statement.iterate(...values.map(bindable))) {
      if (outcome.rows.length < job.rowLimit) outcome.rows.push(row as unknown as unknown[]);
      else if (job.readOnly) break;
    }
    // The total counts what triggers did too, and the last count outlives its statement.
    const after = changes.get();
    if (after?.total !== before?.total) outcome.changed += Number(after?.last);
  }
  return outcome;
}

function run(job: Job): Reply {
  let database: DatabaseSync | undefined;
  let isCommitting = false;
  try {
    if (!existsSync(path)) throw new Error(`there is no file ${path}`);
    const timeout = Math.max(0, Math.floor((job.deadlineMs - Date.now()) * SHARE_OF_TIME));
    // Opened for each job, so that a file that was replaced is read anew.
    database = new DatabaseSync(path, { readOnly: job.readOnly, timeout });
    database.exec(job.readOnly ? 'PRAGMA query_only = ON; BEGIN' : 'BEGIN IMMEDIATE');
    const outcome = runStatements(database, job);
    if (Date.now() > job.deadlineMs) throw new Error('the call ran out of time');
    isCommitting = !job.readOnly;
    database.exec('COMMIT');
    return { outcome };
  } catch (error) {
    const code = error instanceof Error && 'errcode' in error ? Number(error.errcode) & 0xff : undefined;
    const hint = code === READONLY && job.readOnly ? ` ${READ_ONLY_HINT}` : '';
    const outcomeUnknown = isCommitting && code !== BUSY && code !== CONSTRAINT;
    return { problem: `The database said: ${messageOf(error)}.${hint}`, retryable: code === BUSY, outcomeUnknown };
  } finally {
    database?.close();
  }
}

process.on('message', (job: Job) => process.send?.(run(job)));

// If the harness is killed during an endless query, only another thread can end this process.
const WATCHDOG = `setInterval(() => process.ppid === ${process.ppid} || process.kill(process.pid, 'SIGKILL'), 1000)`;
new Worker(WATCHDOG, { eval: true }).unref();
