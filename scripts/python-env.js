// Makes python/.venv, in which the tests run the Python package and its checks. Without python3 they are skipped.
import { execFileSync, spawnSync } from 'node:child_process';
import { copyFileSync, existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

const project = join(import.meta.dirname, '../python');
const [manifest, environment] = [join(project, 'pyproject.toml'), join(project, '.venv')];
const installed = join(environment, 'installed.toml');
const run = (command, ...words) => execFileSync(command, words, { stdio: 'inherit' });

const hasPython =
  spawnSync('python3', ['-c', 'import ensurepip, sys; assert sys.version_info >= (3, 10)']).status === 0;
if (!hasPython) console.warn('There is no python3 of 3.10 or later with venv, so the Python tests will be skipped.');
else if (!existsSync(installed) || !readFileSync(installed).equals(readFileSync(manifest))) {
  run('python3', '-m', 'venv', environment);
  run(join(environment, 'bin/pip'), 'install', '-q', '--disable-pip-version-check', '-e', `${project}[dev]`);
  copyFileSync(manifest, installed);
}
