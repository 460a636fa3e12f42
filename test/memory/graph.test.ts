import { connect, createServer } from 'node:net';
import { afterAll, beforeAll, beforeEach, expect, onTestFinished, test } from 'vitest';
import { deploy } from '../../src/app/harness.ts';
import { project } from '../support/cli.ts';
import { seededRandom } from '../support/clock.ts';
import { move, openTestHarness } from '../support/harness.ts';
import { describeWith } from '../support/needs.ts';
import { findNeo4j, startNeo4j } from '../support/neo4j-server.ts';
import { listen } from '../support/ports.ts';
import { describeWithPostgres, newPostgres, newSqlite, onEachStore, TEST_KEY } from '../support/stores.ts';
import { skippingClock } from './clock.ts';

const [ann, bob, clerk] = [{ id: 'ann' }, { id: 'bob' }, { id: 'c', roles: ['clerk'] }];

function fact(sentence: string, more = {}) {
  const [from, type, to] = sentence.split('|');
  return { text: `${from} ${type} ${to}`, relations: [{ from, type, to }], ...more };
}

const walked = async ({ memory }, way) =>
  (await memory.graph(way)).map(({ from, to, hops }) => `${from}>${to}/${hops}`);

/** What every graph must do. `newConfig` gives an empty one. */
function graphConformance(newConfig: () => Promise<object>) {
  async function open(config, clock?) {
    const { harness, logged } = await openTestHarness(config, clock);
    // The store would have answered in Neo4j's place.
    onTestFinished(() => expect(logged).toEqual([]));
    return harness;
  }

  test('goes several hops within a time range, and only through what the reader may see', async () => {
    const harness = await open(await newConfig());
    const dated = (sentence, at, until?, roles = ['clerk']) => fact(sentence, { at, until, roles });
    await harness.memory.add([
      dated('Oldco|manages|Elm', '2015-01-01', '2020-01-01'),
      dated('Acme|manages|Elm', '2020-01-01', '2028-06-01'),
      dated('C1|about|Elm', '2026-01-14'),
      dated('C2|about|elm', '2027-03-01'),
      dated('Acme|manages|Oak', '2027-05-01', '2029-01-01'),
      dated('C3|about|Oak', '2028-01-01'),
      dated('Inquiry|about|Elm', '2027-01-01', undefined, ['police']),
      dated('Inquiry|led by|Eve', '2027-01-01'),
    ]);
    const way = { user: clerk, from: 'Elm', since: '2026-01-15' };

    expect(await walked(harness, { ...way, hops: 1 })).toEqual(['Acme>Elm/1', 'C2>elm/1']);
    expect(await walked(harness, { ...way, hops: 3 })).toEqual(['Acme>Elm/1', 'C2>elm/1', 'Acme>Oak/2', 'C3>Oak/3']);
    expect(await walked(harness, { ...way, hops: 3, types: ['manages'] })).toEqual(['Acme>Elm/1', 'Acme>Oak/2']);
    expect(await walked(harness, { ...way, hops: 3, until: '2027-01-01' })).toEqual(['Acme>Elm/1']);
    expect(await walked(harness, { ...way, limit: 1 })).toEqual(['Acme>Elm/1']);
    expect(await walked(harness, { ...way, user: ann })).toEqual([]);
    expect((await harness.memory.search('C3', { user: clerk })).map(({ text }) => text)).toContain('Acme manages Oak');
  });

  test("joins a user's relations with their tenant's, and never with another's", async () => {
    const harness = await open(await newConfig());
    await harness.memory.add(fact('Ann|lives in|Elm', { user: ann }));
    await harness.memory.add(fact('Bob|lives in|Elm', { user: bob }));
    await harness.memory.add(fact('Acme|manages|Elm', { tier: 'knowledge' }));

    expect(await walked(harness, { user: ann, from: 'Ann', hops: 6 })).toEqual(['Ann>Elm/1', 'Acme>Elm/2']);
    expect(await walked(harness, { user: ann, from: 'Bob' })).toEqual([]);
    expect(await walked(harness, { user: { ...ann, tenant: 'other' }, from: 'Elm' })).toEqual([]);
  });

  test("follows another node's new versions, forgetting, expiry and erasure at once", async () => {
    const [config, clock] = [await newConfig(), skippingClock()];
    const [a, b] = [await open(config, clock), await open(config, clock)];
    const way = { user: ann, from: 'Ann' };
    const first = await a.memory.add(fact('Ann|lives in|Porto', { user: ann, id: 'home' }));
    expect(await walked(b, way)).toEqual(['Ann>Porto/1']);
    clock.skip(1000);
    await a.memory.add(fact('Ann|lives in|Lisbon', { user: ann, id: 'home' }));
    await a.memory.add(fact('Ann|visits|Rome', { user: ann, lifetime: '1h' }));
    await a.memory.add(fact('Ann|owns|Rex', { user: ann }));

    expect(await walked(b, way)).toEqual(['Ann>Lisbon/1', 'Ann>Rome/1', 'Ann>Rex/1']);
    expect(await walked(b, { ...way, asOf: first.recordedAt })).toEqual(['Ann>Porto/1']);
    await a.memory.forget('home', { user: ann });
    clock.skip(3_600_000);
    expect(await walked(b, way)).toEqual(['Ann>Rex/1']);
    await a.erase(ann);
    expect(await walked(b, way)).toEqual([]);
  });

  test('finds what a plain search finds in a random graph with loops, across stored pages', async () => {
    const config = await newConfig();
    const random = seededRandom(8);
    const node = () => `n${Math.floor(random() * 500)}`;
    const edges = Array.from({ length: 1100 }, (_, n) => ({
      id: `e${n}`,
      ends: [node(), node()],
      year: 2000 + (n % 30),
    }));
    const given = edges.map(({ id, ends, year }) => fact(ends.join('|to|'), { id, at: `${year}-06-01` }));
    await (await open(config)).memory.add(given);

    const reached = new Set([edges[15].ends[0]]);
    const expected = new Map();
    for (let hops = 1; hops <= 4; hops++) {
      const next = edges.filter(
        ({ id, ends, year }) => year >= 2010 && !expected.has(id) && ends.some((end) => reached.has(end)),
      );
      for (const { id } of next) expected.set(id, hops);
      for (const end of next.flatMap(({ ends }) => ends)) reached.add(end);
    }
    const found = await (await open(config)).memory.graph({ from: edges[15].ends[0], hops: 4, since: '2010-01-01' });
    expect(expected.size).toBeGreaterThan(20);
    expect(new Map(found.map(({ memory, hops }) => [memory.id, hops]))).toEqual(expected);
  });
}

onEachStore('the graph', (newStore) => graphConformance(async () => ({ store: await newStore() })));

describeWith('Neo4j', findNeo4j(), 'the graph, on Neo4j', () => {
  let server: Awaited<ReturnType<typeof startNeo4j>>;
  beforeAll(async () => void (server = await startNeo4j()), 300_000);
  afterAll(() => server?.remove());
  beforeEach(() => server.cypher('MATCH (n) DETACH DELETE n'));
  const patient = (url = server.urlAt(server.port, 'neo4j')) => ({ url, timeout: '50s' });
  const count = async (pattern) => (await server.cypher(`MATCH ${pattern} RETURN 1`)).length;

  graphConformance(async () => ({ store: await newSqlite(), neo4j: patient() }));

  /** A way to the server that can be cut, or left to hang. */
  async function openLine() {
    const sockets = new Set<import('node:net').Socket>();
    let state = 'up';
    const line = createServer((near) => {
      sockets.add(near.on('error', () => {}));
      if (state === 'cut') near.destroy();
      if (state !== 'up') return;
      const far = connect(server.port, '127.0.0.1').on('error', () => {});
      sockets.add(near.pipe(far));
      far.pipe(near);
    });
    function set(next: string) {
      state = next;
      for (const socket of sockets) socket.destroy();
    }
    onTestFinished(() => void line.close(set('cut')));
    return { url: server.urlAt(await listen(line)), set };
  }

  test('it is Neo4j that answers, and it is filled again when it comes back empty', async () => {
    const { harness } = await openTestHarness({ neo4j: patient() });
    await harness.memory.add(fact('Ann|owns|Rex'));
    await server.cypher('MATCH ()-[r]->() DELETE r');
    expect(await walked(harness, { from: 'Ann' })).toEqual([]);
    await harness.memory.rebuild();
    expect(await walked(harness, { from: 'Ann' })).toEqual(['Ann>Rex/1']);
    await server.cypher('MATCH (n) DETACH DELETE n');
    expect(await walked(harness, { from: 'Ann' })).toEqual(['Ann>Rex/1']);
  });

  describeWithPostgres('after a move', () => {
    test('it answers, and an erasure reaches it', async () => {
      const [file, store] = [await newSqlite(), await newPostgres()];
      const { harness: before } = await openTestHarness({ store: file, neo4j: patient() });
      await before.memory.add(fact('Ann|owns|Rex', { user: ann }));
      await move(await deploy({ store: file, key: TEST_KEY, neo4j: patient() }), store);
      const { harness, logged } = await openTestHarness({ store, neo4j: patient() });
      expect(await walked(harness, { user: ann, from: 'Ann' })).toEqual(['Ann>Rex/1']);
      await harness.erase(ann);
      expect([await count('(n)'), logged]).toEqual([0, []]);
    });
  });

  test('it holds no name, and nothing of what is forgotten, expired or erased', async () => {
    const clock = skippingClock();
    const { harness } = await openTestHarness({ neo4j: patient() }, clock);
    const user = { id: 'zanzibar', tenant: 'tuvalu' };
    await harness.memory.add([
      fact('Quokka|nuzzles|Wombat', { user, id: 'numbat' }),
      fact('Quokka|visits|Rome', { user, lifetime: '1h' }),
      fact('Quokka|owns|Rex', { user }),
    ]);
    await harness.memory.add(fact('Quokka|owns|Rex', { user: bob }));
    const all = JSON.stringify(await server.cypher('MATCH (n) OPTIONAL MATCH (n)-[r]->() RETURN n, r'));
    expect(all).not.toMatch(/zanzibar|tuvalu|quokka|nuzzles|wombat|numbat/i);
    expect(await count('(:LongreinEntity)')).toBe(6);

    await harness.memory.forget('numbat', { user });
    expect(await count('(:LongreinEntity)')).toBe(5);
    clock.skip(3_600_000);
    await harness.work({ until: 'idle' });
    expect(await count('()-->()')).toBe(2);
    await harness.erase(user);
    await harness.erase(bob);
    expect(await count('()')).toBe(0);
  });

  test.for(['cut', 'hung'])('while the line is %s the store answers, and a worker then catches up', async (state) => {
    const [line, store] = [await openLine(), await newSqlite()];
    const { harness: worker } = await openTestHarness({ store, neo4j: patient() });
    await worker.memory.add([fact('Ann|owns|Rex', { user: ann, id: 'dog' }), fact('Ann|owns|Tom', { user: ann })]);
    await worker.memory.add(fact('Bob|owns|Fido', { user: bob }));

    line.set(state);
    const { harness, logged } = await openTestHarness({ store, neo4j: { url: line.url, timeout: 200 } });
    await harness.memory.forget('dog', { user: ann });
    await harness.memory.add(fact('Acme|manages|Elm', { tier: 'knowledge' }));
    await harness.erase(bob);
    expect(await walked(harness, { user: ann, from: 'Ann' })).toEqual(['Ann>Tom/1']);
    expect(logged).toMatchObject([{ code: 'neo4j_unavailable', alert: true }]);
    expect(JSON.stringify(logged)).not.toContain('word');
    await harness.close();
    expect(await count('()-->()')).toBe(3);

    await worker.work({ until: 'idle' });
    expect([await count('()-->()'), await count('(:LongreinEntity)'), await count('(:LongreinShelf)')]).toEqual([
      2, 4, 2,
    ]);
  });

  test('`longrein doctor` checks it', async () => {
    const { cli } = project({ 'longrein.yaml': 'neo4j: { url: "${NEO4J_URL}", timeout: 10s }' });
    async function examine(NEO4J_URL) {
      const { findings } = JSON.parse((await cli(['doctor', '--json'], { env: { NEO4J_URL } })).stdout);
      return findings.find(({ check }) => check === 'neo4j');
    }
    expect(await examine(server.urlAt())).toMatchObject({ status: 'ok', message: expect.stringContaining('Neo4j/5') });
    const refused = await examine(`bolt://neo4j:mistaken@127.0.0.1:${server.port}`);
    expect(refused).toMatchObject({ status: 'fail', hint: expect.stringContaining('password') });
    expect(JSON.stringify(refused)).not.toContain('mistaken');
  });
});

test('a wrong address of Neo4j is refused, and its password is not shown', async () => {
  const error = await openTestHarness({ neo4j: 'http://neo4j:hunter2@127.0.0.1' }).catch((thrown) => thrown);
  expect(error.message).toContain('neo4j://USER');
  expect(error.message).not.toContain('hunter2');
});
