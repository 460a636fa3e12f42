// What customers and staff do. In your app these are a chat page and an inbox, which call the same API over HTTP.
import { join } from 'node:path';
import type { Harness } from 'longrein';

export function customerOf(harness: Harness, tenant: string, id: string, session = 'claim') {
  const user = { id, tenant, roles: ['customer'] };
  const api = harness.as(user);
  return {
    api,
    user,
    session,
    write(input: string, invoice?: string) {
      const attachments = invoice ? [{ path: join(import.meta.dirname, 'invoices', invoice), schema: 'invoice' }] : [];
      return api.execute({ session, input, attachments, whenBusy: 'join' });
    },
    /** The account and the amount come from an upload, so Longrein first has the customer confirm them. */
    async confirm() {
      const wait = (await api.waits.list()).find((each) => each.session === session && each.confirm === 'user');
      if (!wait) throw new Error(`${id} has nothing to confirm.`);
      return api.decide(wait.id, { action: 'approve', version: wait.version });
    },
  };
}

export function handlerOf(harness: Harness, tenant: string, id: string) {
  const api = harness.as({ id, tenant, roles: ['handler'] });
  return {
    api,
    async approveOldest() {
      const wait = (await api.waits.list({ kind: 'approval', order: 'oldest' })).find((each) => !each.confirm);
      if (!wait) throw new Error(`${id} has nothing to approve.`);
      return api.decide(wait.id, { action: 'approve', version: wait.version });
    },
  };
}
