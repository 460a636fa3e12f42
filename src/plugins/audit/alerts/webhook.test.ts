import { createHmac } from 'node:crypto';
import { expect, test } from 'vitest';
import { json, startService } from '../../../../test/tool-kinds/service.ts';
import { systemClock } from '../../../base/clock.ts';
import { formatOf, requestFor } from './formats.ts';
import { postAlert } from './webhook.ts';

const alert = { code: 'run_failed', level: 'error', message: '<@all> 失败', at: '', count: 1, runIds: ['r1'] };
const url = 'https://relay.example/hook';

test('each service is known by its host, and gets its own format with no mention in it', () => {
  const hosts = ['hooks.slack.com', 'oapi.dingtalk.com', 'open.feishu.cn', 'qyapi.weixin.qq.com', 'a.example'];
  const formats = hosts.map((host) => formatOf({ url: `https://${host}/x` }));
  expect(formats).toEqual(['slack', 'dingtalk', 'feishu', 'wecom', 'json']);
  const [slack, dingtalk, feishu, wecom] = formats.map((format) =>
    requestFor({ url, format, secret: 's' }, alert, 5000),
  );
  const text = 'Longrein run_failed: ‹@all› 失败\nRuns: r1';
  expect(slack.body.text).toContain('&lt;@all&gt;');
  expect(dingtalk.url.searchParams.get('sign')).toBe(createHmac('sha256', 's').update('5000\ns').digest('base64'));
  const sign = createHmac('sha256', '5\ns').digest('base64');
  expect(feishu.body).toEqual({ timestamp: '5', sign, msg_type: 'text', content: { text } });
  expect(wecom.body).toEqual({ msgtype: 'text', text: { content: text } });
  const long = requestFor({ url, format: 'wecom' }, { ...alert, message: '败'.repeat(2000) }, 0);
  expect(Buffer.byteLength(long.body.text.content)).toBeLessThanOrEqual(2048);
});

test.each([
  ['dingtalk', { errcode: 0 }, undefined],
  ['dingtalk', { errcode: 310_000, errmsg: 'sign not match' }, 'it refused the alert: "sign not match" (310000)'],
  ['feishu', { code: 19_021, msg: 'sign match fail' }, 'it refused the alert: "sign match fail" (19021)'],
  ['json', { errcode: 40_035, errmsg: 'no' }, 'it refused the alert: "no" (40035)'],
  ['json', { code: 200 }, undefined],
])('%s answers 200 with %j', async (format, body, failure) => {
  const robot = await startService((_request, response) => json(response, 200, body));
  const options = { clock: systemClock, retry: { attempts: 0 }, closing: new AbortController().signal };
  expect(await postAlert({ url: robot.url, format }, alert, options)).toBe(failure);
});
