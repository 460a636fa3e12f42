// No container is built or started here.
import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { project } from '../support/cli.ts';
import { describeWith, ROOT } from '../support/needs.ts';
import { TEST_KEY } from '../support/stores.ts';

const program = process.env.COMPOSE_BIN;
const read = (env: object) =>
  spawnSync(program!, ['-f', join(ROOT, 'deploy/compose.yaml'), 'config', '--format', 'json'], {
    env,
    encoding: 'utf8',
  });

test('the image adds only packages that Longrein can use', () => {
  const [, packages] = /ARG PACKAGES="(.+)"/.exec(readFileSync(join(ROOT, 'deploy/Dockerfile'), 'utf8'));
  const { peerDependencies } = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8'));
  expect(packages.split(' ').filter((name) => !peerDependencies[name])).toEqual([]);
});

describeWith('docker-compose', program, 'the compose file', () => {
  test('is valid, and gives its nodes all that their config needs', async () => {
    const { stdout, stderr } = read({
      LONGREIN_KEY: TEST_KEY,
      POSTGRES_PASSWORD: 'a',
      S3_SECRET: 'b',
      OPENAI_API_KEY: 'c',
    });
    expect(stderr).toBe('');
    const { services, configs } = JSON.parse(stdout);
    expect(JSON.parse(configs.s3.content).identities[0].credentials[0].secretKey).toBe('b');
    expect(Object.values(services).flatMap(({ ports = [] }) => ports)).toMatchObject([{ host_ip: '127.0.0.1' }]);
    expect(Object.keys(services).filter((name) => services[name].build)).toEqual(['server']);
    expect(services.worker).toMatchObject({ image: services.server.image, pull_policy: 'never' });
    const { environment: env, volumes } = services.worker;
    const checked = await project().cli(['check', '--config', join(volumes[0].source, 'longrein.yaml')], { env });
    expect(checked).toMatchObject({ code: 0, stderr: '' });
  });

  test('has no default secret', () => {
    expect(read({}).stderr).toContain('openssl rand');
  });
});
