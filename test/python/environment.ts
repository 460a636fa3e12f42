import { execFile } from 'node:child_process';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { describeWith, ROOT } from '../support/needs.ts';

export const PROJECT = join(ROOT, 'python');
export const PYTHON = join(PROJECT, '.venv/bin/python');

export const describeWithPython = (title: string, suite: () => void) =>
  describeWith('python/.venv, from `node scripts/python-env.js`', existsSync(PYTHON), title, suite);

/** Gives what it printed, and rejects with that if it fails. */
export const python = (words: string[], env = {}) =>
  new Promise<string>((resolve, reject) => {
    execFile(PYTHON, words, { cwd: PROJECT, env: { ...process.env, ...env } }, (error, stdout, stderr) =>
      error ? reject(new Error(stdout + stderr)) : resolve(stdout),
    );
  });
