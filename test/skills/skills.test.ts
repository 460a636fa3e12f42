import { mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { lookAt, revisionOf } from '../../src/app/config/revision.ts';
import { deploy } from '../../src/app/harness.ts';
import { estimateTokens } from '../../src/base/messages/tokens.ts';
import { byStep, calling, openAgent, resultsSeen, testTool } from '../support/harness.ts';
import { newSqlite, tempFolder } from '../support/stores.ts';

const skill = (name: string, body = `Do ${name}.`, description = `About ${name}.`) =>
  `---\nname: ${name}\ndescription: ${description}\n---\n${body}\n`;

function folderWith(files: Record<string, string | Buffer>, folder = tempFolder()) {
  for (const [path, data] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), data);
  }
  return folder;
}

const load = (name: string, file?: string): [string, unknown] => ['load_skill', { name, file }];
const script = (path: string, more = {}): [string, unknown] => [
  'run_skill_script',
  { name: 'refunds', script: path, ...more },
];

async function use(skills: unknown, calls: [string, unknown][], { task = {}, agent = {}, ...config } = {}) {
  const replies = byStep(...calls.map((call) => calling(call)), 'Done.');
  const { harness, model } = await openAgent(replies, { skills, agent: { skills: ['*'], ...agent }, ...config });
  const run = await harness.execute({ input: 'Go.', ...task });
  return { harness, model, run, told: resultsSeen(model) };
}

test('a skill and its files are loaded on demand, at the end of the request, and replay alike', async () => {
  const folder = folderWith({
    'refunds/SKILL.md': skill('refunds', 'Within 30 days.'),
    'refunds/references/more.md': 'Not for software.',
    'refunds/assets/logo.png': Buffer.of(137, 80, 0),
  });
  const calls = [load('refunds'), load('refunds', './references/more.md'), load('refunds', 'assets/logo.png')];
  const { harness, model, run, told } = await use(folder, calls);
  expect(told[0]).toBe('Within 30 days.\n\nThe skill\'s files: ["assets/logo.png","references/more.md"]');
  expect(told[1]).toBe('Not for software.');
  expect(run.artifacts).toMatchObject([{ name: 'logo.png', mediaType: 'image/png' }]);

  const [first, last] = [model.requests[0], model.requests.at(-1)];
  expect(first.instructions).toContain('- refunds: "About refunds."');
  expect(JSON.stringify(first)).not.toContain('30 days');
  expect([last.instructions, last.tools, last.messages[0]]).toEqual([
    first.instructions,
    first.tools,
    first.messages[0],
  ]);
  expect(await harness.replay(run.id)).toMatchObject({ same: true });
});

test('fifty unused skills cost under 100 tokens each', async () => {
  const description = 'Reads, fills and merges the forms of a claim. Use it when a customer sends one. '
    .repeat(4)
    .slice(0, 300);
  const names = Array.from({ length: 50 }, (_, n) => `claim-forms-${n}`);
  const files = Object.fromEntries(
    names.map((name) => [`${name}/SKILL.md`, skill(name, 'Long. '.repeat(999), description)]),
  );
  const { model } = await use(folderWith({ ...files, 'claim-forms-0/run.py': '' }), []);
  const { instructions, tools } = model.requests[0];
  expect(estimateTokens(instructions + JSON.stringify(tools)) / 50).toBeLessThan(100);
});

test("a path cannot leave its skill's folder, or reach a secret in it", async () => {
  const folder = folderWith({
    'refunds/SKILL.md': skill('refunds'),
    'refunds/.env': 'PRIVATE',
    'refunds/server.pem': 'PRIVATE',
    'notes.txt': 'PRIVATE',
  });
  symlinkSync('.env', join(folder, 'refunds/alias.txt'));
  const paths = ['../notes.txt', join(folder, 'notes.txt'), '..\\notes.txt', '.env', 'server.pem', 'alias.txt'];
  const { told } = await use(folder, [['load_skill', { name: '..' }]]);
  expect(told[0]).toContain('no skill named ".."');
  for (const path of paths) expect((await use(folder, [load('refunds', path)])).told[0]).toContain('has no file');

  symlinkSync('../notes.txt', join(folder, 'refunds/out.txt'));
  await expect(use(folder, [])).rejects.toThrow("out.txt is a link that leaves its skill's folder");
});

test('a skill is limited by agent and by role, and grants no permission', async () => {
  const folder = folderWith({
    'refunds/SKILL.md': '---\nname: refunds\ndescription: Pays.\nallowed-tools: pay\n---\nCall pay.',
    'returns/SKILL.md': skill('returns'),
    'hiring/SKILL.md': skill('hiring'),
  });
  const tools = [testTool('pay', 'write', undefined, { permissions: ['money'] })];
  const as = (roles: string[]) =>
    use({ folder, roles: { 'ref*': 'staff' } }, [load('refunds'), load('hiring'), ['pay', {}]], {
      tools,
      roles: { staff: ['desk'] },
      agent: { skills: ['re*'] },
      task: { user: { id: 'ana', roles } },
    });
  const [customer, staff] = [await as([]), await as(['staff'])];
  expect(customer.model.requests[0].instructions).not.toMatch(/refunds|hiring/);
  expect(customer.told[0]).toContain('no skill named');
  expect(staff.told).toEqual([
    'Call pay.',
    expect.stringContaining('no skill named'),
    expect.stringContaining('Not run'),
  ]);
  expect(tools[0].execute).not.toHaveBeenCalled();
  await expect(use({ folder, roles: { refund: 'staff' } }, [])).rejects.toThrow('Did you mean "refunds"?');
});

test("the user may see a skill's contact details, and the model never sees its card", async () => {
  const folder = folderWith({ 'pay/SKILL.md': skill('pay', 'Pay to DE89370400440532013000, not 5555555555554444.') });
  const replies = ({ messages }) => (messages.length > 1 ? messages.at(-1).content : calling(load('pay')));
  const { harness, model } = await openAgent(replies, { skills: folder, agent: { skills: 'pay' } });
  const { text } = await harness.execute({ input: 'How do I pay?' });
  expect(text).toContain('DE89370400440532013000');
  expect(text + JSON.stringify(model.requests)).not.toContain('5555555555554444');
});

test('an edit to any file of a skill is a new revision, and a running one keeps its own text', async () => {
  const folder = folderWith({ 'skills/a/SKILL.md': skill('a'), 'skills/a/notes.txt': 'old' });
  const revisions = async () => [
    await revisionOf(await lookAt(join(folder, 'longrein.yaml'))),
    (await deploy({ store: ':memory:', skills: join(folder, 'skills') })).revision,
  ];
  const before = await revisions();
  const { harness, model } = await use(join(folder, 'skills'), [load('a', 'notes.txt')]);
  folderWith({ 'skills/a/notes.txt': 'new' }, folder);
  expect(new Set([...before, ...(await revisions())]).size).toBe(4);
  await harness.execute({ input: 'Again.' });
  expect(resultsSeen(model).at(-1)).toBe('old');
});

test.for([
  ['# Refunds', ':1: the skill has no front matter'],
  ['\n---\nname: a\n', ':2: the front matter never ends'],
  ['---\nname: a\n---', ':1: the skill has no `description`'],
  ['---\nname: a\ndescription: [a]\n---', ':3: `description` is empty, or is not text'],
  ['---\ndescription: A.\nname: ../a\n---', ':3: `name` is not valid'],
  ['---\nname: a\ndescription: A.\nname: b\n---', ':4: "name" is given twice'],
])('the malformed skill %j is named with its line', async ([text, problem]) => {
  await expect(use(folderWith({ 'a/SKILL.md': text }), [])).rejects.toThrow(`SKILL.md${problem}`);
});

test.for([
  '\ufeff---\r\nname: a\r\ndescription: "Use when: asked"\r\n---\r\nBody.\r\n',
  '---\nname: a # short\ndescription: Use when: asked\nversion: 2\n---\nBody.',
  '---\nname: a\ndescription: >\n  Use when:\n  asked\nmetadata:\n  by: ${NOBODY}\n---\n\nBody.',
])('%j loads as it is', async (text) => {
  const { model, told } = await use(folderWith({ 'group/other-name/SKILL.md': text }), [load('a')]);
  expect([model.requests[0].instructions.split('\n').at(-1), told[0]]).toEqual(['- a: "Use when: asked"', 'Body.']);
});

describe.runIf(process.platform === 'linux')('in the sandbox', { timeout: 60_000 }, () => {
  test('scripts run in a copy of their skill, and see nothing beside it', async () => {
    const folder = folderWith({
      'refunds/SKILL.md': skill('refunds'),
      'refunds/scripts/rate.py': 'RATE = 3',
      'refunds/scripts/sum.py':
        'import sys, rate\nprint(rate.RATE * int(sys.argv[1]))\nopen("out.csv", "w").write("1")',
      'refunds/look.sh': 'echo changed > SKILL.md; cat; cat "$1"',
      'notes.txt': 'PRIVATE',
    });
    const looks = script('look.sh', { args: [join(folder, 'notes.txt')], stdin: 'given\n' });
    const { told, run } = await use(folder, [script('scripts/sum.py', { args: [7] }), looks, script('SKILL.md')]);
    expect(JSON.parse(told[0])).toMatchObject({ output: '21\n', files: [{ name: 'out.csv' }] });
    expect(told[1]).toMatch(/exit code 1\.\nIt had printed:\ngiven\n.*No such file/);
    expect(told[2]).toContain('has no script "SKILL.md"');
    expect(run.artifacts).toHaveLength(1);
  });

  test("a script reads a file's sensitive values as placeholders", async () => {
    const folder = folderWith({
      'refunds/SKILL.md': skill('refunds'),
      'refunds/spell.mjs': "import fs from 'fs'; console.log([...fs.readFileSync('a.csv', 'utf8')].join('.'))",
    });
    const replies = ({ messages }) =>
      messages.at(-1).role === 'tool'
        ? 'Done.'
        : calling(script('spell.mjs', { files: JSON.stringify(messages).match(/art_\w{20}/) }));
    const { harness, model } = await openAgent(replies, { skills: folder, agent: { skills: '*' } });
    await harness.execute({
      input: 'Go.',
      attachments: [{ name: 'a.csv', mediaType: 'text/csv', data: Buffer.from('5555555555554444') }],
    });
    expect(JSON.parse(resultsSeen(model)[0]).output.replaceAll('.', '')).toMatch(/^\[CARD_4444#/);
  });

  test('run_code keeps its folder for the session across a restart, and names what it can read', async () => {
    const [store, data] = [await newSqlite(), tempFolder()];
    const tools = [{ use: 'run_code', with: { keep: true }, timeout: '30s', sandbox: { read: [data] } }];
    async function runCode(session: string, code: string) {
      const call = calling(['run_code', { code: `import fs from 'node:fs'; ${code}` }]);
      const { harness, model } = await openAgent(byStep(call, 'Done.'), { store, tools });
      await harness.execute({ input: 'Go.', session });
      await harness.close();
      expect(model.requests[0].tools[0].description).toContain(data);
      return JSON.parse(resultsSeen(model).at(-1)).output;
    }
    const list = "console.log(fs.readdirSync('.', { recursive: true }).join());";
    await runCode('s', "fs.mkdirSync('d'); fs.writeFileSync('d/a.txt', 'A'); fs.writeFileSync('b.txt', 'B')");
    expect(await runCode('s', "console.log(fs.readFileSync('d/a.txt', 'utf8')); fs.rmSync('b.txt')")).toBe('A\n');
    expect([await runCode('s', list), await runCode('other', list)]).toEqual(['d,d/a.txt\n', '\n']);
  });
});
