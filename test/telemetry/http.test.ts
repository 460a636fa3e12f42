import { expect, test } from 'vitest';
import { serveAgent } from '../server/support.ts';
import { byStep, calling, testTool } from '../support/harness.ts';
import { onEachStore } from '../support/stores.ts';

const roles = { monitor: ['metrics:read'], staff: ['runs:read'], admin: ['*'] };

onEachStore('over HTTP', (newStore) => {
  test("a server counts by default, and shows a tenant nothing of another's", async () => {
    const tools = [testTool('pay', 'write', undefined, { approval: true }), testTool('look', 'read')];
    const script = byStep(calling('look'), calling('pay'));
    const { signIn, url } = await serveAgent(script, { store: await newStore(), roles, tools });
    const traceparent = `00-${'ab'.repeat(16)}-${'cd'.repeat(8)}-01`;
    const ann = await signIn({ id: 'ann', tenant: 'a' });
    expect((await ann.json('/v1/runs', { input: 'Go' }, { headers: { traceparent } })).traceId).toBe('ab'.repeat(16));

    const [monitor, ofA, ofB, operator] = await Promise.all([
      signIn({ id: 'prometheus', roles: ['monitor'] }),
      signIn({ id: 'sam', tenant: 'a', roles: ['staff'] }),
      signIn({ id: 'eve', tenant: 'b', roles: ['admin'] }),
      signIn({ id: 'root', roles: ['admin'] }),
    ]);
    expect(await (await monitor.send('/metrics')).text()).toMatch(
      /runs_started_total\{agent="main"\} 1[^]*waits_open\{kind="approval"\} 1/,
    );
    const ask = async (accept) => (await monitor.send('/metrics', undefined, { headers: { accept } })).text();
    expect(await ask('application/openmetrics-text;version=1.0.0,text/plain;q=0.5')).toMatch(/# EOF\n$/);
    expect(await ask('text/plain, application/openmetrics-text')).not.toContain('# EOF');
    const refused = [fetch(`${url}/metrics`), ann.send('/metrics'), ofB.send('/metrics'), ann.send('/v1/overview')];
    expect((await Promise.all(refused)).map(({ status }) => status)).toEqual([401, 403, 403, 403]);

    const own = await ofA.json('/v1/overview');
    expect(own).toEqual({ runs: { byStatus: { waiting: 1 }, byHour: expect.any(Array) }, openWaits: { approval: 1 } });
    expect(own.runs.byHour.slice(-2).map(({ total }) => total)).toContain(1);
    expect(await ofB.json('/v1/overview')).toEqual({
      runs: { byStatus: {}, byHour: expect.any(Array) },
      openWaits: {},
    });
    expect((await operator.json('/v1/overview')).process).toMatchObject({
      models: [{ name: 'scripted', health: 'ok' }],
      toolLatency: { tools: [{ name: 'look', calls: 1, failures: 0 }] },
    });
  });
});
