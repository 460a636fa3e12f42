import type { AuditRecord } from '../../kernel/runtime/audit-entry.ts';

// JSON allows these raw, and some readers take them for a line's end or let them reorder it.
const UNSAFE_IN_JSON = /[\u007f-\u009f\u2028-\u202e\u2066-\u2069]/g;
const CONTROLS = /[\p{Cc}\u2028-\u202e\u2066-\u2069]/gu;
// A spreadsheet runs a cell that starts with one of these. Where the list separator is `;`, a cell also starts there.
const FORMULA_START = /(^|;)(?=[\s"]*[=+\-@＝＋－＠])/g;

const toJsonLine = (record: AuditRecord): string =>
  `${JSON.stringify(record).replaceAll(UNSAFE_IN_JSON, (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, '0')}`)}\n`;

const COLUMNS: Record<string, (record: AuditRecord) => string | undefined> = {
  at: ({ at }) => at,
  // Apart from `user`, so that a user named "operator" cannot pass for one.
  who: ({ who }) => (typeof who === 'string' ? who : 'user'),
  user: ({ who }) => (typeof who === 'string' ? undefined : who.id),
  tenant: ({ who }) => (typeof who === 'string' ? undefined : who.tenant),
  action: ({ action }) => action,
  object: ({ object }) => object,
  verdict: ({ verdict }) => verdict,
  reason: ({ reason }) => reason,
  sensitive: ({ sensitive }) => sensitive?.join(' '),
  via: ({ via }) => via,
  session: ({ session }) => session,
  run: ({ runId }) => runId,
  call: ({ callId }) => callId,
  arguments: (record) => record.arguments,
  id: ({ id }) => id,
  subject: ({ subject }) => subject?.id,
  tiers: ({ tiers }) => tiers?.join(' '),
};

const toCell = (text = ''): string =>
  `"${text.replaceAll(CONTROLS, ' ').replaceAll(FORMULA_START, "$1'").replaceAll('"', '""')}"`;

const toCsvLine = (record: AuditRecord): string =>
  `${Object.values(COLUMNS)
    .map((cell) => toCell(cell(record)))
    .join(',')}\r\n`;

export const FORMATS = {
  jsonl: { header: '', line: toJsonLine },
  // Without the byte order mark, Excel reads the file in the machine's old code page.
  csv: { header: `\uFEFF${Object.keys(COLUMNS).join(',')}\r\n`, line: toCsvLine },
};
