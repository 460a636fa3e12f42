// A made-up shop, and tasks on it with the programs that solve them.
import { setTimeout as sleep } from 'node:timers/promises';

const [TOOL_MS, PAGE] = [20, 25];
const COUNTRIES = ['DE', 'FR', 'NL', 'PL'];

const order = (n) => ({
  id: `O-${n}`,
  customer: `C-${n}`,
  shipment: `S-${n}`,
  invoice: `I-${n}`,
  status: n % 7 ? 'delivered' : 'open',
  placedOn: `2026-03-${10 + (n % 18)}`,
  total: 20 + ((n * 37) % 400),
  lines: [0, 1].map((at) => ({ sku: `P-${(n + 9 * at) % 40}`, quantity: 1 + ((n + at) % 3), unitPrice: 10 + n })),
});

const RECORDS = {
  order,
  customer: (n) => ({
    id: `C-${n}`,
    name: `Customer ${n}`,
    tier: n % 5 ? 'basic' : 'gold',
    country: COUNTRIES[n % 4],
    since: '2024-05-02',
  }),
  shipment: (n) => ({
    id: `S-${n}`,
    carrier: n % 2 ? 'post' : 'courier',
    daysLate: n % 9 ? 0 : 4,
    scans: ['packed', 'sorted', 'out for delivery'],
  }),
  invoice: (n) => ({
    id: `I-${n}`,
    amount: order(n).total + (n % 31 ? 0 : 5),
    currency: 'EUR',
    paid: n % 11 > 0,
    dueOn: '2026-04-15',
  }),
  product: (n) => ({
    id: `P-${n}`,
    title: `Product ${n}`,
    stock: (n * 13) % 50,
    warehouse: COUNTRIES[n % 4],
    supplier: `Supplier ${n % 6}`,
  }),
};

/** The schema that a sample fits. */
function schemaOf(sample) {
  if (Array.isArray(sample)) return { type: 'array', items: schemaOf(sample[0]) };
  if (typeof sample !== 'object') return { type: typeof sample };
  const properties = Object.fromEntries(Object.entries(sample).map(([name, value]) => [name, schemaOf(value)]));
  return { type: 'object', properties, required: Object.keys(sample) };
}

const tool = (name, description, effect, args, work) => ({
  name,
  description,
  effect,
  inputSchema: schemaOf(args),
  outputSchema: schemaOf(work(args)),
  execute: (given) => sleep(TOOL_MS).then(() => work(given)),
});

export const newShop = (orders) => [
  tool(
    'list_orders',
    `Lists the ids of orders, ${PAGE} at a time, from the cursor 0. \`next\` is 0 at the end.`,
    'read',
    { cursor: 0 },
    ({ cursor }) => ({
      ids: Array.from({ length: Math.min(PAGE, orders - cursor) }, (_, at) => `O-${cursor + at}`),
      next: cursor + PAGE < orders ? cursor + PAGE : 0,
    }),
  ),
  ...Object.entries(RECORDS).map(([kind, make]) =>
    tool(`get_${kind}`, `Gives one ${kind}.`, 'read', { id: 'X-1' }, ({ id }) => make(Number(id.slice(2)))),
  ),
  tool('flag_order', 'Flags an order for review.', 'write', { id: 'O-1' }, ({ id }) => ({ flagged: id })),
];

/** Gives `all`: what `each` makes of every order. A page's orders are fetched along with the next page. */
const overOrders = (each) => `const pending = [];
let cursor = 0;
do {
  const page = await tools.list_orders({ cursor });
  pending.push(...page.ids.map(async (id) => {
    const order = await tools.get_order({ id });
    ${each}
  }));
  cursor = page.next;
} while (cursor);
const all = await Promise.all(pending);\n`;

const task = (input, records, each, end) => ({ input, records, code: overOrders(each) + end });
const TOTAL = 'return all.reduce((sum, each) => sum + each, 0);';
const FOUND = 'return all.filter(Boolean);';
const CUSTOMER = 'const customer = await tools.get_customer({ id: order.customer });';
const SHIPMENT = 'const shipment = await tools.get_shipment({ id: order.shipment });';
const INVOICE = 'const invoice = await tools.get_invoice({ id: order.invoice });';

export const TASKS = [
  task('Add up the orders', 20, 'return order.total;', TOTAL),
  task('List the open orders', 50, `return order.status === 'open' && id;`, FOUND),
  task('Find the largest order', 200, 'return order;', 'return all.sort((a, b) => b.total - a.total)[0];'),
  task('Add up the sales to France', 100, `${CUSTOMER} return customer.country === 'FR' ? order.total : 0;`, TOTAL),
  task('List the late shipments', 75, `${SHIPMENT} return shipment.daysLate && id;`, FOUND),
  task('Match invoices to orders', 200, `${INVOICE} return invoice.amount !== order.total && id;`, FOUND),
  task('Flag the unpaid orders', 150, `${INVOICE} return !invoice.paid && tools.flag_order({ id });`, FOUND),
  task(
    "Flag gold customers' late orders",
    125,
    `${SHIPMENT} if (!shipment.daysLate) return; ${CUSTOMER} return customer.tier === 'gold' && tools.flag_order({ id });`,
    FOUND,
  ),
  task(
    'Find open orders that lack stock',
    40,
    `if (order.status !== 'open') return;
    const products = await Promise.all(order.lines.map(({ sku }) => tools.get_product({ id: sku })));
    return products.some(({ stock }, at) => stock < order.lines[at].quantity) && id;`,
    FOUND,
  ),
  task('Add up what is unpaid', 30, `${INVOICE} return invoice.paid ? 0 : invoice.amount;`, TOTAL),
  { input: 'Look one order up', records: 1, code: `return await tools.get_order({ id: 'O-0' });` },
];
