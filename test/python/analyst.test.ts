// examples/python-analyst as it is, with a scripted model on loopback.
import { cpSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { createHarness } from '../../src/index.ts';
import { chatServer, streamOf, wireCall } from '../support/chat-server.ts';
import { dataPath, describeWithData, ROOT } from '../support/needs.ts';
import { tempFolder } from '../support/stores.ts';
import { describeWithPython, PROJECT } from './environment.ts';

describeWithPython('The Python analyst', () => {
  describeWithData('sales', 'on Northwind', () => {
    test('gives the expected figures, and a long table as a file', async () => {
      const server = await chatServer(({ messages }) =>
        messages.at(-1).role === 'tool'
          ? streamOf({ content: messages.at(-1).content })
          : streamOf({ tool_calls: [wireCall('weekly_sales')] }),
      );
      const folder = tempFolder();
      for (const file of ['longrein.yaml', 'tools.py'])
        cpSync(join(ROOT, 'examples/python-analyst', file), join(folder, file));
      symlinkSync(join(PROJECT, '.venv'), join(folder, '.venv'));
      vi.stubEnv('SALES_DATA', dataPath('sales'));
      vi.stubEnv('OPENAI_BASE_URL', server.baseUrl);
      vi.stubEnv('OPENAI_API_KEY', 'none');
      const harness = await createHarness(join(folder, 'longrein.yaml'));
      onTestFinished(() => harness.close());

      const { text } = await harness.execute({ input: 'Report.' });
      const asNumbers = (_key, value) => (/^-?\d+\.\d\d$/.test(value) && !Array.isArray(value) ? Number(value) : value);
      const report = JSON.parse(text.slice(text.indexOf('{'), text.lastIndexOf('}') + 1), asNumbers);
      const { week, previousWeek, categories } = JSON.parse(readFileSync(dataPath('sales/expected.json'), 'utf8'));
      expect(report).toEqual({ week, previousWeek, categories, fell: ['Condiments', 'Confections'] });
      expect(await harness.tools.call('order_lines', { first: '1996-01-01', last: '1999-01-01' })).toMatchObject({
        rows: 2155,
        file: { mediaType: 'text/csv' },
      });
    });
  });
});
