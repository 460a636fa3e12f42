// A shop whose staff work at the desk, each in a browser of their own.
import axe from 'axe-core';
import { defineTool } from 'longrein';
import { expect, vi } from 'vitest';
import * as z from 'zod';
import { serveAgent } from '../server/support.ts';
import { byStep, calling, testTool } from '../support/harness.ts';

const ROLES = {
  desk: ['waits:decide', 'sessions:read', 'sessions:hold', 'effects:read'],
  lead: ['evals:run', 'runs:read'],
  approver: ['waits:decide'],
};

export const staff = (id: string, ...roles: string[]) => ({ id, roles: roles.length > 0 ? roles : ['desk'] });

export const refundTool = (more = {}) =>
  defineTool({
    name: 'refund',
    description: 'Refund an order.',
    inputSchema: z.object({
      order: z.string(),
      amount: z.number().max(500),
      reason: z.enum(['damaged', 'late', 'unwanted']),
      email: z.email().optional(),
    }),
    effect: 'write',
    approval: true,
    execute: vi.fn(() => ({ refunded: true })),
    ...more,
  });

export const paid = (tool) => tool.execute.mock.calls.map(([args]) => args);

function script(request) {
  const { content } = request.messages.findLast((message) => message.role === 'user' && !message.note);
  const [, order] = /order (\S+)/.exec(content) ?? [];
  const [, email] = /write to (\S+)/.exec(content) ?? [];
  const calls = [
    [order, ['refund', { order, amount: 48, reason: 'damaged', email }]],
    [content.includes('person'), ['transfer_to_person', { reason: 'Disputes a charge.' }]],
    [content.includes('voucher'), ['send_voucher', { id: 'V-7' }]],
  ];
  const [, call] = calls.find(([fits]) => fits) ?? [];
  return call ? byStep(calling(call), 'That is settled. Is there anything else?')(request) : 'Glad to help.';
}

export async function serveDesk({ refund = refundTool(), ...config } = {}, says = script) {
  const voucher = testTool('send_voucher', 'write', () => Promise.reject(new Error('The connection was cut.')));
  const served = await serveAgent(says, {
    tools: [refund, voucher, { use: 'transfer_to_person' }],
    roles: ROLES,
    ...config,
  });
  const ask = (id: string, input: string, more = {}) =>
    served.harness.execute({ user: { id }, session: 'web-chat', input, ...more });
  return { ...served, refund, voucher, ask };
}

/** Signs in by pasting a token, and opens `path`. */
export async function sitDown(open, { harness, url }, user, path = '/inbox') {
  const opened = await open(`${url}/#${path}`);
  const { page, press } = opened;
  await page.getByLabel('Token').fill(await harness.token(user));
  await press('Sign in');
  await page.getByRole('navigation').waitFor();
  const rows = page.locator('.entries li > button');
  const inCase = page.getByRole('region', { name: 'The case' });
  return {
    ...opened,
    rows,
    inCase,
    async choose(text) {
      await rows.filter({ hasText: text }).first().click();
      await inCase.getByRole('heading', { name: text }).waitFor();
    },
    decide: (label) => press(label).then(() => press('Confirm')),
    told: (text) => page.locator('.outcomes').getByText(text).first().waitFor(),
  };
}

export async function expectAccessible(page) {
  await page.evaluate(axe.source);
  for (const theme of ['dark', 'light']) {
    await page.emulateMedia({ colorScheme: theme });
    const faults = await page.evaluate(async (chosen) => {
      document.documentElement.dataset.theme = chosen;
      const { violations } = await window.axe.run({ resultTypes: ['violations'] });
      return violations
        .filter(({ impact }) => impact === 'serious' || impact === 'critical')
        .flatMap(({ id, nodes }) => nodes.map(({ html }) => `${chosen} ${id}: ${html}`));
    }, theme);
    expect(faults).toEqual([]);
  }
}
