// examples/python-analyst on files as people save them.
import { cpSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { createHarness } from '../../src/index.ts';
import { ROOT } from '../support/needs.ts';
import { tempFolder } from '../support/stores.ts';
import { describeWithPython, PROJECT } from './environment.ts';

async function openAnalyst(data: string) {
  const folder = tempFolder();
  for (const file of ['longrein.yaml', 'tools.py', 'tables.py'])
    cpSync(join(ROOT, 'examples/python-analyst', file), join(folder, file));
  symlinkSync(join(PROJECT, '.venv'), join(folder, '.venv'));
  vi.stubEnv('SALES_DATA', data);
  vi.stubEnv('OPENAI_API_KEY', 'none');
  const harness = await createHarness(join(folder, 'longrein.yaml'));
  onTestFinished(() => harness.close());
  return harness;
}

async function salesAfter(change: (text: string) => string) {
  const data = tempFolder();
  const sample = join(ROOT, 'examples/sales-report/data');
  for (const file of readdirSync(sample))
    writeFileSync(join(data, file), change(readFileSync(join(sample, file), 'utf8')));
  return (await openAnalyst(data)).tools.call('weekly_sales', {});
}

describeWithPython('The Python analyst', () => {
  test('reads files as a German spreadsheet saves them, and refuses dates that could be read in two ways', async () => {
    const inGerman = (text: string) =>
      `\ufeffUmsatz\r\n\r\n${text.replaceAll(',', ';').replaceAll('.', ',')}`.replaceAll(
        /(\d{4})-(\d\d)-(\d\d)/g,
        '$3.$2.$1',
      );
    expect(await salesAfter(inGerman)).toMatchObject({
      week: { revenue: '4982.94' },
      previousWeek: { revenue: '5380.49' },
    });
    await expect(salesAfter((text) => text.replaceAll(/\d{4}-\d\d-\d\d/g, '03/04/2026'))).rejects.toThrow(
      'orders.csv:2, orderDate: "03/04/2026" can be read in two ways',
    );
  });
});
