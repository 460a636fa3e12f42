// The whole desk: one agent, one tool that pays, and who may do what. Each insurer is a tenant.
import { defineConfig, defineTool, ToolError } from 'longrein';
import { z } from 'zod';
import { standIn } from './stand-in.ts';

const invoice = z.object({ seller: z.string(), number: z.string(), total: z.number().positive() });

export type Payment = { insurer: string; iban: string; amount: number };

/** What the desk needs of the world outside. */
export type Services = {
  pay(payment: Payment, idempotencyKey: string): Promise<{ reference: string }>;
  tellCustomer(customer: string, text: string): void;
  tellStaff(insurer: string | undefined, text: string): void;
};

const INSTRUCTIONS = `You work at an insurer's claims desk. When a customer uploads an invoice, pay it with pay_claim.
If they change the amount, ask again with the new one. If they drop the claim, withdraw the request.
If they want a person, transfer them.`;

const payClaim = (services: Services) =>
  defineTool({
    name: 'pay_claim',
    description: 'Pay an uploaded invoice, in whole or in part.',
    inputSchema: z.object({
      seller: z.string(),
      number: z.string().describe("The invoice's number"),
      amount: z.number().positive(),
      iban: z.string(),
      insurer: z.string(),
    }),
    effect: 'write',
    bind: { insurer: 'user.tenant' },
    permissions: ['claims:file'],
    once: ['seller', 'number'],
    approval: { by: 'claims:approve', count: ({ amount }) => (amount > 5000 ? 2 : 1), remind: '4h' },
    execute({ seller, number, ...payment }, call) {
      const covers = call.attachments.some(({ fields }) => {
        const uploaded = invoice.safeParse(fields).data;
        return uploaded?.seller === seller && uploaded.number === number && uploaded.total >= payment.amount;
      });
      if (!covers) throw new ToolError('No uploaded invoice covers this payment.');
      return services.pay(payment, call.idempotencyKey);
    },
  });

export const claimsDesk = (services: Services) =>
  defineConfig({
    // The stand-in's price is made up, so that the cost report has something to show.
    models: { main: process.env.LONGREIN_MODEL || { model: standIn(), price: { input: 2, output: 8 } } },
    tools: [payClaim(services), { use: 'transfer_to_person' }],
    agents: { desk: { model: 'main', instructions: INSTRUCTIONS, tools: ['pay_claim', 'transfer_to_person'] } },
    attachments: { invoice: { schema: invoice } },
    roles: {
      customer: ['claims:file'],
      handler: ['waits:decide', 'claims:approve', 'sessions:read', 'sessions:hold'],
      controller: ['usage:read'],
    },
    hooks: {
      onReply: ({ user, text }) => services.tellCustomer(user.id, text),
      onWait({ wait }) {
        // Customers hear of their own confirmations through `onReply`.
        if (wait.confirm === 'user') return;
        services.tellStaff(wait.user.tenant, `${wait.reminders ? 'Reminder: ' : ''}${wait.message}`);
      },
    },
  });
