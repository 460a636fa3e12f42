// Arguments arrive in the right form, and answers arrive whole.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import ExcelJS from 'exceljs';
import { expect, onTestFinished, test, vi } from 'vitest';
import * as z from 'zod';
import { chartTool } from '../../src/tools/ready/chart.ts';
import { workbookTool } from '../../src/tools/ready/workbook.ts';
import { folderWith } from '../sandbox/open-tools.ts';
import { openTestHarness } from '../support/harness.ts';
import { tempFolder } from '../support/stores.ts';
import { json, startService } from './service.ts';

async function get(headers, body) {
  const { url } = await startService((_request, response) => response.writeHead(200, headers).end(body));
  const { harness } = await openTestHarness({ tools: [{ name: 'get', description: 'Gets it.', http: { url } }] });
  return harness.tools.call('get', {});
}

test('paging headers come with the page, and other links do not', async () => {
  const type = { 'content-type': 'application/json' };
  const paging = { link: '</a?after=7>; rel="next"', 'x-total-count': '9' };
  expect(await get({ ...type, ...paging }, '[1]')).toEqual({ paging, body: [1] });
  expect(await get({ ...type, ...paging }, '{"items":[1]}')).toEqual({ paging, items: [1] });
  expect(await get({ ...type, link: '</a.css>; rel=preload' }, '[1]')).toEqual([1]);
});

test('text is read in the encoding that it declares, and is kept as a file where it is in another', async () => {
  const page = (start) => Buffer.concat([Buffer.from(start), Buffer.from('bcdbb8f1', 'hex')]);
  expect(await get({ 'content-type': 'text/html' }, page('<meta charset=gbk>'))).toBe('<meta charset=gbk>价格');
  expect((await get({ 'content-type': 'text/csv' }, page('a,'))).files).toMatchObject([{ bytes: 6 }]);
});

test.each([
  [`attachment; filename="a.bin"; filename*=UTF-8''%E8%B4%A6%E5%8D%95.bin`, '账单.bin'],
  [Buffer.from('attachment; filename="../März; 1.bin"').toString('latin1'), 'März; 1.bin'],
  ['attachment; filename=50%.bin', '50%.bin'],
])('a binary download keeps its bytes and its name: %s', async (disposition, name) => {
  const headers = { 'content-type': 'application/octet-stream;charset=UTF-8', 'content-disposition': disposition };
  expect((await get(headers, Buffer.from([1, 0, 0, 2]))).files).toMatchObject([{ name, bytes: 4 }]);
});

test('every form of nullable sends null, and a file may be one choice of several', async () => {
  const { url, requests } = await startService((_request, response) => json(response, 200, {}));
  const $ref = '#/components/schemas/Colour';
  const properties = {
    listed: { type: 'string', enum: ['a'], nullable: true },
    referred: { $ref, nullable: true },
    wrapped: { allOf: [{ $ref }], nullable: true },
    chosen: { oneOf: [{ $ref }, { type: 'integer' }], 'x-nullable': true },
    plain: { $ref },
  };
  const scans = { anyOf: [{ type: 'array', items: { type: 'string', format: 'binary' } }, { type: 'null' }] };
  const post = (operationId, type, fields) => ({
    post: { operationId, requestBody: { content: { [type]: { schema: { properties: fields } } } } },
  });
  const paths = {
    '/a': post('set', 'application/json', properties),
    '/b': post('upload', 'multipart/form-data', { scans }),
  };
  const openapi = join(tempFolder(), 'api.json');
  const components = { schemas: { Colour: { type: 'string' } } };
  writeFileSync(openapi, JSON.stringify({ openapi: '3.0.3', paths, components }));
  const { harness } = await openTestHarness({ tools: [{ openapi, baseUrl: url }] });
  const nulls = { listed: null, referred: null, wrapped: null, chosen: null };
  await harness.tools.call('set', { ...nulls, plain: null });
  await harness.tools.call('upload', { scans: ['data:text/plain,one'] });
  expect(JSON.parse(requests[0].body)).toEqual(nulls);
  expect(requests[1].body).toMatch(/filename="scans"[^]*\r\none\r\n/);
});

test('a chart and a workbook that are made from a cut result say so', async () => {
  const cut = JSON.stringify({ truncated: true, rows: [{ region: 'North', sales: 1 }] });
  const made = [];
  const artifacts = {
    get: async () => ({ name: 'result.json', mediaType: 'application/json', text: () => cut }),
    put: async ({ data }) => made.push(data),
  };
  const chart = { type: 'bar', title: 'Sales', artifact: 'a', x: 'region', y: ['sales'], formats: ['svg'] };
  expect(await chartTool().execute(chart, { artifacts })).toMatchObject({ truncated: true });
  expect(await (await workbookTool({}, {})).execute({ artifact: 'a' }, { artifacts })).toMatchObject({
    truncated: true,
  });
  expect(made[0]).toContain('only the first 1 rows');
  const { worksheets } = await new ExcelJS.Workbook().xlsx.load(made[1]);
  expect(worksheets[1].getCell('A1').text).toContain('only the first 1 rows');
});

test('a null does not get a default past a rule', async () => {
  const inputSchema = z.object({ cents: z.number().default(900) });
  const pay = { name: 'pay', description: 'Pays.', effect: 'write', inputSchema, execute: vi.fn() };
  const { harness } = await openTestHarness({ tools: [{ ...pay, rules: [{ field: 'cents', max: 100 }] }] });
  await expect(harness.tools.call('pay', { cents: null })).rejects.toMatchObject({ code: 'forbidden' });
  expect(pay.execute).not.toHaveBeenCalled();
});

test("a confined module has the program's time zone", async () => {
  vi.stubEnv('TZ', 'Asia/Tokyo');
  onTestFinished(() => void vi.unstubAllEnvs());
  const module = join(folderWith({ 'hour.mjs': 'export default () => new Date(0).getHours();' }), 'hour.mjs');
  const { harness } = await openTestHarness({ tools: [{ name: 'hour', description: 'The hour.', module }] });
  expect(await harness.tools.call('hour', {})).toBe(9);
});
