// Saves handbooks with LibreOffice and Chromium, loads them, and checks their tables and citations. Then times long PDFs.
// Usage: node bench/documents.mjs [SEED]. It needs `soffice`, `chromium`, `pdftotext` and a Chinese font.
import { execFileSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { monitorEventLoopDelay } from 'node:perf_hooks';
import excel from 'exceljs';
import { chromium } from 'playwright-core';
import { createHarness } from '../src/index.ts';
import { readDocument } from '../src/readers/read.ts';
import { scriptedModel } from '../src/testing/index.ts';

let seed = Number(process.argv[2] ?? 1);
const random = (below) => (seed = (seed * 48271) % 2147483647) % below;
const pick = (list) => list[random(list.length)];
const squeeze = (text) => text.replaceAll(/\s/g, '');
const run = (command, ...args) => execFileSync(command, args, { stdio: 'pipe' }).toString();

const ENGLISH = {
  subjects: ['bicycle', 'piano', 'aquarium', 'camera'],
  header: ['Code', 'Region', 'Fee', 'Days', 'Notes'],
  regions: ['North', 'Upper Lake District', 'Harbour', 'Old Town and the eastern suburbs'],
  notes: ['', 'Signature needed', 'Delivered on working days only, and never before nine in the morning', 'None'],
  filler: 'Customers can ask our staff about any part of this policy, and will get an answer in writing. ',
  fact: (subject, amount) => `The deposit for a ${subject} is ${amount} euros.`,
  question: (subject) => `How much deposit must I pay for my ${subject}?`,
};
const CHINESE = {
  subjects: ['自行车', '钢琴', '鱼缸', '相机'],
  header: ['编号', '地区', '费用', '天数', '备注'],
  regions: ['北京', '内蒙古自治区呼和浩特市', '上海浦东', '广州'],
  notes: ['', '需要签收', '仅在工作日配送，上午九点之前不送货，节假日顺延至下一个工作日', '无'],
  filler: '客户可以就本规定的任何内容咨询工作人员，我们将以书面形式答复。',
  fact: (subject, amount) => `${subject}的押金为${amount}元。`,
  question: (subject) => `${subject}要交多少押金？`,
};
const STYLES = [
  ['border="1" cellpadding="4" cellspacing="0" width="100%"', ''],
  ['cellpadding="6" width="90%"', 'valign="top"'],
  ['border="1" cellpadding="5" width="70%"', 'align="center"'],
  ['border="1" cellpadding="3" cellspacing="0"', 'valign="bottom"'],
];

function handbook(language, number) {
  const subject = language.subjects[number];
  const rows = Array.from({ length: 30 + random(30) }, (_, at) => [
    `K${number}-${100 + at}`,
    pick(language.regions),
    `${1 + random(900)}.${10 + random(90)}`,
    random(6) ? String(1 + random(30)) : '',
    pick(language.notes),
  ]);
  const fact = language.fact(subject, 100 + random(900));
  const [table, cell] = STYLES[number];
  const tr = (cells, tag) => `<tr>${cells.map((text) => `<${tag} ${cell}>${text}</${tag}>`).join('')}</tr>`;
  const prose = (count) => `<p>${language.filler.repeat(5)}</p>`.repeat(count);
  const html = `<!doctype html><meta charset="utf-8"><h1>${subject}</h1>${prose(2)}<table ${table}><thead>${tr(language.header, 'th')}</thead>
    ${rows.map((cells) => tr(cells, 'td')).join('')}</table>${prose(random(12))}<p>${fact}</p>${prose(3)}`;
  return { html, rows, fact, header: language.header, question: language.question(subject) };
}

const root = mkdtempSync(join(tmpdir(), 'documents-'));
const folderOf = (name) => (mkdirSync(join(root, name), { recursive: true }), join(root, name));
const books = [ENGLISH, CHINESE].flatMap((language) => STYLES.map((_, number) => handbook(language, number)));
const browser = await chromium.launch({ executablePath: run('which', 'chromium').trim() });
const page = await browser.newPage();
for (const [at, { html, header, rows, fact }] of books.entries()) {
  writeFileSync(join(folderOf('html'), `${at}.html`), html);
  await page.setContent(html);
  const margin = { top: '2cm', bottom: '2cm', left: '2cm', right: '2cm' };
  await page.pdf({ path: join(folderOf('chromium-pdf'), `${at}.pdf`), margin, displayHeaderFooter: at % 2 === 1 });
  const book = new excel.Workbook();
  book.addWorksheet('Fees').addRows([[fact], [], header, ...rows]);
  await book.xlsx.writeFile(join(folderOf('drafts'), `${at}.xlsx`));
}
for (const pages of [125, 250, 500]) {
  const { rows, header } = books[0];
  const table = [header, ...rows.slice(0, 8)].map((cells) => `<tr><td>${cells.join('<td>')}`).join('');
  const sheet = (_, at) =>
    `<h2 style="break-before:page">Rule ${at}</h2><p>${ENGLISH.filler.repeat(20)}<table cellpadding=5>${table}</table>`;
  await page.setContent(Array.from({ length: pages }, sheet).join(''));
  await page.pdf({ path: join(folderOf(`long-${pages}`), 'long.pdf') });
}
await browser.close();

function saveAs(format, from, to, ...options) {
  const files = readdirSync(folderOf(from)).map((name) => join(root, from, name));
  run(
    'soffice',
    `-env:UserInstallation=file://${root}/profile`,
    '--headless',
    ...options,
    '--convert-to',
    format,
    '--outdir',
    folderOf(to),
    ...files,
  );
}
saveAs('docx', 'html', 'libreoffice-docx', '--infilter=HTML (StarWriter)');
saveAs('pdf', 'html', 'libreoffice-pdf', '--infilter=HTML (StarWriter)');
saveAs('xlsx', 'drafts', 'libreoffice-xlsx');
saveAs('csv:Text - txt - csv (StarCalc):59,34,76', 'drafts', 'libreoffice-csv');

// The scripted model cites the passage that holds the fact, if it was given one.
let wanted = '';
const model = scriptedModel(({ messages }) => {
  const line = messages[0].content.split('\n').find((each) => squeeze(each.replaceAll('\\n', '')).includes(wanted));
  return /\[S\d+]/.exec(line ?? '')?.[0] ?? 'Unknown.';
});
const open = () =>
  createHarness({
    store: ':memory:',
    models: { model },
    agents: { desk: { model: 'model', instructions: 'Help.', memory: { messages: false } } },
  });

console.log(
  '| saved as | files | cells | in their row | in their column too | in the top five | cited rightly |\n| --- | ---: | ---: | ---: | ---: | ---: | ---: |',
);
for (const kind of [
  'chromium-pdf',
  'libreoffice-pdf',
  'libreoffice-docx',
  'libreoffice-xlsx',
  'libreoffice-csv',
  'html',
]) {
  const harness = await open();
  await harness.memory.load(folderOf(kind));
  const sum = { cells: 0, row: 0, column: 0, found: 0, cited: 0 };
  for (const name of readdirSync(folderOf(kind))) {
    const [path, { rows, fact, question }] = [join(root, kind, name), books[Number.parseInt(name, 10)]];
    const { text } = await readDocument({ name, data: readFileSync(path) }, { csvAsTable: true });
    const read = text.split('\n').flatMap((line) => (line.startsWith('|') ? [squeeze(line).split('|').slice(1)] : []));
    for (const cells of rows) {
      const own = read.find((each) => each[0] === cells[0]) ?? [];
      for (const [at, cell] of cells.map(squeeze).entries()) {
        if (!cell) continue;
        sum.cells++;
        sum.row += own.includes(cell);
        sum.column += own[at] === cell;
      }
    }
    wanted = squeeze(fact);
    const hits = await harness.memory.search(question, { limit: 5 });
    sum.found += hits.some((hit) => squeeze(hit.text).includes(wanted));
    // Poppler says on which page the fact is.
    const pages = name.endsWith('.pdf') ? run('pdftotext', path, '-').normalize('NFKC').split('\f') : undefined;
    const truth = pages && pages.findIndex((each) => squeeze(each).includes(wanted)) + 1;
    const [source] = (await harness.execute({ input: question })).sources;
    sum.cited += source?.file === `${kind}/${name}` && source.page === truth;
  }
  const share = (count) => `${((100 * count) / sum.cells).toFixed(1)}%`;
  console.log(
    `| ${[kind, books.length, sum.cells, share(sum.row), share(sum.column), sum.found, sum.cited].join(' | ')} |`,
  );
  await harness.close();
}

console.log('\n| pages | passages | seconds | runs meanwhile | longest stall |\n| ---: | ---: | ---: | ---: | ---: |');
for (const pages of [125, 250, 500]) {
  const [harness, delay, startMs] = [await open(), monitorEventLoopDelay(), performance.now()];
  let [loaded, runs] = [undefined, 0];
  delay.enable();
  const loading = harness.memory.load(folderOf(`long-${pages}`)).then((result) => (loaded = result));
  while (!(await Promise.race([loading, new Promise((resolve) => setTimeout(resolve, 50))]))) {
    await harness.execute({ input: 'Hello' });
    runs++;
  }
  const seconds = ((performance.now() - startMs) / 1000).toFixed(1);
  console.log(`| ${pages} | ${loaded.passages} | ${seconds} | ${runs} | ${Math.round(delay.max / 1e6)} ms |`);
  await harness.close();
}
if (process.env.KEEP) console.log(root);
else rmSync(root, { recursive: true });
