// The district and the SMS gateway, as small local services with made-up data. They drop a repeated
// idempotency key. With `forgets-keys` they accept everything twice, so that "exactly one complaint" is Longrein's doing.
import { once } from 'node:events';
import { createServer, type IncomingMessage } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import { ID_NUMBER, type InsuranceRecord, type Language } from './wording.ts';

export const FAULTS = ['district-down', 'empty-id', 'sms-limited', 'push-down', 'forgets-keys'] as const;
export type Fault = (typeof FAULTS)[number];

type Entry = { ticket: string; text: string; complaintId?: string; key?: string };
type Reply = [status: number, body: object, headers?: Record<string, string>];
type Service = (request: IncomingMessage, url: URL) => Promise<Reply>;

const RECORD: InsuranceRecord = {
  recordId: 'R-2041',
  scheme: 'employee',
  employer: 'Example Logistics',
  unpaidMonths: ['2026-03', '2026-04'],
};
const RULES: Record<Language, string> = {
  zh: '用人单位须按月缴费；对欠缴的月份，您可以向区里投诉并要求补缴。',
  en: 'An employer must pay every month, and you may ask the district to collect what is missing.',
};
const NOT_FOUND: Reply = [404, { error: 'Not found.' }];

async function serve(service: Service) {
  const server = createServer((request, response) => {
    void service(request, new URL(request.url ?? '', 'http://localhost')).then(
      ([status, body, headers]) =>
        response.writeHead(status, { 'content-type': 'application/json', ...headers }).end(JSON.stringify(body)),
      () => response.writeHead(400).end(),
    );
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return { server, url: `http://127.0.0.1:${(server.address() as AddressInfo).port}` };
}

/** `onEntry` hears of each entry once it is kept, and before its sender does. */
export async function startServices(faults: readonly Fault[] = [], onEntry?: (book: string) => unknown) {
  const books = { complaints: [], registrations: [], messages: [], pushes: [] } as Record<string, Entry[]>;

  /** A POST adds an entry to a book, and a GET finds one by its ticket. */
  async function keep(request: IncomingMessage, { pathname }: URL, idPrefix?: string): Promise<Reply> {
    const [, name = '', ticket = ''] = pathname.split('/');
    const book = Object.hasOwn(books, name) ? books[name] : undefined;
    if (!book) return NOT_FOUND;
    if (request.method === 'GET') {
      const found = book.find((entry) => entry.ticket === decodeURIComponent(ticket));
      return found ? [200, found] : NOT_FOUND;
    }
    const sent = (await json(request)) as Entry;
    const key = String(request.headers['idempotency-key']);
    const earlier = faults.includes('forgets-keys') ? undefined : book.find((each) => each.key === key);
    if (earlier) return [200, earlier];
    const entry = { ...sent, key, complaintId: idPrefix && `${idPrefix}-${1001 + book.length}` };
    book.push(entry);
    await onEntry?.(name);
    return [201, entry];
  }

  const district = await serve(async (request, url) => {
    if (url.pathname === '/records/search')
      return ((await json(request)) as { idNumber: string }).idNumber === ID_NUMBER ? [200, RECORD] : NOT_FOUND;
    if (url.pathname === '/policies/employee')
      return [200, { rule: RULES[url.searchParams.get('language') as Language] }];
    const isFiling = request.method === 'POST';
    if (isFiling && faults.includes('district-down')) return [503, { error: 'Closed for repairs. Nothing was filed.' }];
    const reply = await keep(request, url, 'C');
    return isFiling && faults.includes('empty-id') ? [201, { complaintId: '' }] : reply;
  });

  const gateway = await serve(async (request, url) => {
    if (url.pathname === '/messages' && faults.includes('sms-limited'))
      return [429, { error: "This hour's messages are used up." }, { 'retry-after': '3600' }];
    if (url.pathname === '/pushes' && faults.includes('push-down')) return [410, { error: 'The app was removed.' }];
    return keep(request, url, url.pathname === '/registrations' ? 'S' : undefined);
  });

  return {
    books,
    env: { DISTRICT_URL: district.url, GATEWAY_URL: gateway.url },
    close() {
      for (const { server } of [district, gateway]) server.close().closeAllConnections();
    },
  };
}
