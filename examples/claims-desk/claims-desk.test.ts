import { createHarness } from 'longrein';
import { testClock } from 'longrein/testing';
import { expect, onTestFinished, test, vi } from 'vitest';
import { claimsDesk } from './desk.ts';
import { customerOf, handlerOf } from './people.ts';

const IBAN = 'DE89 3704 0044 0532 0130 00';

async function openDesk() {
  vi.stubEnv('LONGREIN_MODEL', '');
  const [paid, toCustomers, toStaff] = [[], [], []];
  const desk = claimsDesk({
    pay: async (payment) => ({ reference: `transfer-${paid.push(payment)}` }),
    tellCustomer: (customer, text) => toCustomers.push(`${customer}: ${text}`),
    tellStaff: (insurer, text) => toStaff.push(`${insurer}: ${text}`),
  });
  const clock = testClock({ now: '2030-01-31T09:00:00Z' });
  const harness = await createHarness({ ...desk, store: ':memory:', clock });
  onTestFinished(() => harness.close());
  const [sam, kim] = ['sam', 'kim'].map((id) => handlerOf(harness, 'north', id));
  const people = { ana: customerOf(harness, 'north', 'ana'), sam, kim, lee: handlerOf(harness, 'south', 'lee') };
  return { harness, clock, model: desk.models.main.model, paid, toCustomers, toStaff, ...people };
}

async function claim(customer, invoice) {
  await customer.write('Please pay this.', invoice);
  await customer.confirm();
}

test('a payout above 5,000 outlasts small talk, and takes two approvers of its tenant and a reminder', async () => {
  const { ana, sam, kim, lee, clock, model, paid, toCustomers, toStaff } = await openDesk();
  await claim(ana, 'roof.txt');
  await ana.write('Thanks!');
  const [wait] = await sam.api.waits.list();
  expect(wait).toMatchObject({ count: 2, args: { amount: 7200, iban: '***3000' }, since: [{ text: 'Thanks!' }] });
  expect(await lee.api.waits.list()).toEqual([]);

  await sam.approveOldest();
  await expect(sam.approveOldest()).rejects.toMatchObject({ code: 'already_approved' });
  await clock.advance('5h');
  expect(toStaff).toEqual([`north: ${wait.message}`, `north: Reminder: ${wait.message}`]);
  expect(paid).toEqual([]);

  await kim.approveOldest();
  expect(paid).toEqual([{ insurer: 'north', iban: IBAN, amount: 7200 }]);
  await expect.poll(() => toCustomers.at(-1)).toBe('ana: Your claim has been paid.');
  expect(JSON.stringify(model.requests)).not.toContain('0532');
});

test('a new amount replaces the request, and its approvals so far', async () => {
  const { ana, sam, kim, paid } = await openDesk();
  await claim(ana, 'roof.txt');
  await sam.approveOldest();
  await ana.write('Make it 6,000.');
  await expect(kim.approveOldest()).rejects.toThrow('nothing to approve');
  await ana.confirm();
  await kim.approveOldest();
  expect(paid).toEqual([]);
  await sam.approveOldest();
  expect(paid).toMatchObject([{ amount: 6000 }]);
});

test('a claim that is dropped cannot be approved any more', async () => {
  const { ana, sam, paid } = await openDesk();
  await claim(ana, 'pipe.txt');
  const [{ id }] = await sam.api.waits.list();
  expect((await ana.write('Forget it.')).text).toBe('I have withdrawn your claim.');
  await expect(sam.api.decide(id, { action: 'approve' })).rejects.toMatchObject({ code: 'wait_closed' });
  expect(paid).toEqual([]);
});

test('no more is paid than the invoice says, whoever approves it', async () => {
  const { ana, sam, paid } = await openDesk();
  await ana.write('Make it 950.', 'pipe.txt');
  await ana.confirm();
  expect((await sam.approveOldest()).text).toBe('Nothing was paid.');
  expect(paid).toEqual([]);
});

test('each insurer pays an invoice once, and sees its own cost by the month', async () => {
  const { harness, clock, ana, sam, lee, paid } = await openDesk();
  await claim(ana, 'pipe.txt');
  await sam.approveOldest();
  await clock.advance('1d');
  const again = await customerOf(harness, 'north', 'ana', 'second').write('Please pay this.', 'pipe.txt');
  expect(again.text).toBe('This invoice has been paid before.');
  await claim(customerOf(harness, 'south', 'ben'), 'pipe.txt');
  await lee.approveOldest();
  expect(paid.map(({ insurer }) => insurer)).toEqual(['north', 'south']);

  const controller = harness.as({ id: 'max', tenant: 'north', roles: ['controller'] });
  const runs = (await ana.api.runs.list()).toReversed();
  expect(await controller.usage({ by: ['tenant', 'month'] })).toMatchObject([
    { tenant: 'north', month: '2030-01', runs: 1, cost: expect.closeTo(runs[0].usage.cost, 8) },
    { tenant: 'north', month: '2030-02', runs: 1, cost: expect.closeTo(runs[1].usage.cost, 8) },
  ]);
  expect(runs[0].usage.cost).toBeGreaterThan(0);
});

test('the agent is silent while staff hold the conversation, and then tells what has happened', async () => {
  const { ana, sam, lee, toCustomers, toStaff } = await openDesk();
  const [session, { user }] = [ana.session, ana];
  await claim(ana, 'pipe.txt');
  await ana.write('I want a person.');
  await expect.poll(() => toStaff.at(-1)).toBe('north: The customer wants a person.');
  await expect(lee.api.sessions.hold(session, { user })).rejects.toThrow();

  await sam.api.sessions.hold(session, { user });
  await sam.api.sessions.say(session, { user, text: 'Sam here.' });
  expect(await ana.write('Is my invoice fine?')).toMatchObject({ held: true, text: '' });
  await sam.approveOldest();
  await sam.api.sessions.say(session, { user, text: 'It is.' });
  await sam.api.sessions.release(session, { user });
  await expect
    .poll(() => toCustomers.slice(-3))
    .toEqual(['ana: Sam here.', 'ana: It is.', 'ana: Your claim has been paid.']);
});
