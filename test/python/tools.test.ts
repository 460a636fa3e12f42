// The `python` entry, with real workers in the real sandbox.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { definition } from '../../src/tools/config/schema.ts';
import { folderWith, openTools } from '../sandbox/open-tools.ts';
import { project } from '../support/cli.ts';
import { ROOT } from '../support/needs.ts';
import { describeWithPython, python, PYTHON } from './environment.ts';

const fileOf = (code: string, more = {}) =>
  join(folderWith({ 'tools.py': `import os\nfrom longrein import *\n${code}`, ...more }), 'tools.py');

const open = (code: string, entry = {}, config = {}, files = {}) =>
  openTools([{ python: { path: fileOf(code, files), interpreter: PYTHON }, ...entry }], config);

const BASICS = `
import datetime, decimal
@tool(effect="read")
def due(day: datetime.date, amount: decimal.Decimal) -> dict:
    "Adds a day."
    print("noise")
    return {"day": day + datetime.timedelta(1), "amount": amount * 3, "pid": os.getpid()}
@tool(effect="read")
async def fail(how: str) -> None:
    "Fails."
    if how == "exit": os._exit(7)
    raise ToolError("No.") if how == "plainly" else KeyError("sku")
`;

test('@tool has an option for every field of a tool', () => {
  const source = ['tools', 'options'].map((name) => readFileSync(join(ROOT, `python/src/longrein/${name}.py`), 'utf8'));
  const options = Array.from(source.join('').matchAll(/^ {4}(\w+): /gm), ([, name]) => name.replaceAll('_', ''));
  const lacking = Object.keys(definition.shape).filter((key) => !options.includes(key.toLowerCase()));
  // The function gives the first two, and the entry the last.
  expect(lacking).toEqual(['inputSchema', 'execute', 'sandbox']);
});

describeWithPython('Python tools', () => {
  test.each([true, false])('take and give typed values, and fail one call at a time (sandbox: %s)', async (sandbox) => {
    const { call, logged, model } = await open(BASICS, { sandbox });
    const first = (await call('due', { day: '2026-02-28', amount: '0.10' })).json();
    expect(first).toMatchObject({ day: '2026-03-01', amount: '0.30' });
    expect(model.requests[0].tools[0]).toMatchObject({
      description: 'Adds a day.',
      inputSchema: { properties: { day: { format: 'date' } }, required: ['day', 'amount'] },
    });
    expect((await call('fail', { how: 'plainly' })).error).toBe('No.');
    expect((await call('fail', { how: 'raise' })).error).toContain("KeyError: 'sku'");
    expect(logged.filter(({ code }) => code === 'tool_raised')).toMatchObject([
      { message: expect.stringMatching(/tools\.py", line \d+, in fail/) },
    ]);
    expect((await call('fail', { how: 'exit' })).error).toMatch(/fail ended with exit code 7.*peak memory.* \d+ MB/s);
    expect((await call('due', { day: '2026-02-28', amount: '0.10' })).json()).toEqual(first);
  });

  test('keep their permissions, bindings and approvals', async () => {
    const code = `
@tool(permissions=["refund"], bind={"customer": "user.id"}, approval=Approval(when=lambda cents: cents > 100))
def refund(customer: str, cents: int, call: Call) -> list:
    "Refunds."
    return [customer, call.user.roles, call.artifacts.get(call.artifacts.put("a.txt", "é").id).decode()]`;
    const { call, model } = await open(code, {}, { roles: { customer: ['refund'] } });
    const user = { id: 'ann', roles: ['customer'] };
    expect((await call('refund', { cents: 5 }, { user })).json()).toEqual(['ann', ['customer'], 'é']);
    expect(Object.keys(model.requests[0].tools[0].inputSchema.properties)).toEqual(['cents']);
    expect((await call('refund', { cents: 500 }, { user })).run.waits).toMatchObject([{ kind: 'approval' }]);
    expect((await call('refund', { cents: 5 }, { user: { id: 'bob' } })).error).toBeDefined();
  });

  test('ask for a confirmation, and then for several approvers', async () => {
    const code = `
@tool(approval=Approval(confirm=True, count=2, remind=3600, escalate=Escalation(after=7200, by="lead")))
def pay(cents: int) -> str:
    "Pays."
    return "Paid."`;
    const { call, harness } = await open(code);
    const user = { id: 'ann' };
    const { run } = await call('pay', { cents: 5 }, { user });
    expect(run.waits).toMatchObject([{ confirm: 'user' }]);
    expect((await harness.decide(run.waits[0].id, { action: 'approve', user })).waits).toMatchObject([{ count: 2 }]);
    const { wait } = (await harness.runs.events(run.id)).findLast(({ type }) => type === 'wait.opened');
    expect(wait).toMatchObject({ remindMs: 3_600_000, escalation: { by: 'lead' } });
  });

  test('take the options of any other tool', async () => {
    const code = `
@tool(once={"key": ["order"], "within": 60}, shown=True, aliases=["repay"], output_schema=str, retry={"attempts": 0},
      rules=[{"field": "cents", "max": 100}], rate_limit="10/second", breaker={"rest": 2}, tags=["money"])
def refund(order: str, cents: int) -> str:
    "Refunds."
    return "Paid."`;
    const { call } = await open(code);
    expect((await call('refund', { order: 'A', cents: 500 })).error).toBeDefined();
    expect((await call('repay', { order: 'A', cents: 5 })).text).toBe('Paid.');
    expect((await call('refund', { order: 'A', cents: 6 })).error).toMatch(/already|once/);
  });

  test('say how to install a package that is missing', async () => {
    await expect(open('import no_such_package')).rejects.toThrow('-m pip install');
  });

  test("say how to reach a module that is hidden in the project's root", async () => {
    const { cli } = project({
      'longrein.yaml': `tools: [{ python: { path: tools.py, interpreter: ${JSON.stringify(PYTHON)} } }]`,
      'tools.py': 'import tables',
      'tables.py': '',
    });
    expect((await cli(['check'])).stderr).toMatch(/tables\.py is there, but the sandbox hides it.*`sandbox\.read`/);
  });

  test('are not repeated when a write is killed midway', async () => {
    const ledger = join(folderWith({ ledger: '' }), 'ledger');
    const code = `
def pay(name):
    with open(${JSON.stringify(ledger)}, "a") as file: file.write(name + ";")
    os.kill(os.getpid(), 9)
@tool
def plain() -> None:
    "Pays."
    pay("plain")
@tool(reconcile=lambda call: Reconciliation(call.idempotency_key in open(${JSON.stringify(ledger)}).read(), "Paid."))
def checked(call: Call) -> None:
    "Pays."
    pay(call.idempotency_key)`;
    const { call } = await open(
      code,
      { sandbox: { write: ledger }, timeout: '5s' },
      { retry: { attempts: 3, delay: 1 } },
    );
    expect((await call('plain')).run.waits).toMatchObject([{ kind: 'unknown-outcome' }]);
    expect((await call('checked')).text).toContain('Paid.');
    expect(readFileSync(ledger, 'utf8')).toMatch(/^plain;[^;]+;$/);
  });

  test('are stopped at their cap, and the message names the tool and the line', async () => {
    const code = `import time
@tool(effect="read")
def load_all(chunks: int) -> int:
    "Loads."
    return len([(b"x" * 2**22, time.sleep(0.02)) for _ in range(chunks)])`;
    const { call } = await open(code, { sandbox: { memory: '128MB' } });
    const { error } = await call('load_all', { chunks: 100 });
    expect(error).toMatch(/load_all was stopped at its memory limit of 128 MB.*peak memory.*tools\.py:7 \(\d+ MB\)/s);
    expect((await call('load_all', { chunks: 2 })).text).toBe('2');
  });

  test("see neither the project's .env nor may start a program", async () => {
    const code = `import pathlib, subprocess
from neighbour import WORD
@tool(effect="read")
def look(start: bool) -> str:
    "Looks."
    if start: subprocess.run(["true"])
    try: return WORD + pathlib.Path(__file__).with_name(".env").read_text()
    except OSError: return WORD`;
    const { call } = await open(code, {}, {}, { '.env': 'A=1', 'neighbour.py': 'WORD = "hello"' });
    expect((await call('look', { start: false })).text).toBe('hello');
    expect((await call('look', { start: true })).error).toContain('PermissionError');
  });

  test.each([
    ['def broken(:', /SyntaxError/],
    ['x = 1', /has no tool/],
    ['@tool\ndef f(a):\n    "Does."', /a type hint/],
  ])('refuse a file with the cause: %j', async (code, cause) => {
    await expect(open(code)).rejects.toThrow(cause);
  });

  test('run as an MCP server from the same file', async () => {
    const mcp = { command: PYTHON, args: ['-m', 'longrein', fileOf(BASICS)] };
    const { call } = await openTools([{ mcp, overrides: { fail: { effect: 'write' } }, trusted: true }]);
    expect((await call('due', { day: '2026-02-28', amount: '0.10' })).text).toContain('"amount":"0.30"');
    expect((await call('fail', { how: 'plainly' })).error).toContain('No.');
    expect((await call('fail', { how: 'raise' })).run.waits).toMatchObject([{ kind: 'unknown-outcome' }]);
  });

  test('are not served over MCP when that would drop their guards', async () => {
    const file = fileOf('@tool(approval=True)\ndef pay() -> None:\n    "Pays."');
    await expect(python(['-m', 'longrein', file])).rejects.toThrow(/approval, of pay/);
  });
});
